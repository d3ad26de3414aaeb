"""Fit one parsed value to the schema: repair its shape, apply the rules, then validate it."""

import re
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

from workbench.core.values import Json, dump, node_at, same
from workbench.core.words import fold
from workbench.pipeline import non_answers
from workbench.pipeline.catalogue import SHAPE_REPAIRS, RepairOptions
from workbench.pipeline.parsing.edits import Reading, StepBudget
from workbench.pipeline.records import Change, CheckResult, Problem
from workbench.pipeline.shape.reshape import Reshaping, shape
from workbench.pipeline.shape.undeclared import UndeclaredKeys
from workbench.pipeline.shape.wrappers import is_filled_schema
from workbench.pipeline.validation.json_schema import Conversion, Validator, checklist
from workbench.schema.keywords import NO_CONSTRAINT, constrains

if TYPE_CHECKING:
    from workbench.core.grounding import InputRow
    from workbench.pipeline.rules.actions import PreparedRule

PreparedCheck = Callable[[Json, "InputRow | None"], tuple[tuple[CheckResult, ...], tuple[Problem, ...]]]

_POINT_ZERO = re.compile(r"\.0++(?![0-9])")
_MAY_HAVE_MARKUP = re.compile(r'<(?:(?<="<)|parameter|arg_)')  # A placeholder such as "<name>", or a tag.
_SCHEMA_KEYS = frozenset({"properties", "$defs", "schema"})  # A reply with one may be the schema, repeated.
_ONLY_INTEGERS = RepairOptions(off=frozenset(SHAPE_REPAIRS) - {"scalar_types"})


class RuleResult(NamedTuple):
    name: str
    because: str
    before: Json
    after: Json
    changes: tuple[Change, ...]
    seconds: float


class Fit(NamedTuple):
    """The result of fitting one value. It was accepted if `problems` is empty."""

    value: Json
    problems: tuple[Problem, ...] = ()
    shaped: Json = None  # The value after shape repair and before the rules.
    reshapings: Sequence[Reshaping] = ()
    rules: Sequence[RuleResult] = ()
    cross_checks: Sequence[CheckResult] = ()
    parsed: Any = None
    conversion: Conversion | None = None  # What a class's validators made of the value.
    fits_schema: bool = True  # False if only a class accepts the value, and its JSON Schema does not.

    @property
    def supplied(self) -> bool:
        """Whether a rule wrote something that the model did not send."""
        return any(change.fidelity == "supplied" for result in self.rules for change in result.changes)


