"""`Pipeline`: repairs and validates replies against one schema, with its rules and checks."""

import json
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from functools import cache, partial
from os import PathLike
from time import perf_counter
from typing import TYPE_CHECKING, Any, Generic, TypedDict, Unpack, overload

from workbench.core.finish import PARTS_CONFLICT, is_disowned
from workbench.core.values import Json, as_tuple, dump
from workbench.errors import InputError
from workbench.pipeline.candidates import Entry, ending
from workbench.pipeline.catalogue import OPT_INS, STAGES, STRATEGIES, CustomReaders, read_options
from workbench.pipeline.explanation import Explanation
from workbench.pipeline.find_value import Ruling, check_valid_json, find_value, read_options_for
from workbench.pipeline.fitting import Fitter
from workbench.pipeline.non_answers import MAY_HAVE_THOUSANDS
from workbench.pipeline.parsing import json_repair_audit
from workbench.pipeline.parsing.decoding import NOT_JSON, decode_whole
from workbench.pipeline.parsing.edits import (
    MAX_CHARACTERS,
    TOO_DEEP,
    TOO_LONG,
    OverLimitError,
    StepBudget,
    whole_reply,
)
from workbench.pipeline.records import Problem, Step
from workbench.pipeline.trace import Parsed, Trace
from workbench.pipeline.validation.validators import validator_for
from workbench.schema.compiled import Schema

if TYPE_CHECKING:
    from workbench.pipeline.rules.model import Rule
    from workbench.pipeline.validation.checks import Check

_CONFLICT = Problem(
    cause="conflict",
    message="This value was merged from parts that give different values for a field.",
    remedy="Open the run to see them.",
)
_DISOWNED = Problem(
    cause="no_answer",
    message="The provider withdrew this reply: it was filtered, refused, or broke the enforced schema.",
    remedy="Give the whole answer again.",
)


class AddedParts(TypedDict, total=False):
    context: Any
    rules: Iterable[Any]
    checks: Iterable[Any]


class _Options(AddedParts, total=False):
    off: Iterable[str]
    allow: Iterable[str]
    readers: CustomReaders | None


