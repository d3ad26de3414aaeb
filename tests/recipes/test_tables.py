"""`from_table` and `workbench init`."""

import json
import shlex

import pytest

from tests.support.cli import workbench
from workbench import Recipe, WorkbenchError, evaluate, from_table
from workbench.paths import user_folder
from workbench.recipes.lint import lint
from workbench.recipes.prompt import build_prompt
from workbench.recipes.tables import keep_in_folder

TICKETS = (
    "Ticket ID,Customer message,Team,Urgent,Refund (EUR),Zip\n"
    "1,I was charged twice for my order,billing,TRUE,12.5,02134\n"
    "2,The app crashes when it starts,support,false,,10115\n"
    "3,Nobody has looked at this one yet,,,,\n"
)


@pytest.fixture
def tickets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "my tickets.csv").write_text(TICKETS)
    return path


def field_of(labels, inputs=None):
    rows = [{"input": inputs[n] if inputs else f"Text {n}", "f": each} for n, each in enumerate(labels)]
    return from_table(rows).recipe.json_schema["properties"]["f"]


def test_a_plain_table_gives_typed_fields_and_says_how_it_was_read(tickets):
    task = from_table(tickets)
    assert task.recipe.name == "my_tickets"
    assert task.recipe.json_schema["properties"] == {
        "team": {"type": "string"},
        "urgent": {"type": "boolean"},
        "refund_eur": {"type": ["number", "null"]},
        "zip": {"type": "string"},
    }
    assert task.recipe.json_schema["required"] == ["team", "urgent", "zip"]
    assert [row.get("expected") for row in task.dataset] == [
        {"team": "billing", "urgent": True, "refund_eur": 12.5, "zip": "02134"},
        {"team": "support", "urgent": False, "refund_eur": None, "zip": "10115"},
        None,
    ]
    assert "Input: Customer message." in task.notes[0]
    assert "Not used: Ticket ID." in task.notes[0]
    assert task.notes[1] == "Rows with a right answer: 2 of 3."
    assert lint(task.recipe) == ()


@pytest.mark.parametrize(
    ("rows", "answer", "is_dataset"),
    [
        pytest.param([{"input": "a", "expected": '{"n": 1}'}], {"n": 1}, True, id="whole-answer"),
        pytest.param([{"text": "a", "expected.to.n": "1"}], {"to": {"n": 1}}, True, id="nested-columns"),
        pytest.param([{"input": "a", "expected": {"n": "1"}}], {"n": "1"}, True, id="typed-text"),
        pytest.param([{"input": "a", "expected": "spam"}], {"answer": "spam"}, False, id="bare-label"),
        pytest.param([{"input": "a", "gold": '{"n": [1]}'}], {"n": [1]}, False, id="own-json-column"),
        pytest.param([{"input": "a", "to.n": "1"}], {"to": {"n": 1}}, False, id="own-dotted-column"),
        pytest.param([{"class": "some text", "2024": "x"}], {"field_2024": "x"}, False, id="awkward-names"),
        pytest.param([{"고객 문의": "환불해 주세요", "팀": "결제"}], {"팀": "결제"}, False, id="korean"),
    ],
)
def test_the_right_answer_is_valid_and_scored_as_right(rows, answer, is_dataset, server):
    task = from_table(rows)
    assert (task.dataset[0]["expected"], task.table_is_dataset) == (answer, is_dataset)
    server.default = json.dumps(answer)
    dataset = rows if is_dataset else task.dataset
    [variant] = evaluate(task.recipe, dataset, model="m", base_url=server.url, progress=False).variants
    assert variant.right == 1
    assert server.requests[0]["messages"][-1]["content"] == next(iter(rows[0].values()))


def test_an_empty_expected_cell_stays_unscored():
    rows = [{"input": "a", "expected.x": "1", "expected.y": ""}, {"input": "b", "expected.y": "2"}]
    task = from_table(rows)
    assert task.dataset == [{"input": "a", "expected.x": "1"}, {"input": "b", "expected.y": "2"}]
    assert "required" not in task.recipe.json_schema


def test_only_the_named_inputs_reach_the_prompt():
    row = {"Subject": "Hi", "Body": "{{ 1 + 1 }}", "Note": "secret", "Team": "sales"}
    task = from_table([row], inputs=["subject", "Body"], answers=["team"])
    assert (
        build_prompt(task.recipe, task.dataset[0]).messages[-1]["content"] == "subject: Hi\nbody: {{ 1 + 1 }}"
    )


