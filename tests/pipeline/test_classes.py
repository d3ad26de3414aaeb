"""A Python type as the schema. Pydantic's own `validate_json` is the reference."""

import json
import pickle
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, HttpUrl, TypeAdapter

from tests.support.classes import CAT, EXAMPLES, Address, Booking, Cat, Colour, Dog, Length, Order, Ticket
from tests.support.rounds import rounds
from workbench import Pipeline
from workbench.core.values import same
from workbench.errors import InputError, SchemaError
from workbench.pipeline.trace import Trace
from workbench.pipeline.trace_view import trace_view


def repair(kind, value, **options):
    return Pipeline(kind, **options).repair(json.dumps(value))


def adapter_of(kind):
    return kind if isinstance(kind, TypeAdapter) else TypeAdapter(kind)


@pytest.mark.parametrize(("kind", "value"), EXAMPLES.values(), ids=list(EXAMPLES))
def test_any_type_that_pydantic_takes_is_a_schema(kind, value):
    trace = Pipeline(kind).repair(f"Here:\n```json\n{json.dumps(value)}\n```")
    assert trace.parsed == adapter_of(kind).validate_json(json.dumps(value))
    assert Trace.from_dict(trace.to_dict()).changes == trace.changes


# The type, the reply, a field of the instance with its value, and the trace's value.
LENIENT = {
    "unicode-word": (Order, {"qty": 1, "city": "café"}, "city", "café", {"qty": 1, "city": "café"}),
    "by-name": (Order, {"quantity": 2}, "quantity", 2, {"qty": 2}),
    "alias-choice": (Order, {"qty": 1, "town": "Ely"}, "city", "Ely", {"qty": 1, "city": "Ely"}),
    "alias-path": (
        Address,
        {"place": {"city": "Ely"}},
        "city",
        "Ely",
        {"place": {"city": "Ely"}, "city": "Ely"},
    ),
    "set": (
        Order,
        {"qty": 1, "sizes": ["b", "a", "b"]},
        "sizes",
        {"a", "b"},
        {"qty": 1, "sizes": ["b", "a"]},
    ),
    "seconds": (Order, {"qty": 1, "wait": 90}, "wait", timedelta(seconds=90), {"qty": 1, "wait": "PT1M30S"}),
    "seconds-beside-a-repair": (Order, {"Qty": 1, "wait": 90}, "quantity", 1, {"qty": 1, "wait": "PT1M30S"}),
    "split": (Ticket, {"code": "AB", "tags": "a,b"}, "tags", ["a", "b"], {"code": "AB", "tags": ["a", "b"]}),
    "missing-member": (
        Ticket,
        {"code": "AB", "colour": "teal"},
        "colour",
        Colour.OTHER,
        {"code": "AB", "colour": "other"},
    ),
    "stripped": (Ticket, {"code": " AB "}, "code", "AB", {"code": "AB"}),
    "not-repeatable": (Length, {"millimetres": "2 m"}, "millimetres", 2000, {"millimetres": "2 m"}),
}


@pytest.mark.parametrize(("kind", "reply", "name", "held", "value"), LENIENT.values(), ids=list(LENIENT))
def test_what_the_class_accepts_is_accepted_though_its_json_schema_objects(kind, reply, name, held, value):
    trace = repair(kind, reply)
    assert (trace.value, getattr(trace.parsed, name)) == (value, held)
    assert trace.outcome == ("valid" if value == reply else "repaired")
    assert kind.model_validate_json(json.dumps(trace.value)) == trace.parsed
    assert all(check.passed for check in trace.checks)


def test_a_valid_reply_keeps_its_value_and_shows_what_the_validators_changed():
    trace = repair(Ticket, {"code": "ab", "note": "ignored"})
    assert (trace.outcome, trace.value, trace.parsed.code) == (
        "valid",
        {"code": "ab", "note": "ignored"},
        "AB",
    )
    assert [(c.stage, c.path, c.before, c.after) for c in trace.changes] == [
        ("validate", "$.code", '"ab"', '"AB"')
    ]
    assert trace.step("validate").note == "Ticket accepted the value, and made 1 change."
    assert "Ticket changed it" in trace_view(trace)


def test_reading_text_as_a_date_a_url_or_a_key_of_another_type_is_no_change():
    assert repair(*EXAMPLES["rich-types"]).changes == ()


REJECTED = {
    "own-message": (Ticket, {"code": "zz"}, "check", "$.code: Queue zz is closed."),
    "bound": (
        list[Ticket],
        [{"code": "a", "stars": 9}],
        "range",
        "$[0].stars: Input should be less than or equal to 5.",
    ),
    "only-the-real-problem": (Ticket, {"tags": "a,b"}, "missing", "$.code: Field required."),
    "extra": (Order, {"qty": 1, "x": 1}, "extra", "$.x: Extra inputs are not permitted."),
    "across-fields": (Booking, {"start": "2026-03-02", "end": "2026-03-01"}, "check", "before the start"),
    "exception": (Length, {"millimetres": None}, "check", "A validator of Length raised AttributeError"),
    "alias-path": (Address, {"place": {"city": 0}}, "check", "$.place.city: Input should be a valid string"),
    "union": (Cat | Dog, {"type": "dog"}, "missing", "$.tricks: Field required."),
    "tag-is-also-a-key": (EXAMPLES["tagged-union"][0], [CAT | {"lives": 10}], "range", "$[0].lives: Input"),
}