class Pipeline(Generic[Parsed]):
    """Finds the value in a reply. It keeps no state between replies, so build it once and share it.

    `schema` is a JSON Schema, or any type that Pydantic's `TypeAdapter` takes. Its validators get `context`.
    `off` names strategies and classes of repair to switch off, `allow` the opt-ins to switch on.
    `readers` maps a name to a function that reads another notation, such as `tomllib.loads`.
    """

    @overload
    def __init__(self, schema: type[Parsed], **options: Unpack[_Options]) -> None: ...
    @overload
    def __init__(self, schema: object = None, **options: Unpack[_Options]) -> None: ...
    def __init__(
        self,
        schema: Any = None,
        *,
        context: Any = None,
        rules: "Iterable[Rule | Mapping[str, Any] | Callable[[Json], Json]]" = (),
        checks: "Iterable[Check | Mapping[str, Any] | Callable[[Json], Any]]" = (),
        off: Iterable[str] = (),
        allow: Iterable[str] = (),
        readers: CustomReaders | None = None,
    ) -> None:
        options = read_options(off, allow, readers)
        rules, checks = as_tuple("rules", rules), as_tuple("checks", checks)
        self._rebuild = partial(
            Pipeline,
            schema,
            context=context,
            rules=rules,
            checks=checks,
            off=options.off,
            allow=options.allow,
            readers=options.readers,
        )
        self._fitter = Fitter(validator_for(schema, context), rules, checks, options)
        self._read_options = read_options_for(self._fitter)
        self._direct = "direct" not in options.off

    @property
    def schema(self) -> Schema | None:
        """The JSON Schema in use, also where a Python type was given."""
        return self._fitter.schema

    @property
    def stored_schema(self) -> Schema | None:
        """Internal: `schema` as a recipe stores it, with the names of a class's validators."""
        return self._fitter.validator.stored_schema

    @property
    def warnings(self) -> tuple[str, ...]:
        """What the schema does not check, such as a misspelt keyword. Each trace repeats these."""
        return self._fitter.warnings

    @property
    def accepts_anything(self) -> bool:
        """Whether every JSON value passes, so that a verdict says only that the reply could be read."""
        return self._fitter.accepts_anything

    def with_input(self, input: str | PathLike[str] | Mapping[str, Any] | None) -> "Pipeline[Parsed]":
        """This pipeline for the replies to one input, which its rules and checks can then read."""
        if input is None or not (self._fitter.rules or self._fitter.checks):
            return self
        from workbench.core.grounding import InputRow

        if not isinstance(input, str | PathLike | Mapping):
            raise InputError(
                f"The input is a {type(input).__name__}. Give text, a Path, or a dict of variables."
            )
        bound = object.__new__(Pipeline)
        vars(bound).update(vars(self), _fitter=copy(self._fitter))
        bound._fitter.input = InputRow(input)
        bound._rebuild = partial(_rebuild_with_input, self._rebuild, input)
        return bound

    def repair(self, text: str, finish_reason: str | None = None) -> Trace[Parsed]:
        """Repair and validate one reply. A reply that cannot be used gives a rejected trace, not an error."""
        if not isinstance(text, str):
            raise InputError(
                f'A reply is a str, not {type(text).__name__}. For a reply with no content, pass "".'
            )
        started, fitter, budget = perf_counter(), self._fitter, None
        disowned = finish_reason != "stop" and is_disowned(finish_reason)
        try:
            if len(text) > MAX_CHARACTERS:
                raise OverLimitError(TOO_LONG)
            value = decode_whole(text) if self._direct else NOT_JSON
            if type(value) in (dict, list) and not disowned:
                parsed_at = perf_counter()
                if fitter.passes_untouched(value, text) and not MAY_HAVE_THOUSANDS.search(text):
                    seconds = {"direct": parsed_at - started, "validate": perf_counter() - parsed_at}
                    return Trace(text, finish_reason, value, "direct", Explanation(text, fitter, seconds))
            budget = StepBudget(started)
            budget.lap("direct")
            if value is not NOT_JSON:
                ruling = check_valid_json(text, value, fitter, ending(finish_reason), budget)
            else:
                ruling = find_value(text, fitter, self._read_options, ending(finish_reason), budget)
        except OverLimitError as error:
            ruling = Ruling((error.problem,))
        except RecursionError:
            ruling = Ruling((TOO_DEEP,))
        if disowned and not ruling.problems:
            ruling = Ruling((_CONFLICT if finish_reason == PARTS_CONFLICT else _DISOWNED,))
        return self._trace(text, finish_reason, ruling, budget.seconds if budget else {})

    def validate(self, value: Json) -> Trace[Parsed]:
        """Validate a value as it is, against the schema and the checks, with no repair and no rules."""
        text, budget = dump(value, indent=2), StepBudget(perf_counter())
        strict = _without_schema().repair(text, "stop")
        if strict.parsed_by != "direct":
            return strict
        entry = Entry(whole_reply(text, strict.draft), self._fitter.validate(strict.draft))
        budget.lap("validate")
        return self._trace(text, None, Ruling(entry.problems, entry, {}, "direct", [entry]), budget.seconds)

    def alone(self, text: str, finish_reason: str | None = None) -> tuple[Step, ...]:
        """For the app: what each strategy does with the reply when all the others are switched off."""
        direct = self._alone("direct", text, finish_reason)
        in_notation = [step for step in self.repair(text, finish_reason).steps if step.name not in STAGES]
        if in_notation:
            return direct, replace(in_notation[0], after="")
        if direct.status == "failed":
            return direct, *(self._alone(name, text, finish_reason) for name in STRATEGIES[1:])
        return direct, *(Step(name=name, status="skipped", note="Nothing to do.") for name in STRATEGIES[1:])

    def rescues(self, text: str, finish_reason: str | None = None) -> dict[str, Trace]:
        """For the app: each opt-in that would make this rejected reply pass, with the resulting trace."""
        allowed = self._fitter.options.allow
        rejected = self.repair(text, finish_reason)
        if rejected.ok or rejected.problems[0].cause in ("no_answer", "limit"):
            return {}
        # Each of these three fixes only one cause. Skip it otherwise, as a long reply is slow to repair.
        only_for = {"first_answer": "ambiguous", "last_answer": "ambiguous", "finished_items": "cut_off"}
        cause = rejected.problems[0].cause
        names = [name for name in OPT_INS if name not in allowed and only_for.get(name, cause) == cause]
        if allowed & {"first_answer", "last_answer"}:
            names = [name for name in names if only_for.get(name) != "ambiguous"]
        traces = {name: self._rebuild(allow=allowed | {name}).repair(text, finish_reason) for name in names}
        return {name: trace for name, trace in traces.items() if trace.ok}

    def __reduce__(self) -> tuple[Any, ...]:
        return self._rebuild, ()  # A validator cannot be pickled, so pickle the arguments instead.

    def _trace(
        self, text: str, finish_reason: str | None, ruling: Ruling, seconds: Mapping[str, float]
    ) -> Trace:
        fit = ruling.best.fit if ruling.best and ruling.parsed_by else None
        details = Explanation(text, self._fitter, seconds, ruling)
        if fit is None or (ruling.problems and not fit.problems):
            return Trace(text, finish_reason, None, ruling.parsed_by, details, ruling.problems)
        fixed_by, value = ruling.parsed_by if ruling.edits else None, fit.value
        if fit.reshapings or fit.rules or fit.conversion:
            if fit.conversion and value is fit.conversion.after:
                fixed_by = "validate"
            elif any(result.changes for result in fit.rules):
                fixed_by = "rules"
            elif fit.reshapings:
                fixed_by = "shape"
            value = json.loads(json.dumps(value))  # Copied, so the caller's edits cannot alter the steps.
        if ruling.problems:
            return Trace(text, finish_reason, value, ruling.parsed_by, details, ruling.problems)
        return Trace(text, finish_reason, value, ruling.parsed_by, details, (), fixed_by, fit.parsed)

    def _alone(self, name: str, text: str, finish_reason: str | None) -> Step:
        off = self._fitter.options.off.difference(STRATEGIES) | {
            other for other in STRATEGIES if other != name
        }
        started = perf_counter()
        trace = self._rebuild(off=off).repair(text, finish_reason)
        step = replace(trace.step(name), seconds=perf_counter() - started)
        if trace.parsed_by == name:
            note = trace.problems[0].message if trace.problems else "Gives a value that passes."
            return replace(step, status="done" if trace.ok else "partial", note=note)
        if name == "json-repair" and (would_give := json_repair_audit.would_have_given(text, 0, len(text))):
            note = "Gives a result that cannot be matched to the reply, so it is not used."
            return replace(step, status="failed", note=note, after=would_give.text)
        if step.status == "partial":
            return replace(step, note=f"{step.note} What is left needs another strategy.")
        if name == "syntax" and step.status == "skipped":
            return replace(step, status="failed", note="The reply has other text around the value.", after="")
        return replace(step, after="")


@cache
def _without_schema() -> Pipeline:
    return Pipeline()


def _rebuild_with_input(
    rebuild: Callable[..., Pipeline], input: str | PathLike[str] | Mapping[str, Any], **changes: Any
) -> Pipeline:
    return rebuild(**changes).with_input(input)
