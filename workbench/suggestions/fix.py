"""A suggested fix, with its evidence."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from workbench.logs.report import LogReport
from workbench.pipeline.rules.model import Rule
from workbench.recipes.recipe import Recipe
from workbench.recipes.sections import Example
from workbench.replaying.check import Flip, no_schema_caveat

FixKind: TypeAlias = Literal["rule_set", "rule", "opt_in", "token_limit", "example", "prompt"]


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Fix:
    kind: FixKind
    title: str
    because: str
    affects: int  # The number of rejected replies with the mistake.
    task: str | None = None  # Which schema it is for, where the replies have several.

    # What it changes: one of these, according to its kind.
    rules: tuple[Rule, ...] = ()
    opt_in: str | None = None
    max_tokens: int | None = None
    example: Example | None = None
    prohibition: str | None = None

    # The results of the backtest. A change to the request cannot be backtested, and keeps these defaults.
    fixes: int = 0  # For one rule of a set: the replies that the set fixes with its help.
    fixes_alone: int = 0
    breaks: int = 0
    alters: int = 0  # Accepted replies whose value changes.
    calls_saved: int | None = None
    tokens_saved: int | None = None  # None where the replies have no token counts.
    samples: tuple[Flip, ...] = ()

    # All the suggested rules for this task, in the order in which they must run.
    order: tuple[Rule, ...] = ()

    @property
    def rule(self) -> Rule | None:
        return self.rules[0] if self.kind == "rule" else None

    @property
    def backtested(self) -> bool:
        return self.kind in ("rule_set", "rule", "opt_in")

    @property
    def summary(self) -> str:
        """The evidence, in one sentence."""
        if not self.backtested:
            return f"Affects {self.affects:,} rejected replies. Replay cannot test a change to the request."
        alone = (
            f" with the other rules ({self.fixes_alone:,} alone)" if self.fixes_alone != self.fixes else ""
        )
        tokens = "tokens unknown" if self.tokens_saved is None else f"tokens {self.tokens_saved:,}"
        return (
            f"Fixes {self.fixes:,}{alone}, breaks {self.breaks:,}, alters {self.alters:,}. "
            f"Saved: calls {self.calls_saved:,}, {tokens}."
        )

    @property
    def addition(self) -> dict[str, Any]:
        """The recipe keys that this fix adds, for pasting into a recipe file."""
        blank = Recipe()
        return {key: part for key, part in self.apply(blank).to_dict().items() if key not in blank.to_dict()}

    def apply(self, recipe: Recipe) -> Recipe:
        """The recipe with this fix. Applying it twice changes nothing more."""
        changes: dict[str, Any] = {}
        if self.rules:
            changes["rules"] = self._inserted_into(recipe.rules)
        if self.opt_in:
            changes["repair.allow"] = _with(recipe.repair.allow, self.opt_in)
        if self.max_tokens:
            changes["model.max_tokens"] = max(self.max_tokens, recipe.model.max_tokens or 0)
        if self.example:
            changes |= _prompt_edits(recipe, "examples", self.example)
        if self.prohibition:
            changes |= _prompt_edits(recipe, "prohibitions", self.prohibition)
        return recipe.edit(changes)

    def _inserted_into(self, existing: Iterable[Rule]) -> list[Rule]:
        """Insert this fix's rules among the existing ones, each before the rules that must run after it."""
        rules = list(existing)
        for rule in self.rules:
            present = [_effect(each) for each in rules]
            if _effect(rule) not in present:
                later = [_effect(each) for each in self.order[self.order.index(rule) :]]
                rules.insert(next((at for at, each in enumerate(present) if each in later), len(rules)), rule)
        return rules

    def to_dict(self) -> dict[str, Any]:
        """JSON data. Only a fix of kind `rule` has a `rule`, so collecting those gives each one once."""
        plain = (
            "kind", "title", "because", "task", "affects", "fixes", "fixes_alone", "breaks", "alters",
            "calls_saved", "tokens_saved", "backtested", "opt_in", "max_tokens", "prohibition",
        )  # fmt: skip
        return {
            "rule": self.rule and self.rule.model_dump(),
            **{name: getattr(self, name) for name in plain},
            "rules": [rule.model_dump() for rule in self.rules],
            "example": self.example and self.example.model_dump(),
            "samples": [flip.to_dict() for flip in self.samples],
        }

    def __repr__(self) -> str:
        return f"<Fix: {self.title}. {self.summary}>"


class Suggestions(list[Fix]):
    """Fixes, best first, with counts of the replies that they are based on."""

    def __init__(
        self, fixes: Iterable[Fix], *, total: int, judged: int, rejected: int, unchecked: int, log: LogReport
    ) -> None:
        super().__init__(fixes)
        self.total, self.judged, self.rejected, self.log = total, judged, rejected, log
        self.unreadable = log.unreadable + log.provider_errors
        # Sentences that say how the source was read, and what the counts do not cover.
        self.caveats = log.summary + no_schema_caveat(unchecked, total)

    @property
    def summary(self) -> str:
        summary = f"Rejected: {self.rejected:,} of {self.judged:,} replies"
        if self.judged < self.total:
            summary += f", a random sample of {self.total:,}; every figure is of the sample"
        summary += "."
        if self.rejected and not self:
            summary += " No mistake recurs."
        if self.unreadable:
            summary += f" Rows that could not be used: {self.unreadable:,}."
        return summary


def _effect(rule: Rule) -> dict[str, Any]:
    return rule.model_dump() | {"because": None}


def _with(items: Iterable[Any], item: Any) -> list[Any]:
    return [*items] if item in items else [*items, item]


def _prompt_edits(recipe: Recipe, section: str, item: Any) -> dict[str, Any]:
    """Edits that add the item to a prompt section and to routes that override it, and switch it on."""
    changes = {
        f"prompt.{section}": _with(getattr(recipe.prompt, section), item),
        "prompt.off": [name for name in recipe.prompt.off if name != section],
    }
    for number, route in enumerate(recipe.routes):
        if (own := getattr(route, section)) is not None:
            changes[f"routes.{number}.{section}"] = _with(own, item)
    return changes