@pytest.mark.parametrize(
    ("labels", "inputs", "enum"),
    [
        pytest.param(["low", "high", "High", "high"] * 2, None, ["high", "low"], id="category"),
        pytest.param(["low", "high"] * 3 + [None], None, ["high", "low"], id="unlabelled-row"),
        pytest.param(["low", "high"], None, None, id="too-few-rows"),
        pytest.param(["low"] * 9 + ["a", "b", "c"], None, None, id="many-seen-once"),
        pytest.param(["Ely", "Rome"] * 4, ["To Ely", "To Rome"] * 4, None, id="copied-from-the-input"),
    ],
)
def test_only_a_category_becomes_an_enum(labels, inputs, enum):
    assert field_of(labels, inputs).get("enum") == enum


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([{"input": "a"}], {}, "at least one column of right answers"),
        ([{"input": "a", "team": ""}], {}, "Every cell under team is empty"),
        ([{"input": "a", "team": "x"}], {"answers": ["teem"]}, "no column 'teem'.*team"),
        ([{"input": "a", "team": "x"}], {"answers": ["team"], "inputs": ["team"]}, "both an input and"),
        ([{"input": "a", "x": "1"}, {"input": "", "x": "2"}], {}, "Row 2 has nothing under input"),
        ([{"input": "a", "a b": "1", "a/b": "2"}], {}, "a b, a/b have names that are too alike"),
    ],
)
def test_a_table_that_cannot_be_used_is_explained(rows, options, message):
    with pytest.raises(WorkbenchError, match=message):
        from_table(rows, **options)


def test_keeping_a_task_replaces_no_file_and_takes_no_bundled_name(tickets):
    kept = [keep_in_folder(from_table(tickets, name=name)) for name in ("t", "t", "booking")]
    assert [[path.relative_to(user_folder()).as_posix() for path in paths] for paths in kept] == [
        [f"recipes/{name}.yaml", f"datasets/{name}.jsonl"] for name in ("t", "t-2", "booking-2")
    ]


def test_init_prints_a_command_that_works_and_overwrites_nothing(tickets, server):
    ended = workbench("init", tickets.name, "--input", "customer message", "--answer", "Team")
    assert "Wrote my_tickets.yaml and my_tickets-dataset.jsonl" in ended.err
    server.default = '{"team": "billing"}'
    command = shlex.split(ended.out.splitlines()[0].replace("ENDPOINT/NAME", "m"))[1:]
    assert workbench(*command, "--base-url", server.url, "--json").lines[0]["right"] == 0.5

    before = Recipe.load("my_tickets.yaml")
    again = workbench("init", tickets.name)
    assert (again.status, Recipe.load("my_tickets.yaml")) == (2, before)
    assert "already exists" in again.err


def test_init_does_not_copy_a_table_that_is_a_dataset_already(tickets):
    tickets.write_text("input,expected.team\nHello,sales\n")
    assert "--inputs 'my tickets.csv'" in workbench("init", tickets.name, "--out", "t.yaml").out
    assert sorted(path.name for path in tickets.parent.iterdir()) == ["my tickets.csv", "t.yaml"]


def one_column(name, cells):
    return from_table([{"input": f"Text {number}", name: cell} for number, cell in enumerate(cells)])


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("python", ["3.10", "3.9", "3.1"]),
        ("python", ["3.10", "3.11"] * 3),
        ("version", ["3.10", "3.11"]),
        ("part", ["12E3", "45E2"]),
        ("price", ["1.200", "950", "2.500"]),
        ("phone", ["612 345 678", "699 000 111"]),
        ("price", ["$5", "€5"]),
        ("flight", ["KR 123", "KR 45"]),
        ("ratio", ["0.123456789012345678", "1"]),
    ],
)
def test_labels_stay_as_typed(name, cells):
    task = one_column(name, cells)
    assert [row["expected"][name] for row in task.dataset] == cells
    assert task.recipe.json_schema["properties"][name]["type"] == "string"


