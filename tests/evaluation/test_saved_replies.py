import json
from typing import Annotated

import jsonschema_rs
import pytest
from pydantic import AfterValidator, BaseModel

from workbench import Recipe, WorkbenchError, evaluate
from workbench.paths import shipped_samples

BOOKING = shipped_samples() / "booking"
ROWS = [
    {"id": 1, "input": "Rain in Ely?", "expected": {"city": "Ely", "day": None}},
    {"id": 2, "input": "Snow today?", "expected": {"city": None, "day": "today"}},
]


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def given_fields(value):
    return {(key, str(cell).strip().lower()) for key, cell in value.items() if cell is not None}


def independent_figures(variant):
    """The definitions, written out with nothing from the workbench."""
    labels = {row["input"]: row.get("expected") for row in read_lines(BOOKING / "dataset.jsonl")}
    validator = jsonschema_rs.validator_for(Recipe.load("booking").json_schema)
    rights, matched, given, wanted = [], 0, 0, 0
    for reply in read_lines(BOOKING / "replies.jsonl"):
        if reply["variant"] == variant and (label := labels[reply["input"]]) is not None:
            try:
                value = json.loads(reply["text"])
            except ValueError:
                value = None
            is_valid = validator.is_valid(value)
            got, want = given_fields(value if is_valid else {}), given_fields(label)
            rights.append(is_valid and got == want)
            matched, given, wanted = matched + len(got & want), given + len(got), wanted + len(want)
    return (
        len(rights),
        sum(rights) / len(rights),
        matched / given,
        matched / wanted,
        2 * matched / (given + wanted),
    )


def test_the_figures_on_real_replies_equal_those_of_an_independent_script():
    replies = [line for line in read_lines(BOOKING / "replies.jsonl") if line["variant"] == "booking-nearest"]
    report = evaluate("booking-nearest", "booking", replies=replies)
    [variant] = report.variants
    figures = variant.totals.runs, variant.right, variant.precision, variant.recall, variant.f1
    assert figures == pytest.approx(independent_figures("booking-nearest"))


def test_replies_match_by_id_by_input_or_by_the_whole_message(write):
    recipe = Recipe.load("weather.yaml").edit({"prompt.user": "Request: {{ input }}"})
    dataset = write("d.csv", "ID,Input,expected.City\n1.0,a,Ely\n2,b,Hull\n3,c,York\n")
    log = [
        {"input": "Request: c", "text": "{city: 'york'}"},
        {"id": 1, "text": '{"city": "ELY"}'},
        {"id": "chatcmpl-9", "input": " b\n", "text": '{"city": "Leeds"}'},
    ]
    [variant] = evaluate(recipe, dataset, replies=write("log.jsonl", log)).variants
    assert [(each.case.id, each.score.right) for each in variant.results] == [
        ("1", True),
        ("2", False),
        ("3", True),
    ]
    assert variant.name == "weather"


def test_replies_are_split_by_model_and_scored_under_every_recipe(write):
    log = write(
        "log.jsonl", [{"id": id, "model": m, "text": '{"town": "Ely"}'} for m in "ab" for id in (1, 2)]
    )
    plain = Recipe.load("weather.yaml")
    fixed = plain.edit({"rules": [{"action": "rename", "path": "$.town", "to": "city", "because": "b"}]})
    report = evaluate({"plain": plain, "fixed": fixed}, ROWS, replies=log)
    assert {each.name: each.right for each in report.variants} == {
        "plain: a": 0,
        "plain: b": 0,
        "fixed: a": 0.5,
        "fixed: b": 0.5,
    }
    assert [each.interval.estimate for each in report.comparisons.values()] == [0, 0.5, 0.5]


def test_a_row_that_is_one_of_the_recipes_examples_is_not_counted(write):
    log = write("log.jsonl", [{"id": 1, "text": "{}"}, {"id": 2, "text": "{}"}])
    rule = {"action": "keywords", "path": "$.city", "keywords": ["Ely"], "because": "It is a city."}
    recipe = Recipe.load("weather.yaml").edit({"rules": [rule]})
    assert "Not counted" not in str(evaluate(recipe, ROWS, replies=log))
    taught = recipe.edit({"prompt.examples": [{"input": "Rain in Ely?", "output": {"city": "Ely"}}]})
    assert "Not counted: 1 input that the recipe learned from" in str(evaluate(taught, ROWS, replies=log))


def test_the_report_shows_the_same_in_text_html_and_a_frame(write):
    log = [{"id": 1, "text": '{"city": "<b>Hull", "day": "today"}'}, {"id": 2, "text": "No idea."}]
    report = evaluate("weather.yaml", ROWS, replies=write("log.jsonl", log))
    [variant] = report.variants
    assert (variant.usable, variant.right) == (0.5, 0)
    assert variant.confusion == {"$.day": {"(not given)": {"today": 1}, "today": {"(not given)": 1}}}
    assert 'city: "<b>Hull", expected "Ely"' in str(report)
    assert "no valid value from the model" in str(report)
    assert "&lt;b&gt;Hull" in report._repr_html_()
    assert "<b>Hull" not in report._repr_html_()
    assert report.frame()[["id", "field", "kind"]].to_numpy().tolist() == [
        ["1", "$.city", "wrong"],
        ["1", "$.day", "made_up"],
        ["2", "$.city", "missing"],
        ["2", "$.day", "missing"],
    ]