class Fitter:
    def __init__(
        self, validator: Validator, rules: Sequence[Any], checks: Sequence[Any], options: RepairOptions
    ) -> None:
        self.validator, self.schema, self.outline = validator, validator.schema, validator.outline
        self._fits_schema = validator.fits_schema
        self._undeclared = UndeclaredKeys(self.outline)
        self.rules, self.checks = _prepare(rules, checks)
        self.input: InputRow | None = None  # Set on a copy, by `Pipeline.with_input`.
        self.options, self._declared_rules = options, rules
        self._may_reshape = bool(self.schema) and "shape" not in options.off
        self._has_integers = (
            self._may_reshape and "scalar_types" not in options.off and '"integer"' in dump(self.schema)
        )
        # Shape repair would read "1.234" as 1.234 before a rule with a decimal comma could read it as 1234.
        self._types_after_rules = any(rule.reads_decimal_comma for rule in self.rules)
        self._before_rules = (
            replace(options, off=options.off | {"scalar_types"}) if self._types_after_rules else options
        )
        self._schema_only = not (rules or checks or validator.class_name)

    @cached_property
    def accepts_anything(self) -> bool:
        return not (self.checks or self.validator.class_name or constrains(self.schema or {}))

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        is_empty = self.schema is not None and self.accepts_anything
        return *([" ".join(NO_CONSTRAINT)] if is_empty else []), *self.validator.unchecked

    @cached_property
    def stale_rules(self) -> tuple[str, ...]:
        from workbench.pipeline.rules.actions import stale_warnings

        return stale_warnings(self._declared_rules, self.schema)

    def passes_untouched(self, value: Json, source: str) -> bool:
        """The fast path: True if the value is valid and needs no repair. After False, call `fit`.

        `source` is the value's JSON text. Searching it is much faster than walking the value.
        """
        return self._schema_only and self._needs_no_repair(value, source)

    def _needs_no_repair(self, value: Json, source: str) -> bool:
        may_be_echo = type(value) is dict and (not _SCHEMA_KEYS.isdisjoint(value) or value == self.schema)
        has_dot = "." in source or "…" in source  # Without one, neither search below can match.
        if may_be_echo or (has_dot and (_may_have_ellipsis(source) or self._may_have_whole_float(source))):
            return False
        if "<" in source and _MAY_HAVE_MARKUP.search(source):
            return False
        return self._fits_schema(value) and not self._undeclared.any_in(value)

    def _may_have_whole_float(self, source: str) -> bool:
        """Whether the text may have a number such as 25.0 where the schema wants an integer."""
        return self._has_integers and ".0" in source and bool(_POINT_ZERO.search(source))

    def fit(self, reading: Reading, budget: StepBudget, *, as_sent: bool = False) -> Fit:
        value = reading.value
        if not self.rules and self._needs_no_repair(value, reading.json):
            fit = Fit(value, (), value) if self._schema_only else self._validate_answer(value)
            budget.lap("validate")
            return fit
        if non_answers.is_echo(value, self.outline):
            return Fit(value, (non_answers.ECHO,), value)
        shaped, reshapings = self._shape(reading, budget)
        budget.lap("shape")
        if reshapings and non_answers.is_echo(shaped, self.outline):
            return Fit(value, (non_answers.ECHO,), value)
        if _may_have_ellipsis(reading.json) and non_answers.is_template(shaped, as_sent=as_sent):
            return Fit(value, (non_answers.TEMPLATE,), value)
        fit = self._finish(reading, shaped, reshapings, budget)
        if self.validator.class_name and (fit.problems or not fit.fits_schema):
            return self._with_less_repair(fit, reading, budget) or fit
        return fit

    def _validate_answer(self, value: Json) -> Fit:
        """All that is left to do with a value that needs no repair: the class and the checks."""
        if problem := non_answers.unopened_envelope(value, self.outline):
            return Fit(value, (problem,), value)
        fit = self.validate(value)
        return fit if fit.value is value else fit._replace(shaped=value)

    def _with_less_repair(self, fit: Fit, reading: Reading, budget: StepBudget) -> Fit | None:
        """Shape repair follows the JSON Schema, but a class may accept more, such as 90 for a duration.

        So try the value as it was sent, and then without just the repairs that the class objects to.
        """
        if not (fit.reshapings or len(fit.rules) > len(self.rules)):
            return None
        as_sent = self._finish(reading, reading.value, (), budget, reshape=False)
        if not as_sent.problems:
            return as_sent
        if undone := _without_changes_at(fit):
            partly = self._finish(reading, *undone, budget, reshape=False)
            if not partly.problems:
                return partly
        # If the repair lost fields, as by unwrapping an alias path, the reply's own problems explain more.
        return as_sent if _count_missing(as_sent) < _count_missing(fit) else None

    def _finish(
        self,
        reading: Reading,
        shaped: Json,
        reshapings: Sequence[Reshaping],
        budget: StepBudget,
        *,
        reshape: bool = True,
    ) -> Fit:
        """Apply the rules to the shaped value, and validate the result."""
        results = self._apply_rules(shaped)
        if (
            reshape
            and self._may_reshape
            and (self._types_after_rules or any(each.changes for each in results))
        ):
            results += self._shape_again(results[-1].after, reading.json, budget)
        if any(result.changes for result in results) and self._made_up(shaped, results):
            budget.lap("rules")
            return Fit(shaped, (non_answers.STRAY,), shaped, reshapings)
        budget.lap("rules")
        validated = self.validate(results[-1].after if results else shaped)
        if problem := self._no_answer_in(validated, reading):
            validated = Fit(validated.value, (problem,))
        budget.lap("validate")
        return validated._replace(shaped=shaped, reshapings=reshapings, rules=results)

    def _no_answer_in(self, fit: Fit, reading: Reading) -> Problem | None:
        """Why a value that may be valid is still of no use to the program that asked for it."""
        if problem := non_answers.unopened_envelope(fit.value, self.outline):
            return problem
        if fit.problems:
            return None
        if is_filled_schema(fit.value, self.outline):
            return non_answers.FILLED_SCHEMA
        # A class may find its fields under aliases that its JSON Schema does not list.
        has_aliases = getattr(fit.parsed, "model_fields_set", None)
        if not has_aliases and (problem := self._undeclared.lost_value(fit.value)):
            return problem
        if not _MAY_HAVE_MARKUP.search(reading.json):
            return None
        value, outline = fit.value, self.outline
        return non_answers.placeholder(value, outline) or non_answers.swallowed_field(value, outline)

    def _shape(self, reading: Reading, budget: StepBudget) -> tuple[Json, Sequence[Reshaping]]:
        value = reading.value
        if self._may_reshape and (
            not self._fits_schema(value)
            or self._undeclared.any_in(value)
            or is_filled_schema(value, self.outline)
        ):
            return shape(value, reading.json, self.outline, self._before_rules, budget)[:2]
        if self._may_have_whole_float(reading.json):
            # JSON Schema accepts 25.0 as an integer, but the user's program would get a float.
            shaped = shape(value, reading.json, self.outline, _ONLY_INTEGERS, budget)
            if same(shaped.value, value):
                return shaped[:2]
        return value, ()

    def _apply_rules(self, value: Json) -> list[RuleResult]:
        results = []
        for rule in self.rules:
            started = perf_counter()
            after, changes = rule.apply(value, self.input)
            results.append(
                RuleResult(rule.name, rule.because, value, after, changes, perf_counter() - started)
            )
            value = after
        return results

    def _shape_again(self, value: Json, source: str, budget: StepBudget) -> list[RuleResult]:
        """Reshape after the rules: a `"2"` that was renamed into an integer field must still become 2."""
        if self._fits_schema(value):
            return []
        started, options = perf_counter(), replace(self.options, off=self.options.off | {"wrappers"})
        after, reshapings, _ = shape(value, source, self.outline, options, budget)
        changes = tuple(change.as_change()._replace(stage="rules") for change in reshapings)
        because = "The rules moved values to fields that need another type or shape."
        return (
            [RuleResult("shape, again", because, value, after, changes, perf_counter() - started)]
            if changes
            else []
        )

    def _made_up(self, before: Json, results: Sequence[RuleResult]) -> bool:
        """Whether rules turned `{}` or an unrelated object into an answer with no field from the model."""
        after = results[-1].after
        if (
            not isinstance(after, dict)
            or not self.validator.is_valid(after)
            or self.validator.is_valid(before)
        ):
            return False
        supplied = {
            change.location
            for result in results
            for change in result.changes
            if change.fidelity == "supplied"
        }
        given = before if isinstance(before, dict) else {}
        own = [key for key in after if key in given or not supplied & {(), (key,)}]
        return not before or not any(fold(key) in self.outline.keys or not self.outline.keys for key in own)

    def validate(self, value: Json) -> Fit:
        """Checks run only on a value in the schema's form, so that they can rely on its types."""
        validation = self.validator.validate(value)
        value, conversion = validation.value, validation.conversion
        results: list[CheckResult] = []
        problems: list[Problem] = []
        for check in self.checks if validation.fits_schema or not validation.problems else ():
            checked, failed = check(
                conversion.after if conversion and not validation.fits_schema else value, self.input
            )
            results += checked
            problems += failed
        found = (*problems, *validation.problems)
        return Fit(
            value,
            found,
            value,
            cross_checks=(*results, *validation.checks),
            parsed=None if found else validation.parsed,
            conversion=conversion,
            fits_schema=validation.fits_schema,
        )

    def checks_of(self, fit: Fit) -> tuple[CheckResult, ...]:
        against_schema = [problem for problem in fit.problems if problem.cause not in ("check", "no_answer")]
        return (
            *checklist(fit.value, self.outline, against_schema, formats=not self.validator.class_name),
            *fit.cross_checks,
        )