@pytest.mark.parametrize(
    "cells",
    [
        ["1200.5", "3"],
        ["1200.50", "3.00"],
        ["$1,200.50", "$3"],
        ["1,200.5", "3"],
        ["1200,5", "3"],
        ["1.200,50 €", "3,00 €"],
        ["１２００．５", "３"],
    ],
)
@pytest.mark.parametrize("header", ["n", "expected.n"])
def test_numbers_are_numbers_however_they_are_written(header, cells):
    task = one_column(header, cells)
    assert [row["expected"]["n"] for row in task.dataset] == [1200.5, 3]
    assert task.recipe.json_schema["properties"]["n"] == {"type": "number"}


@pytest.mark.parametrize(("name", "rows_a_label"), [("team", 4), ("category", 1)])
def test_every_label_of_a_label_column_is_kept(name, rows_a_label):
    labels = [f"intent_{number:03}" for number in range(150)]
    task = one_column(name, labels * rows_a_label)
    assert task.recipe.json_schema["properties"][name]["enum"] == labels
    assert len(task.notes) == 2


def test_a_rare_label_that_looks_misspelt_is_pointed_out():
    task = one_column("team", ["accounts", "tier1"] * 11 + ["acounts", "tier2"])
    assert task.recipe.json_schema["properties"]["team"]["enum"] == ["accounts", "acounts", "tier1", "tier2"]
    assert "misspellings: 'acounts' (1 row) for 'accounts'. " in task.notes[-1]


def test_labels_whose_case_matters_stay_apart():
    assert field_of(["mW", "MW"] * 3)["enum"] == ["MW", "mW"]


@pytest.mark.parametrize(
    ("row", "roles"),
    [
        ({"question": "Why?", "answer": "Because it is so."}, "Input: question. Right answers: answer."),
        ({"word": "Hi", "Translation": "Bonjour"}, "Input: word. Right answers: Translation."),
        ({"context": "Long text", "question": "?", "answer": "x"}, "Input: context, question."),
        ({"Unnamed: 0": "0", "message": "Hello", "team": "x"}, "Right answers: team. Not used: Unnamed: 0."),
    ],
)
def test_columns_get_their_roles_by_name(row, roles):
    assert roles in from_table([row]).notes[0]


def test_the_recipe_holds_no_input(tickets):
    assert "charged twice" not in from_table(tickets).recipe.to_yaml()


def test_a_cell_that_turns_a_column_of_numbers_into_text_is_named():
    assert "because '#DIV/0!' is not a number" in one_column("n", [*"1234", "#DIV/0!"]).notes[-1]


@pytest.mark.parametrize(
    ("column", "labels", "reply", "right"),
    [
        ("python", ["3.10", "3.9", "2.20"], "3.1", 0),
        ("python", ["3.10", "3.9", "2.20"], "3.10", 1),
        ("main diagnosis", ["250.10", "401.9", "V58.1"], "250.1", 0),
        ("runs on", ['["3.10", "3.9"]', '["2.7"]'], ["3.1", "3.9"], 0),
        ("total", ["9.50", "12.5", "none"], "9.5", 1),
    ],
)
def test_a_code_that_is_kept_as_text_is_not_scored_as_an_amount(column, labels, reply, right):
    task = from_table([{"input": f"note {number}", column: each} for number, each in enumerate(labels)])
    [field] = task.recipe.json_schema["properties"]
    log = [{"input": "note 0", "text": json.dumps({field: reply})}]
    [variant] = evaluate(task.recipe, task.dataset[:1], replies=log).variants
    assert (variant.usable, variant.right) == (1, right)


def table_of(column, cells):
    return [{"message": f"A long message, the {number}th", column: cell} for number, cell in enumerate(cells)]


@pytest.mark.parametrize("separator", [", ", ";", "|"])
def test_several_labels_in_a_cell_are_a_set(separator):
    sets = [["bug"], ["vip"], ["bug", "vip"], ["fee", "bug"], ["vip", "fee"]] * 6
    task = from_table(table_of("tags", map(separator.join, sets)))
    items = {"type": "string", "enum": ["bug", "fee", "vip"]}
    assert task.recipe.json_schema["properties"]["tags"] == {
        "type": "array",
        "items": items,
        "uniqueItems": True,
    }
    assert [row["expected"]["tags"] for row in task.dataset] == sets


