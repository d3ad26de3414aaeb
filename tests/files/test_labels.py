import csv
import json
import random
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from tests.support.rounds import rounds
from workbench import WorkbenchError
from workbench.files.datasets import read_inputs
from workbench.files.labels import can_hold_labels, write_label
from workbench.scoring.expected import read_expected

ELY = {"city": "Ely"}


def labelled(tmp_path, name, before, expected, inputs=None, encoding="utf-8"):
    path = tmp_path / name
    path.write_bytes(before.encode(encoding))
    write_label(path, inputs or {"input": "b"}, expected)
    return path.read_bytes().decode(encoding)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        pytest.param(
            "a.jsonl",
            '{"input":"a"}\r\n\r\n{"input":"b","price":1.10,"expected":1,"z":"\\u00e9"}\r\n',
            '{"input":"a"}\r\n\r\n{"input": "b", "price": 1.1, "expected": {"city": "Ely"}, "z": "é"}\r\n',
            id="json-lines",
        ),
        pytest.param(
            "a.jsonl", '"a"\n"b"', '"a"\n{"input": "b", "expected": {"city": "Ely"}}\n', id="rows-of-text"
        ),
        pytest.param(
            "a.json",
            '[\n  {"input": "a"}\n]\n',
            json.dumps([{"input": "a"}, {"input": "b", "expected": ELY}], indent=2) + "\n",
            id="new-row-in-a-list",
        ),
        pytest.param(
            "a.csv",
            'Weather\r\n\r\nid;Input;Expected.City\r\n"007";"a\r\nx";Rome\r\n008;b;\r\n',
            'Weather\r\n\r\nid;Input;Expected.City\r\n"007";"a\r\nx";Rome\r\n008;b;Ely\r\n',
            id="title-and-semicolons",
        ),
        pytest.param(
            "a.csv",
            "input,expected.day\na,Monday\nb,Friday\nb,",
            "input,expected.day,expected.city\na,Monday,\nb,,Ely\nb,,Ely\n",
            id="new-column-and-repeated-input",
        ),
        pytest.param(
            "a.csv",
            "input\nrain, or not\nb\n",
            'input,expected\n"rain, or not",\nb,"{""city"": ""Ely""}"\n',
            id="one-column",
        ),
        pytest.param(
            "a.tsv", "input\texpected.city\na\tRome", "input\texpected.city\na\tRome\nb\tEly\n", id="new-row"
        ),
    ],
)
def test_only_the_label_changes(tmp_path, name, before, after):
    assert labelled(tmp_path, name, before, ELY) == after


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_file_keeps_its_encoding(tmp_path, encoding):
    before = "input,expected.city\nQuel temps fera-t-il à Orléans cet été après la fête ?,Orléans\nb,\n"
    after = labelled(tmp_path, "a.csv", before, {"city": "서울"}, encoding=encoding)
    assert after.startswith(before[:-1])
    assert read_expected(read_inputs(tmp_path / "a.csv", encoding=encoding)[1], None) == {"city": "서울"}


@pytest.mark.parametrize("name", ["new.jsonl", "new.json", "new.csv", "new.tsv"])
def test_a_missing_file_is_created_and_a_label_can_be_removed(tmp_path, name):
    path = tmp_path / "datasets" / name
    for text in ("a", "b"):
        write_label(path, {"input": text}, ELY)
    write_label(path, {"input": "a"}, None)
    assert [read_expected(row, None) for row in read_inputs(path)] == [None, ELY]


def test_a_models_text_never_becomes_a_formula(tmp_path):
    after = labelled(tmp_path, "a.csv", "input,expected.city\nb,\n", {"city": "=1+1"})
    assert list(csv.reader(after.splitlines()))[1] == ["b", '"=1+1"']


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xlsx", "PK"),
        ("a.json", '{"input": {"0": "a", "1": "b"}}'),
        ("a.csv", "|input|n|\n|-|-|\n|b|1|\n"),
        ("a.jsonl", '{"input": "b", "n": 0.123456789012345678}'),
    ],
)
def test_a_file_that_cannot_be_changed_safely_is_left_alone(tmp_path, name, content):
    with pytest.raises(WorkbenchError, match="label that copy"):
        labelled(tmp_path, name, content, ELY)
    assert (tmp_path / name).read_text() == content


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_any_label_is_read_back_as_it_was_written(tmp_path, name):
    chance, path = random.Random(1), tmp_path / name
    scalars = [
        None,
        True,
        5,
        -1.5,
        "",
        " x",
        "null",
        "5",
        "TRUE",
        'a,"b"\nc',
        "-",
        "é",
        [],
        ["x", 1],
        {"y": 2},
    ]
    rows = [{"input": f'row "{number}",\nend', "expected.a": "", "note": "007"} for number in range(3)]
    with path.open("w", newline="") as file:
        if name.endswith("csv"):
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        else:
            file.writelines(json.dumps(row) + "\n" for row in rows)
    labels = [None] * len(rows)
    for _ in range(rounds(300)):
        at = chance.randrange(len(rows))
        labels[at] = {key: chance.choice(scalars) for key in chance.sample("abc", chance.randint(1, 3))}
        write_label(path, {"input": rows[at]["input"]}, labels[at])
        assert [(read_expected(row, None), row["note"]) for row in read_inputs(path)] == [
            (label, "007") for label in labels
        ]


def test_a_new_input_never_becomes_a_formula(tmp_path):
    with pytest.raises(WorkbenchError, match="as a formula"):
        labelled(tmp_path, "a.csv", "input,expected\nb,\n", ELY, {"input": '=HYPERLINK("x")'})
    assert (tmp_path / "a.csv").read_text() == "input,expected\nb,\n"


def test_a_label_for_one_position_returns_to_its_column(tmp_path):
    before = "input,expected.items.1.name\nb,Drill\n"
    path = tmp_path / "a.csv"
    path.write_text(before)
    label = read_expected(read_inputs(path)[0], None)
    write_label(path, {"input": "b"}, {"items": [{"name": "Saw"}, {"name": "Awl"}]})
    write_label(path, {"input": "b"}, label)
    assert path.read_text() == "input,expected.items.1.name,expected.items\nb,Drill,\n"


def test_a_file_whose_encoding_must_be_named_holds_no_new_labels(tmp_path):
    path = tmp_path / "a.csv"
    assert can_hold_labels(path)
    path.write_text("input\nŁódź\n", encoding="cp1250")
    assert not can_hold_labels(path)


def test_two_processes_lose_no_label(tmp_path):
    path, numbers = tmp_path / "a.csv", range(60)
    path.write_text("input,expected.n\n" + "".join(f"row {n},\n" for n in numbers))
    with ProcessPoolExecutor(2, mp_context=get_context("spawn")) as pool:
        writes = [pool.submit(write_label, path, {"input": f"row {n}"}, {"n": n}) for n in numbers]
    assert [write.exception() for write in writes] == [None] * 60
    assert [row["expected.n"] for row in read_inputs(path)] == list(map(str, numbers))
