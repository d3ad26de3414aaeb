"""The one checker of saved replies: `check` them, find the results that a change `flips`, and end a run."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, TypeVar

from workbench.core.messages import SavedReply
from workbench.core.values import dump, same, shorten
from workbench.errors import SchemaError
from workbench.files.records import BadRow
from workbench.pipeline.pipeline import Pipeline
from workbench.pipeline.trace import Trace

if TYPE_CHECKING:
    from workbench.pipeline.rules.model import Rule
    from workbench.recipes.recipe import Recipe

# fixed: rejected, now accepted. broken: the reverse. altered: accepted both times, with another value.
# moved: the same value, but valid instead of repaired or the reverse; or rejected for other reasons.
FlipKind: TypeAlias = Literal["broken", "altered", "fixed", "moved"]
FLIP_KINDS: tuple[FlipKind, ...] = ("broken", "altered", "fixed", "moved")

_to_json = json.JSONEncoder(check_circular=False, default=str).encode


class Task(NamedTuple):
    """A schema and a recipe to check replies against.

    Both are held as JSON text, so that a task can be sent to other processes and used as a cache key.
    """

    schema_source: Any  # JSON text or a Python class. None means that each reply brings its own schema.
    recipe_json: str | None
    ignore_tools: tuple[str, ...] = ()  # Calls to these tools are look-ups, and not answers.

    @staticmethod
    def of(
        schema: Any = None,
        recipe: "Recipe | str | os.PathLike[str] | None" = None,
        ignore_tools: Iterable[str] | str = (),
    ) -> "Task":
        """`schema` replaces the recipe's own. Raises at once if either cannot be used."""
        if recipe is None:
            Pipeline(schema)
            recipe_json = None
        else:
            from workbench.recipes.recipe import Recipe

            loaded = recipe if isinstance(recipe, Recipe) else Recipe.load(os.fspath(recipe))
            loaded.pipeline(schema=schema)
            schema = loaded.json_schema if schema is None else schema
            recipe_json = json.dumps(loaded.to_dict())
        tools = (ignore_tools,) if isinstance(ignore_tools, str) else tuple(ignore_tools)
        return Task(json.dumps(schema) if isinstance(schema, dict | bool) else schema, recipe_json, tools)

    @property
    def schema(self) -> Any:
        return json.loads(self.schema_source) if isinstance(self.schema_source, str) else self.schema_source

    @property
    def recipe(self) -> "Recipe":
        """A blank recipe, if the task has none."""
        return _load_recipe(self.recipe_json)

    def for_reply(self, reply: SavedReply) -> "Task":
        """A task without a schema takes the reply's own schema and, if it has no recipe, the reply's too."""
        if self.schema_source is not None:
            return self
        return Task(
            None if reply.schema is None else _to_json(reply.schema),
            self.recipe_json or reply.recipe,
            self.ignore_tools,
        )

    def pipeline(self, changed: "Recipe | None" = None) -> Pipeline:
        """With `changed`, that recipe takes the place of the task's own."""
        if changed is None and self.recipe_json is None:
            return Pipeline(self.schema)  # Loading the recipe package would slow the start of a replay.
        return (changed or self.recipe).pipeline(schema=self.schema)

    def with_rules(self, rules: "Iterable[Rule]") -> "Recipe":
        return self.recipe.edit({"rules": [*self.recipe.rules, *rules]})


@dataclass(slots=True, eq=False)  # Not frozen, which would slow a large replay.
class Checked:
    reply: SavedReply
    trace: Trace
    pipeline: Pipeline  # The one that gave the trace.


_Amount = TypeVar("_Amount", int, float)
_Checked = TypeVar("_Checked", bound=Checked)


@dataclass(frozen=True, slots=True, kw_only=True)
class Flip:
    """A reply whose result differs between the two recipes."""

    kind: FlipKind
    reply: SavedReply
    before: Trace
    after: Trace

    @property
    def diff(self) -> tuple[str, str]:
        """The value before and after as JSON text, valid or not. If none was parsed, the reply's own text."""
        return _shown(self.before), _shown(self.after)

    def to_dict(self) -> dict[str, Any]:
        sides = {
            name: {"outcome": trace.outcome, "summary": trace.summary, "text": _shown(trace)}
            for name, trace in (("before", self.before), ("after", self.after))
        }
        return {"kind": self.kind, "id": self.reply.id, "line": self.reply.line, **sides}