def test_a_place_with_its_country_is_one_text():
    places = [f"{town}, {land}" for town in ("Ely", "Perth", "Boston") for land in ("UK", "US", "AU")]
    assert from_table(table_of("place", places)).dataset[0]["expected"] == {"place": "Ely, UK"}


@pytest.mark.parametrize(
    ("cells", "is_enum"), [(["1.1", "1.10", "1.2"], True), (["2026-03-01", "2026-03-02"], False)]
)
def test_very_common_codes_are_labels_but_dates_are_not(cells, is_enum):
    field = from_table(table_of("where", cells * 20)).recipe.json_schema["properties"]["where"]
    assert field.get("enum") == (cells if is_enum else None)


def test_labels_that_are_merged_for_their_case_are_named():
    task = from_table(table_of("label", ["refund", "refund", "Refund", "card"] * 5))
    assert "only in case count as that one: 'Refund'" in task.notes[-1]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["1.234,50", "1.500", "12,90"], [1234.5, 1500, 12.9]),
        (["1.125", "1.250.000", "750"], [1125, 1250000, 750]),
        (["1.125", "4,5"], ["1.125", "4,5"]),
    ],
)
def test_a_point_is_read_as_the_rest_of_its_column_shows(cells, labels):
    assert [row["expected"]["n"] for row in one_column("n", cells).dataset] == labels


@pytest.mark.parametrize("cells", [["$100.00", "$1,250.00"], ["$100", "$5"], ["100,00", "5,00"]])
def test_money_that_happens_to_be_round_is_no_integer(cells):
    assert field_of(cells) == {"type": "number"}


@pytest.mark.parametrize(
    "cells", [["03/06/2026", "25/08/2026"], ["6/3/26", "8/25/26"], ["3.6.2026", "25.8.2026"]]
)
def test_dates_are_scored_in_the_order_of_their_column(cells):
    task = one_column("due", cells)
    assert task.recipe.to_dict()["format"] == 3
    for reply, right in [("2026-06-03", 1), (cells[0], 1), ("3 June 2026", 1), ("2026-03-06", 0)]:
        log = [{"input": "Text 0", "text": json.dumps({"due": reply})}]
        assert evaluate(task.recipe, task.dataset[:1], replies=log).variants[0].right == right


def test_labels_of_one_letter_are_not_taken_for_parts_of_the_input():
    assert field_of(list("SML") * 4, ["Small or large, all the same"] * 12)["enum"] == ["L", "M", "S"]


def test_unused_columns_still_name_and_slice_the_rows(server):
    regions = {"a": "EU", "b": "eu", "c": "US"}
    rows = [{"ID": id, "Message": f"Text {id}", "Team": "x", "Region": each} for id, each in regions.items()]
    task = from_table(rows, inputs=["Message"], answers=["Team"])
    server.default = '{"team": "x"}'
    [variant] = evaluate(task.recipe, task.dataset, model="m", base_url=server.url, by="Region").variants
    assert {name: each.inputs for name, each in variant.slices.items()} == {"EU": 2, "US": 1}
    assert [result.case.id for result in variant.results] == ["a", "b", "c"]
    assert "EU" not in json.dumps(server.requests)


def test_another_column_shows_the_decimal_mark():
    rows = [
        {"input": "a", "kg": "1,125", "price": "10,50 zł"},
        {"input": "b", "kg": "2,250", "price": "3 zł"},
    ]
    assert from_table(rows).dataset[0]["expected"] == {"kg": 1.125, "price": 10.5}


@pytest.mark.parametrize(
    ("column", "roles"),
    [
        ("Internal notes", "Right answers: Team. Not used: Internal notes."),
        ("Why", "Right answers: Team, Why."),
    ],
)
def test_a_long_column_that_is_private_or_has_gaps_is_not_the_input(column, roles):
    rows = [
        {"Message": "Hello", "Team": "x", column: "A remark. " * 9},
        {"Message": "Hi", "Team": "y", column: ""},
    ]
    assert from_table(rows).notes[0] == f"Input: Message. {roles}"


def test_one_empty_input_does_not_make_another_column_the_input():
    rows = [{"Body": text, "Team": "x"} for text in ("A long message", "Another one", "")]
    with pytest.raises(WorkbenchError, match="Row 3 has nothing under Body"):
        from_table(rows)
