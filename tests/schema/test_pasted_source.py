"""Pasted source is never run by the product. These tests run it, to compare with Pydantic's own verdict."""

import json
import sys
from types import ModuleType

import pytest
from pydantic import TypeAdapter, ValidationError

from workbench import Pipeline, Recipe
from workbench.errors import SchemaError
from workbench.recipes.lint import lint
from workbench.schema.load import read_schema

IMPORTS = """
from dataclasses import dataclass, field
from datetime import datetime, time
from decimal import Decimal
from enum import Enum
from typing import Annotated, Generic, Literal, NotRequired, TypeVar
from annotated_types import Ge, Gt, Interval, Le, Len, MinLen, MultipleOf
from pydantic import *
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict
"""


def model(*lines, before=""):
    return f"{before}\nclass A(BaseModel):\n" + "".join(f"    {line}\n" for line in lines)


def under_a(*values):
    return [{"a": value} for value in values]


PAGE = "T = TypeVar('T')\nclass Page(BaseModel, Generic[T]):\n    items: list[T]\n"
PETS = "".join(f"class {n}(BaseModel):\n    kind: Literal['{n}'] = '{n}'\n" for n in ("Cat", "Dog"))
ALIASED = "quantity: int = Field(alias='qty')"
# The source, then values that Pydantic accepts, and values that it rejects.
CASES = {
    "ge-le": (model("a: Annotated[int, Ge(1), Le(5)]"), under_a(1, 5), under_a(0, 9)),
    "gt-multiple": (model("a: Annotated[int, Gt(0), MultipleOf(2)]"), under_a(2), under_a(-2, 3)),
    "interval": (model("a: list[Annotated[int, Interval(ge=1, lt=3)]]"), under_a([2]), under_a([3])),
    "min-len": (model("a: Annotated[str, MinLen(3)] | None"), under_a("abc", None), under_a("")),
    "len": (model("a: Annotated[list[int], Len(1, 2)]"), under_a([1]), under_a([], [1, 2, 3])),
    "field-in-a-variable": (model("a: int = F", before="F = Field(ge=1)"), under_a(1), [{}, {"a": 0}]),
    "metadata-in-a-variable": (
        model("a: Annotated[int, F]", before="F = Field(ge=1)"),
        under_a(1),
        under_a(0),
    ),
    "unpacked": (model("a: int = Field(**B)", before="B = {'ge': 1}"), under_a(1), under_a(0)),
    "literal-keys": (model("a: dict[Literal['k'], str]"), under_a({"k": "x"}), under_a({"z": "x"})),
    "enum-keys": (
        model("a: dict[E, int]", before="class E(str, Enum):\n    k = 'k'"),
        under_a({"k": 1}),
        under_a({"zzz": 1}),
    ),
    "integer-keys": (model("a: dict[int, int]"), under_a({"-1": 1}), under_a({"x": 1})),
    "max-digits": (model("a: Decimal = Field(max_digits=3)"), under_a(999, 1.25), under_a(1000, 12.25)),
    "decimal-places": (
        model("a: condecimal(max_digits=4, decimal_places=2, ge=0)"),
        under_a(19.99),
        under_a(100, 1.234, -1),
    ),
    "config-length": (
        model(
            "model_config = ConfigDict(str_max_length=3)", "a: list[str]", "b: str = Field('', max_length=5)"
        ),
        [{"a": ["abc"], "b": "abcde"}],
        under_a(["abcdef"]),
    ),
    "datetime": (
        model("a: datetime"),
        under_a("2026-01-02T03:04:05", "2026-01-02T03:04:05Z", "2026-01-02 03:04"),
        under_a("soon", "2026-13-02T03:04:05"),
    ),
    "aware-datetime": (
        model("a: AwareDatetime"),
        under_a("2026-01-02T03:04:05Z"),
        under_a("2026-01-02T03:04:05"),
    ),
    "time": (model("a: time"), under_a("03:04:05"), under_a("25:00:00")),
    "unicode-word": (model(r"a: str = Field(pattern=r'^\w[\w-]+$')"), under_a("été-2"), under_a("a b")),
    "http-url": (model("a: HttpUrl"), under_a("https://example.com"), under_a("ftp://example.com")),
    "set": (model("a: set[str]"), under_a(["a", "a"]), under_a([{}])),
    "by-name": (
        model("model_config = ConfigDict(populate_by_name=True)", ALIASED),
        [{"qty": 2}, {"quantity": 2}],
        [{}, {"quantity": "x"}],
    ),
    "by-alias-only": (model(ALIASED), [{"qty": 2}], [{"quantity": 2}]),
    "alias-choices": (
        model("city: str = Field('', validation_alias=AliasChoices('city', 'the.town'))"),
        [{"the.town": "Ely"}],
        [{"the.town": []}],
    ),
    "camel-case": (
        model("model_config = ConfigDict(alias_generator=to_camel)", "guest_count: int"),
        [{"guestCount": 2}],
        [{}],
    ),
    "discriminator": (
        model("a: Cat | Dog = Field(discriminator='kind')", before=PETS),
        under_a({"kind": "Dog"}),
        under_a({}),
    ),
    "generic-field": (
        model("a: Page[list[int]]", "b: Page[list[str]] | None = None", before=PAGE),
        [{"a": {"items": [[1]]}, "b": {"items": [["x"]]}}],
        under_a({"items": [["x"]]}),
    ),
    "generic-base": (PAGE + "class A(Page[int]): ...", [{"items": [1]}], [{"items": ["x"]}]),
    "generic-alias": (PAGE + "A = Page[int]", [{"items": [1]}], [{"items": ["x"]}]),
    "root-model": ("class A(RootModel[list[int]]): ...", [[1]], [["x"]]),
    "dataclass": (
        "@dataclass\nclass A:\n    a: int\n    b: list[int] = field(default_factory=list)",
        under_a(1),
        [{}, {"a": "x"}],
    ),
    "typed-dict": (
        "class B(TypedDict, total=False):\n    b: int\nclass A(B):\n    a: int\n    c: NotRequired[int]",
        under_a(1),
        [{}, {"a": 1, "c": "x"}],
    ),
}