@pytest.mark.parametrize(("kind", "reply", "cause", "words"), REJECTED.values(), ids=list(REJECTED))
def test_what_the_class_rejects_is_rejected_with_its_message(kind, reply, cause, words):
    (problem,) = repair(kind, reply).problems
    assert (problem.cause, words in problem.message) == (cause, True), problem.message


def test_the_context_reaches_the_validators_and_survives_pickling():
    pipeline = pickle.loads(pickle.dumps(Pipeline(Ticket, context={"closed": ["ab"]})))
    assert [pipeline.repair(json.dumps({"code": code})).ok for code in ("ab", "zz")] == [False, True]
    with pytest.raises(InputError, match="give a class"):
        Pipeline({"type": "object"}, context={})


def test_checks_see_the_value_in_the_schemas_form():
    check = {"expression": "size(tags) == 2", "message": "Give two tags."}
    replies = ({"code": "AB", "tags": tags} for tags in ("a,b", "ab"))
    assert [repair(Ticket, reply, checks=[check]).ok for reply in replies] == [True, False]


def test_a_candidate_that_fits_the_schema_wins_over_one_that_only_the_class_takes():
    trace = Pipeline(Ticket).repair(
        '{"code": "AB", "colour": "?"}\nCorrected:\n{"code": "AB", "colour": "red"}'
    )
    assert trace.value == {"code": "AB", "colour": "red"}


def test_a_class_need_not_have_a_complete_json_schema():
    class Job(BaseModel):
        step: Annotated[Callable[..., int], BeforeValidator(lambda name: {"len": len}[name])]
        limit: float = Field(float("inf"), le=float("inf"))

    assert [repair(Job, {"step": name}).ok for name in ("len", "other")] == [True, False]


def test_a_type_that_pydantic_cannot_use_is_refused_with_the_reason():
    class Unfinished(BaseModel):
        part: "Undefined"  # noqa: F821

    for kind, words in ((random.Random, "cannot validate with Random"), (Unfinished, "Undefined")):
        with pytest.raises(SchemaError, match=words):
            Pipeline(kind)


ODD_VALUES = [
    *(
        None,
        True,
        0,
        1,
        -1,
        9,
        90,
        2.0,
        2.5,
        "",
        " ab ",
        "zz",
        "3",
        "2.0",
        "yes",
        "true",
        "a,b",
        "RED",
        "teal",
    ),
    *("café", "3 m", "2026-03-01", "[1]", "dog", [], ["a", "a"], [1], {}, {"city": "Ely"}),
]
OTHER_KEYS = ["quantity", "town", "city", "note", "name", "result"]


def mutated(dice, value):
    if dice.random() < 0.06:
        return dice.choice([*ODD_VALUES, str(value), [value], {"result": value}])
    if isinstance(value, list):
        return [mutated(dice, item) for item in value for _ in range(dice.choice([0, 1, 1, 1, 1, 2]))]
    if isinstance(value, dict):
        keys = {
            key: dice.choices([key, key.title(), dice.choice(OTHER_KEYS), None], [20, 1, 1, 1])[0]
            for key in value
        }
        return {keys[key]: mutated(dice, item) for key, item in value.items() if keys[key]}
    return dice.choice(ODD_VALUES) if dice.random() < 0.2 else value


def class_verdict(adapter, value):
    try:
        return True, adapter.validate_json(json.dumps(value))
    except (ValueError, AttributeError):
        return False, None


@pytest.mark.parametrize(("kind", "example"), EXAMPLES.values(), ids=list(EXAMPLES))
def test_the_pipeline_agrees_with_the_class_on_generated_replies(kind, example):
    dice, adapter, pipeline = random.Random(14), adapter_of(kind), Pipeline(kind)
    by_schema, seen = Pipeline(pipeline.schema), Counter()
    for _ in range(rounds(2000)):
        value = mutated(dice, example)
        text = json.dumps(value)
        (accepted, instance), trace = class_verdict(adapter, value), pipeline.repair(text)
        seen[accepted] += 1
        if accepted and not trace.ok:  # Only where the repair policy says that a valid value is no answer.
            would_lose_a_field = any(change.kind == "key_spelling" for change in trace.changes)
            assert would_lose_a_field or [problem.cause for problem in trace.problems] == ["no_answer"], text
            seen["no_answer"] += 1
        if trace.ok:
            assert class_verdict(adapter, trace.value) == (True, trace.parsed), text
            assert (trace.outcome == "valid") == (json.dumps(trace.value) == text), text
        if trace.outcome == "valid":
            assert (accepted, instance) == (True, trace.parsed), text
        if (repaired := by_schema.repair(text)).ok and class_verdict(adapter, repaired.value)[0]:
            assert same(trace.value, repaired.value), text  # The class takes away no repair.
    assert min(seen[True], seen[False]) > rounds(2000) / 20
    assert seen["no_answer"] < seen[True] / 10


def test_only_the_users_own_functions_are_listed_as_a_stored_schemas_validators():
    def odd(number):
        return number

    class Plain(BaseModel):
        page: HttpUrl
        folder: Path
        type: str = "a"
        function: dict = Field({"type": "a", "custom_init": True})
        _private: int = 0

    @dataclass
    class Point:
        x: Annotated[int, AfterValidator(odd)]

        def __post_init__(self): ...

    class Shape(Plain):
        points: list[Point | None]

        def model_post_init(self, context): ...

    assert Pipeline(Plain).stored_schema == Pipeline(Plain).schema
    names = Pipeline(Shape).stored_schema["x-validators"]
    assert sorted(names) == ["Point.__post_init__", "Shape.model_post_init", "odd"]