def check(replies: Iterable[SavedReply | BadRow], task: Task | Pipeline) -> Iterator[Checked | BadRow]:
    """Repair and validate each reply, lazily.

    A reply whose own schema cannot be used, or that is a call to a look-up tool, becomes a bad row.
    """
    ignore_tools = task.ignore_tools if isinstance(task, Task) else ()
    for reply in replies:
        if isinstance(reply, BadRow):
            yield reply
        elif isinstance(pipeline := pipeline_for(reply, task), str):
            yield BadRow(reply.line, f"The row's schema cannot be used. {pipeline}")
        else:
            trace = _repair(reply, pipeline)
            if reply.tool and (
                reply.tool in ignore_tools or (not trace.ok and _differ(reply.schema, pipeline.schema))
            ):
                yield BadRow(reply.line, f"call to the tool {shorten(reply.tool)}", "skipped")
            else:
                yield Checked(reply, trace, pipeline)


def answers(replies: Iterable[SavedReply | BadRow], task: Task | Pipeline) -> Iterator[Checked]:
    """`check`, without the bad rows."""
    return (each for each in check(replies, task) if isinstance(each, Checked))


def flips(checked: Iterable[_Checked], task: Task | Pipeline) -> Iterator[tuple[_Checked, Flip]]:
    """Check the replies again under another task, and give those whose result differs."""
    for each in checked:
        if isinstance(pipeline := pipeline_for(each.reply, task), Pipeline):
            after = _repair(each.reply, pipeline)
            if kind := _flip_kind(each.trace, after):
                yield each, Flip(kind=kind, reply=each.reply, before=each.trace, after=after)


def by_run(checked: Iterable[_Checked]) -> Iterator[list[_Checked]]:
    """The attempts of each run together. A log's reply is a run of its own."""
    return (list(attempts) for _, attempts in groupby(checked, lambda each: each.reply.run_id or object()))


def first_accepted(attempts: Iterable[_Checked]) -> _Checked | None:
    """The attempt at which a run ends. Later ones would not have been sent, and are not read."""
    return next((attempt for attempt in attempts if attempt.trace.ok), None)


def run_outcome(attempts: Sequence[Checked]) -> Literal["valid", "repaired", "retried", "failed"]:
    """How a run with these attempts ends, if it has no fallback."""
    accepted = first_accepted(attempts)
    if accepted is None:
        return "failed"
    if accepted is not attempts[0]:
        return "retried"
    return "valid" if accepted.trace.outcome == "valid" else "repaired"


def total_of(amounts: Sequence[_Amount | None]) -> _Amount | None:
    """The sum of tokens or costs. None if any is unknown."""
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if len(known) == len(amounts) else None


def no_schema_caveat(unchecked: int, total: int) -> list[str]:
    """A sentence if any reply had no schema, else nothing."""
    if not unchecked:
        return []
    which = "The replies have" if unchecked == total else f"{unchecked:,} of the {total:,} replies have"
    return [f"{which} no schema that constrains them, so only their JSON syntax was checked."]


def _repair(reply: SavedReply, pipeline: Pipeline) -> Trace:
    return pipeline.with_input(reply.input).repair(reply.text, reply.finish_reason)


def _flip_kind(before: Trace, after: Trace) -> FlipKind | None:
    if before.ok != after.ok:
        return "fixed" if after.ok else "broken"
    if before.ok and not same(before.value, after.value):
        return "altered"
    return None if _verdict(before) == _verdict(after) else "moved"


def _verdict(trace: Trace) -> object:
    return trace.outcome, {(problem.cause, problem.location) for problem in trace.problems}


def _shown(trace: Trace) -> str:
    return trace.text if trace.draft is None and not trace.ok else dump(trace.draft, indent=2)


def _differ(tool_schema: Any, schema: Any) -> bool:
    """Whether the request declares a tool that has none of the answer's fields, and so is a look-up."""
    declared, wanted = (
        each.get("properties") if isinstance(each, dict) else None for each in (tool_schema, schema)
    )
    return isinstance(declared, dict) and bool(wanted) and declared.keys().isdisjoint(wanted or ())


@lru_cache(maxsize=256)
def _load_recipe(recipe_json: str | None) -> "Recipe":
    from workbench.recipes.recipe import Recipe

    return Recipe() if recipe_json is None else Recipe.from_dict(json.loads(recipe_json))


def pipeline_for(reply: SavedReply, task: Task | Pipeline) -> Pipeline | str:
    """The reason instead, if the reply's own schema cannot be used."""
    return task if isinstance(task, Pipeline) else _pipeline_or_error(task.for_reply(reply))


@lru_cache(maxsize=1024)
def _pipeline_or_error(task: Task) -> Pipeline | str:
    """Errors are cached too, because the same bad schema may appear on a million rows."""
    try:
        return task.pipeline()
    except SchemaError as error:
        return str(error)