def test_whatever_is_not_scored_is_named(write):
    dataset = write("d.csv", "input,expected.city,expected.day\na,Ely,\nb,,\nc,York,today\n")
    log = [{"input": text, "text": '{"city": "Ely"}'} for text in ("a", "b", "other")]
    report = evaluate("weather.yaml", dataset, replies=write("log.jsonl", log))
    assert report.variants[0].totals.runs == 1
    notes = " ".join(report.notes)
    for words in (
        "1 reply, such as line 3",
        'right answer: input 2 "b"',
        "1 empty label cell",
        'weather: input 3 "c"',
    ):
        assert words in notes


@pytest.mark.parametrize("ids", [pytest.param(("x", "y"), id="none"), pytest.param((1, "02"), id="one-typo")])
def test_ids_that_match_no_reply_are_an_error(write, ids):
    log = write("log.jsonl", [{"id": id, "text": "{}"} for id in ids])
    with pytest.raises(WorkbenchError, match=r'No reply matches .*id 2 "Snow today\?".*with the id'):
        evaluate("weather.yaml", ROWS, replies=log)


def test_a_function_scores_its_path_and_a_misspelt_path_is_refused(write):
    log = write("log.jsonl", [{"id": 1, "text": '{"city": "Ely, UK"}'}])
    scorers = {"city": lambda value, expected: expected in value}
    assert evaluate("weather.yaml", ROWS[:1], replies=log, scorers=scorers).variants[0].right == 1
    with pytest.raises(WorkbenchError, match="Did you mean 'city'"):
        evaluate("weather.yaml", ROWS, replies=log, scorers={"$.cty": len})


def test_checks_read_the_datasets_input_where_the_log_has_only_ids(write):
    check = {"expression": "input.contains(city)", "message": "The city is not in the input."}
    recipe = Recipe.load("weather.yaml").edit({"checks": [check]})
    log = [{"id": id, "text": '{"city": "Ely"}'} for id in (1, 2)]
    [variant] = evaluate(recipe, ROWS, replies=log).variants
    assert [each.outcome for each in variant.results] == ["valid", "failed"]


def test_a_row_may_bring_its_own_schema():
    rows = [ROWS[0] | {"schema": {"type": "object", "required": ["city"]}}, ROWS[1]]
    report = evaluate(Recipe(), rows, replies=[{"id": id, "text": '{"day": "today"}'} for id in (1, 2)])
    assert [each.outcome for each in report.variants[0].results] == ["failed", "valid"]
    assert "has no schema" in str(report)


def test_a_rows_own_schema_decides_how_it_is_scored():
    schema = {"properties": {"unit": {"enum": ["mW", "MW"]}}}
    rows = [{"id": 1, "schema": schema, "expected": {"unit": "MW"}}]
    assert evaluate(Recipe(), rows, replies=[{"id": 1, "text": '{"unit": "mW"}'}]).variants[0].right == 0


class Ticket(BaseModel):
    urgent: bool = False
    country: str | None = "US"
    tags: set[str] = set()
    team: Annotated[str, AfterValidator(lambda team: "billing" if team == "bill" else team)] = "other"


@pytest.mark.parametrize("is_sent", [False, True], ids=["saved", "sent"])
def test_a_class_is_scored_on_what_the_application_gets(server, is_sent):
    labels = [{"urgent": False, "team": "billing"}, {"country": None, "team": "billing"}]
    rows = [{"input": f"q{n}", "expected": label | {"tags": ["a", "b"]}} for n, label in enumerate(labels)]
    server.default = '{"tags": ["b", "a"], "team": "bill"}'
    replies = [{"input": row["input"], "text": server.default} for row in rows]
    source = {"model": "m", "base_url": server.url} if is_sent else {"replies": replies}
    [variant] = evaluate(Recipe(), rows, schema=Ticket, progress=False, **source).variants
    assert [each.diff for each in variant.results] == ["", 'country: "US" is made up, expected nothing']


def test_one_runaway_reply_is_one_wrong_run():
    recipe = Recipe.from_dict({"scoring": {"$.tags": "unordered"}})
    rows = [{"id": id, "expected": {"tags": ["a", "b"]}} for id in range(50)]
    tags = [["c"] * 600] + [["b", "a"]] * 49
    replies = [{"id": id, "text": json.dumps({"tags": own})} for id, own in enumerate(tags)]
    assert evaluate(recipe, rows, replies=replies).variants[0].right == 0.98