@pytest.mark.parametrize(("source", "accepted", "rejected"), CASES.values(), ids=list(CASES))
def test_pasted_source_gives_pydantics_verdict(source, accepted, rejected, monkeypatch):
    monkeypatch.setitem(sys.modules, "pasted", module := ModuleType("pasted"))
    exec(IMPORTS + source, vars(module))
    adapter, pipeline = TypeAdapter(module.A), Pipeline(read_schema(IMPORTS + source))
    for value in accepted:
        trace = pipeline.repair(json.dumps(value))
        assert (trace.ok, trace.warnings) == (True, ()), trace.summary
        assert adapter.validate_json(json.dumps(trace.value)) == adapter.validate_json(json.dumps(value))
    for value in rejected:
        assert not pipeline.repair(json.dumps(value)).ok, value
        with pytest.raises(ValidationError):
            adapter.validate_json(json.dumps(value))


def test_the_type_syntax_of_python_3_12_is_read():
    new = "type Tags = list[str]\nclass Page[T](BaseModel):\n    items: list[T]\n"
    assert read_schema(model("a: Page[Tags]", before=new)) == read_schema(
        model("a: Page[Tags]", before=f"Tags = list[str]\n{PAGE}")
    )


LEFT_OUT = {
    "field-validator": (
        ["a: int", "@field_validator('a')", "def odd(cls, a): ..."],
        "validator A.odd (line 5)",
    ),
    "model-validator": (["@model_validator(mode='after')", "def sums(self): ..."], "validator A.sums"),
    "metadata": (["a: Annotated[int, AfterValidator(odd)]"], "AfterValidator(odd) (line 3)"),
    "own-field-function": (["a: int = bounded(ge=1)"], "bounded(ge=1)"),
    "path": (["a: int = Field(validation_alias=AliasPath('b', 0))"], "the field a at AliasPath"),
    "stripping": (["a: constr(strip_whitespace=True, min_length=1)"], "spaces are stripped"),
    "float-keys": (["a: int", "b: dict[float, int] = {}"], "the keys are float"),
}


@pytest.mark.parametrize(("lines", "words"), LEFT_OUT.values(), ids=list(LEFT_OUT))
def test_what_cannot_be_carried_over_is_named_beside_the_verdict_even_after_saving(lines, words):
    recipe = Recipe.from_yaml(Recipe.from_dict({"schema": read_schema(model(*lines))}).to_yaml())
    trace = recipe.pipeline().repair('{"a": "1"}')
    assert (trace.ok, [words in warning for warning in trace.warnings]) == (True, [True])
    assert trace.step("validate").note != "Every check passed."
    assert [words in finding.message for finding in lint(recipe)] == [True]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("n: int = Field(gte=0)", "Did you mean 'ge'"),
        ("n: str = Field(max_lenght=3)", "Did you mean 'max_length'"),
        ("n: int = Feild(ge=0)", "Did you mean 'Field'"),
        ("n: Annotated[int, Feild(ge=0)]", "Did you mean 'Field'"),
        ("model_config = ConfigDict(extr='forbid')", "Did you mean 'extra'"),
        ("n = Field(ge=0)", "has no type"),
    ],
)
def test_a_misspelling_that_python_would_ignore_is_refused(line, words):
    with pytest.raises(SchemaError, match=f"line 3.*{words}"):
        read_schema(model(line))
