"""List each test that the schema makes of a value, passed or failed, for display in a trace."""

from collections.abc import Sequence

from workbench.core.values import Json, Location
from workbench.pipeline.records import CheckResult, Problem
from workbench.pipeline.validation.json_schema import BOUNDS, bound, one_of
from workbench.schema.compiled import declared_types, keyword_validator, type_of
from workbench.schema.index import Choice, Form, Outline

MAX_LISTED_NODES = 2_000  # This shortens only the list. The whole value is always validated.

_CHECK_NAMES = {"missing": "required", "extra": "allowed"}


def checklist(
    value: Json, outline: Outline, problems: Sequence[Problem], *, formats: bool
) -> list[CheckResult]:
    """The validator's `problems` decide which rows fail, so the list never contradicts the verdict."""
    rows = _Lister(formats).at(value, outline.root, ())
    failed = {
        (problem.location, _CHECK_NAMES.get(problem.cause, problem.cause)): problem for problem in problems
    }
    places = {location for location, _ in failed}
    rows = [row for row in rows if row.passed or row.location in places]
    listed = {(row.location, row.check) for row in rows if not row.passed}
    return rows + [
        _row(location, check, problem.message, False)
        for (location, check), problem in failed.items()
        if (location, check) not in listed
    ]


class _Lister:
    def __init__(self, formats: bool) -> None:
        self.formats = formats
        self.known: dict[tuple[Choice, Location], list[CheckResult]] = {}

    def at(self, value: Json, choice: Choice, place: Location) -> list[CheckResult]:
        if not choice.forms:
            return [_row(place, "allowed", "absent", False)]
        if (choice, place) not in self.known:
            declared = [declared_types(form.schema) for form in choice.forms]
            options = []
            for form in choice.forms:
                if _has_type(value, form):
                    options.append(self._rows(value, form, place))
            rows = min(options, key=lambda rows: sum(not row.passed for row in rows), default=[])
            if all(declared):
                wanted = " or ".join(dict.fromkeys(name for names in declared for name in names))
                rows = [_row(place, "type", wanted, bool(options)), *rows]
            self.known[choice, place] = rows
        return self.known[choice, place]

    def _rows(self, value: Json, form: Form, place: Location) -> list[CheckResult]:
        rows = []
        if form.members is not None:
            rows.append(_row(place, "enum", one_of(form.members), form.admits(value)))
        for keyword, (check, _) in BOUNDS.items():
            argument = form.schema.get(keyword, False)
            # Draft 4 writes `exclusiveMinimum: true`, which cannot be validated on its own.
            skipped = (
                argument is False
                or (argument is True and check == "range")
                or (check == "format" and not self.formats)
            )
            if not skipped:
                passed = keyword_validator(keyword, argument).is_valid(value)
                rows.append(_row(place, check, bound(keyword, argument), passed))
        parts: Sequence[str | int] = ()
        if isinstance(value, dict):
            parts = [*value, *(key for key in form.properties if key in form.required and key not in value)]
            closed = form.schema.get("additionalProperties") is False
            if closed and all(form.child(key).forms for key in value):
                rows.append(_row(place, "allowed", "only declared keys", True))
        elif isinstance(value, list):
            parts = range(len(value))
        for part in parts:
            if len(self.known) > MAX_LISTED_NODES:
                break
            present = isinstance(part, int) or part in value
            if part in form.required:
                rows.append(_row((*place, part), "required", "present", present))
            if present and not (choice := form.child(part)).anything:
                rows += self.at(value[part], choice, (*place, part))
        return rows


def _row(location: Location, check: str, expected: str, passed: bool) -> CheckResult:
    return CheckResult(location=location, check=check, expected=expected, passed=passed)


def _has_type(value: Json, form: Form) -> bool:
    whole = isinstance(value, float) and value.is_integer()
    return (
        not declared_types(form.schema) or type_of(value) in form.types or (whole and "integer" in form.types)
    )