def _prepare(rules: Sequence[Any], checks: Sequence[Any]) -> tuple[list["PreparedRule"], list[PreparedCheck]]:
    if not (rules or checks):
        return [], []  # JSONPath, CEL and Pydantic are slow to import, and plain repair needs none of them.
    from workbench.pipeline.rules.actions import prepare_rule
    from workbench.pipeline.validation.checks import prepare_check

    return [prepare_rule(rule) for rule in rules], [prepare_check(check) for check in checks]


def _may_have_ellipsis(source: str) -> bool:
    """Whether a string in the JSON text starts with "...", as a placeholder for content does."""
    return '"...' in source or '"…' in source


def _without_changes_at(fit: Fit) -> tuple[Json, list[Reshaping]] | None:
    """The shaped value with each retyped scalar that has a problem put back. None if there is none."""
    places = {problem.location for problem in fit.problems} - {()}
    undone = [each for each in fit.reshapings if each.kind == "scalar_types" and each.location in places]
    if not undone:
        return None
    value = deepcopy(fit.shaped)
    for each in undone:
        node_at(value, each.location[:-1])[each.location[-1]] = each.before
    return value, [each for each in fit.reshapings if each not in undone]


def _count_missing(fit: Fit) -> int:
    return sum(1 for problem in fit.problems if problem.cause == "missing")
