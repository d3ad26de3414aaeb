import json
from hashlib import sha256
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.cli import workbench
from tests.support.documents import text_pdf
from tests.support.server import Fail
from workbench import History, evaluate
from workbench.errors import InputError

ROWS = [{"id": number, "input": f"q{number}", "expected": {"city": "Ely"}} for number in range(100)]


@pytest.fixture
def gate(write):
    def gate(wrong, *arguments, rows=ROWS, replies=100, extra=""):
        cities = ["Hull\x00 & <b>" if number in wrong else "Ely" for number in range(replies)]
        lines = [json.dumps({"id": id, "text": json.dumps({"city": city})}) for id, city in enumerate(cities)]
        dataset, log = write("d.jsonl", rows), write("log.jsonl", "\n".join([*lines, extra]))
        return workbench("evaluate", "weather.yaml", "--inputs", dataset, "--replies", log, *arguments)

    return gate


def test_the_threshold_is_on_the_chosen_measure(gate):
    assert gate(range(71)).status == 0
    assert gate(range(71), "--fail-under", 29).status == 0
    ended = gate(range(71), "--fail-under", 30, "--measure", "f1", "--json")
    assert ended.status == 1
    assert "Failed: weather: f1 is 29.0% over 100 inputs, under 30%." in ended.err
    [line] = ended.lines
    assert list(line)[:8] == ["variant", "inputs", "usable", "right", "precision", "recall", "f1", "fields"]
    assert (line["inputs"], line["right"], line["fields"]["$.city"]["f1"], line["passed"]) == (
        100,
        0.29,
        0.29,
        False,
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [({"replies": 99}, 'left out: id 99 "q99"'), ({"extra": '{"id": 3, "text": '}, "could not be read")],
)
def test_no_gate_passes_on_what_was_not_read(gate, options, words):
    gate((), "--save", "base.json")
    for flags in (("--fail-under", 0), ("--baseline", "base.json")):
        ended = gate((), *flags, **options)
        assert ended.status == 1
        assert words in ended.err
        assert "Passed" not in ended.err


def test_a_baseline_fails_only_on_a_real_drop_and_lists_what_broke(gate):
    gate(range(5), "--save", "base.json")
    saved = Path("base.json").read_text()
    chance = gate(range(1, 7), "--baseline", "base.json")
    assert chance.status == 0
    assert '2 inputs broke:\n  id 5 "q5": city: "Hull' in chance.err
    drop = gate(range(30), "--baseline", "base.json", "--save", "base.json")
    assert drop.status == 1
    assert "25 inputs broke" in drop.err
    assert Path("base.json").read_text() == saved
    assert gate((), "--baseline", "base.json").status == 0


def test_a_corrected_label_is_not_a_drop_and_other_inputs_are_no_baseline(gate):
    gate((), "--save", "base.json")
    assert (
        gate(
            (), "--baseline", "base.json", rows=[row | {"expected": {"city": "York"}} for row in ROWS]
        ).status
        == 0
    )
    gate((), "--save", "few.json", "--limit", 5)
    ended = gate((), "--baseline", "few.json", rows=ROWS[5:])
    assert (ended.status, "none of these inputs" in ended.err) == (1, True)
    ended = gate((), "--baseline", "few.json")
    assert (ended.status, "only 5 inputs can be compared" in ended.err) == (1, True)


def test_junit_has_a_case_for_each_input_and_for_the_gate(gate):
    rows = [*ROWS[:3], {"id": 3, "input": "unlabelled"}, ROWS[4]]
    gate({1}, "--junit", "out/junit.xml", "--fail-under", 90, rows=rows, replies=4)
    suite = ElementTree.parse("out/junit.xml").find("testsuite")
    assert suite.attrib == {"name": "weather", "tests": "7", "failures": "3", "errors": "1", "skipped": "1"}
    assert (
        suite.find("testcase[@name='id 1 \"q1\"']/failure").text
        == 'city: "Hull\\u0000 & <b>", expected "Ely"'
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--fail-under", 0.9), "Write 90 for 90%"),
        (("--measure", "precission"), "Did you mean 'precision'"),
        (("--baseline", "gone.json"), "Cannot read the baseline"),
        (("--baseline", "d.jsonl"), "not a saved report"),
        (("--save", "d.jsonl"), "would replace a file"),
        (("--save", "notes.txt"), "is not a baseline"),
        (("--junit", "notes.txt"), "is not a JUnit file"),
        (("--html", "notes.txt"), "is not an exported report"),
        (("--junit", "notes.txt/out.xml"), "Cannot write"),
        (("--fail-under", "high"), "cannot be read"),
        (("--fail-under", "cty:90"), "Did you mean 'city'"),
        (("--fail-under", "day=tomorow:90"), "Did you mean 'tomorrow'"),
    ],
)
def test_a_bad_flag_costs_no_request(write, server, flags, words):
    dataset = write("d.jsonl", ROWS)
    write("notes.txt", "Keep this.")
    ended = workbench(
        "evaluate", "weather.yaml", "--inputs", dataset, "--model", "m", "--base-url", server.url, *flags
    )
    assert (ended.status, server.requests) == (2, [])
    assert words in ended.err


def test_the_command_sends_and_an_endpoint_error_is_no_success(write, server):
    server.default = '{"city": "ely"}'
    server.say(Fail(400, "Too long."))
    command = ("evaluate", "weather.yaml", "--inputs", write("d.jsonl", ROWS[:3]), "--model", "m")
    first, second = (workbench(*command, "--base-url", server.url) for _ in range(2))
    assert (first.status, second.status, len(server.requests)) == (2, 0, 4)
    assert "Too long." in first.out
    assert "Reused 2 of 3 runs" in second.out


@pytest.mark.parametrize("is_sent", [False, True], ids=["saved", "sent"])
def test_no_gate_passes_on_a_constraint_that_was_not_applied(write, server, is_sent):
    server.default = '{"city": "Ely"}'
    recipe = write("typo.yaml", "schema: {properties: {city: {type: string, maxLenght: 2}}}")
    log = write("log.jsonl", [{"id": 0, "text": server.default}])
    source = ("--model", "m", "--base-url", server.url) if is_sent else ("--replies", log)
    command = ("evaluate", recipe, "--inputs", write("d.jsonl", ROWS[:1]), *source)
    ungated = workbench(*command, "--save", "base.json")
    assert (ungated.status, "Did you mean 'maxLength'" in ungated.out) == (0, True)
    for flags in (("--fail-under", 50), ("--baseline", "base.json")):
        ended = workbench(*command, *flags)
        assert (ended.status, "Passed" in ended.err) == (1, False)
        assert "no gate passes while part of the schema is not checked" in ended.err


def labelled(labels, field="city"):
    return [{"input": f"q{number}", "expected": {field: label}} for number, label in enumerate(labels)]


def scored(rows, answers, recipe="weather.yaml", **options):
    field = next(iter(rows[0]["expected"]))
    pairs = zip(rows, answers, strict=True)
    replies = [{"input": row["input"], "text": json.dumps({field: answer})} for row, answer in pairs]
    return evaluate(recipe, rows, replies=replies, progress=False, **options)


def test_a_threshold_can_name_a_field_or_a_label(write):
    rows = labelled(["today"] * 16 + ["tomorrow"] * 4, "day")
    report = scored(rows, ["today"] * 18 + ["tomorrow"] * 2)
    report.require(fail_under=[90, "day:90", "$.day=today:100", "day=tomorrow:50%"])
    with pytest.raises(AssertionError, match=r"recall of day=tomorrow is 50.0% over 4 inputs, under 60%"):
        report.require(fail_under=[90, "day=tomorrow:60"])
    with pytest.raises(AssertionError, match=r"precision of day=today is 88.9%"):
        report.require(fail_under="day=today:90", measure="precision")
    with pytest.raises(AssertionError, match="no right answer has day=never"):
        report.require(fail_under="day=never:10")


@pytest.mark.parametrize(("rare", "passes"), [(4, True), (5, False)])
def test_a_label_that_is_no_longer_ever_right_fails_the_baseline(write, rare, passes):
    labels = ["Hull"] * rare + ["Ely"] * 300
    scored(labelled(labels), labels[:-6] + ["York"] * 6).save("base.json")
    report = scored(labelled(labels), ["Ely"] * len(labels))
    if passes:
        report.require(baseline="base.json")
    else:
        with pytest.raises(AssertionError, match="city=Hull, which was right on 5"):
            report.require(baseline="base.json")


def test_a_baseline_follows_the_input_and_not_its_id_or_other_columns(write):
    labels = [f"Town {number}" for number in range(40)]
    scored([row | {"id": id} for id, row in enumerate(labelled(labels))], labels).save("base.json")
    moved = [row | {"id": id + 1, "note": "checked"} for id, row in enumerate(labelled(labels))]
    scored(moved, labels).require(baseline="base.json")
    with pytest.raises(AssertionError, match="20 inputs broke"):
        scored(moved, labels[:20] + ["York"] * 20).require(baseline="base.json")


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_baseline_of_format_1_is_used_only_while_its_rows_are_the_same(write, has_ids):
    labels = [f"Town {number}" for number in range(10)]
    rows = [row | ({"id": id} if has_ids else {}) for id, row in enumerate(labelled(labels))]
    hashes = [sha256(json.dumps({"input": row["input"]}).encode()).hexdigest()[:16] for row in rows]
    keys = list(map(str, range(10))) if has_ids else hashes
    results = [
        {"key": key, "outcome": "valid", "value": row["expected"]}
        for key, row in zip(keys, rows, strict=True)
    ]
    write(
        "old.json", json.dumps({"format": 1, "variants": [{"variant": "w", "right": 1, "results": results}]})
    )
    scored(rows, labels).require(baseline="old.json")
    changed = [row | ({"id": (row["id"] + 1) % 10} if has_ids else {"note": "x"}) for row in rows]
    with pytest.raises(AssertionError, match=r"from an earlier release.*Make a new one"):
        scored(changed, labels).require(baseline="old.json")


def test_a_baseline_holds_its_grades_for_a_fresh_machine(write, server, monkeypatch, tmp_path):
    def grade(request):
        return json.dumps({"reason": "So.", "right": "near" in request["messages"][-1]["content"]})

    server.default = grade
    recipe = write("graded.yaml", "schema: {properties: {city: {}}}\nscoring: {city: {rubric: Same place.}}")
    rows, grader = labelled(f"Town {number}" for number in range(20)), {"grader": "g", "base_url": server.url}
    half_right = ["near"] * 10 + ["far"] * 10
    scored(rows, half_right, recipe, **grader).save("base.json")
    monkeypatch.setenv("WORKBENCH_HOME", str(tmp_path / "new machine"))
    with pytest.raises(AssertionError, match="10 inputs broke"):
        scored(rows, ["away"] * 20, recipe, **grader).require(baseline="base.json")


@pytest.fixture
def send(write, server):
    server.default = '{"city": "Ely"}'
    dataset = write("d.jsonl", ROWS[:10])
    command = ("evaluate", "weather.yaml", "--inputs", dataset, "--model", "m", "--base-url", server.url)
    return lambda *flags: workbench(*command, "--concurrency", 1, *flags)


def test_a_gate_and_a_baseline_rest_only_on_runs_sent_for_them(send, server):
    send()
    reused = evaluate("weather.yaml", "d.jsonl", model="m", base_url=server.url, progress=False)
    with pytest.raises(AssertionError, match="fresh=True"):
        reused.require(fail_under=90)
    with pytest.raises(InputError, match="fresh=True"):
        reused.save("base.json")
    server.default = '{"city": "York"}'
    assert "nothing to resume" in send("--fail-under", 90, "--resume").err
    assert (send("--fail-under", 90).status, len(server.requests)) == (1, 20)


def test_resume_sends_only_the_rest_of_a_stopped_gate(send, server):
    send()
    server.say(*['{"city": "York"}'] * 4, Fail(401, "No key."))
    assert send("--fail-under", 60).status == 1
    before = len(server.requests)
    ended = send("--fail-under", 60, "--resume", "--json")
    assert (ended.status, ended.lines[0]["right"], len(server.requests) - before) == (0, 0.6, 6)


@pytest.mark.parametrize("mend", ["replace", "remove"])
def test_resume_sends_only_a_document_that_was_mended(send, server, mend):
    Path("docs").mkdir()
    for name in "abc":
        Path(f"docs/{name}.pdf").write_bytes(b"%PDF-damaged" if name == "a" else text_pdf(f"Ely {name}"))
        Path(f"docs/{name}.json").write_text('{"city": "Ely"}')
    gate = ("--inputs", "docs", "--fail-under", 100)
    assert send(*gate).status == 1
    if mend == "replace":
        Path("docs/a.pdf").write_bytes(text_pdf("Ely a"))
    else:
        Path("docs/a.pdf").unlink()
        Path("docs/a.json").unlink()
    assert send(*gate, "--resume").status == 0
    [experiment] = History().experiments()
    assert (
        len(server.requests) == experiment.finished == experiment.inputs == len(list(Path().glob("*/*.pdf")))
    )
    Path("docs/b.pdf").write_bytes(text_pdf("Edited"))
    assert "nothing to resume" in send(*gate, "--resume").err


def test_a_corrected_row_is_sent_and_a_corrected_label_is_scored_on_resuming(send, server, write):
    rows = [{"input": f"Rain {number}", "expected.city": "Ely"} for number in range(4)]
    write("d.jsonl", rows)
    server.say(*[server.default] * 3, Fail(400))
    send("--fail-under", 75)
    write("d.jsonl", [rows[3] | {"input": "Shorter"}, rows[0] | {"expected.city": "York"}, *rows[1:3]])
    ended = send("--fail-under", 75, "--resume", "--json")
    assert (ended.status, ended.lines[0]["right"], len(server.requests)) == (0, 0.75, 5)


def test_reused_runs_do_not_reach_a_gate_through_a_corrected_row(send, server, write):
    send("--limit", 9)
    server.say(Fail(400))
    send()
    write("d.jsonl", [*ROWS[:9], ROWS[10]])
    ended = send("--fail-under", 1, "--resume")
    assert (ended.status, "from the history" in ended.err, len(server.requests)) == (1, True, 11)


def test_only_a_complete_run_replaces_a_baseline(send, server):
    send("--save", "base.json")
    saved = Path("base.json").read_text()
    assert send("--limit", 5, "--baseline", "base.json", "--save", "base.json").status == 2
    server.say(Fail(401, "No key."))
    ended = send("--save", "base.json", "--junit", "out.xml")
    assert (ended.status, "was not written" in ended.err, Path("base.json").read_text()) == (2, True, saved)
    assert ElementTree.parse("out.xml").getroot().get("errors") != "0"


@pytest.mark.parametrize("flags", [(), ("--fail-under", 80)])
def test_junit_has_no_failure_where_the_command_succeeds(gate, flags):
    assert gate(range(10), "--junit", "out.xml", *flags).status == 0
    counts = ElementTree.parse("out.xml").getroot().attrib
    assert (counts["failures"], counts["errors"], counts["skipped"]) == ("0", "0", "10")


def test_a_page_replaces_an_earlier_one(gate):
    for wrong in (range(10), range(25)):
        assert gate(wrong, "--html", "out/report.html").status == 0
    assert "75" in Path("out/report.html").read_text()


def test_a_reply_follows_its_input_where_its_id_is_that_of_another(write):
    rows = [row | {"id": id} for id, row in enumerate(labelled(["Ely", "Hull"]))]
    log = [{"id": 1 - row["id"], "input": row["input"], "text": json.dumps(row["expected"])} for row in rows]
    report = evaluate("weather.yaml", rows, replies=log)
    assert (report.variants[0].right, "Matched by input" in str(report)) == (1, True)
    assert "Matched by id, although" in str(evaluate("weather.yaml", rows, replies=[log[0] | {"input": "?"}]))


def test_a_run_with_nothing_right_replaces_no_baseline(gate):
    assert gate(range(10), "--save", "base.json").status == 0
    ended = gate(range(100), "--save", "base.json")
    assert (ended.status, "got no field right" in ended.err) == (2, True)
    assert gate(range(50), "--baseline", "base.json").status == 1


@pytest.mark.parametrize("measure", ["right", "precision", "recall", "f1", "f1_as_parsed"])
def test_editing_the_rows_that_got_worse_hides_no_drop(write, measure):
    labels = [f"Town {number}" for number in range(30)]
    answers = labels[:24] + ["York"] * 6
    scored(labelled(labels), answers).save("base.json")

    def edited(numbers):
        rows = enumerate(labelled(labels))
        return [row | {"input": f"edited {at}"} if at in numbers else row for at, row in rows]

    scored(edited(range(18, 30)), answers).require(baseline="base.json", measure=measure)
    with pytest.raises(AssertionError, match=r"12 inputs of the baseline changed.*Make a new one"):
        scored(edited(range(12)), ["York"] * 12 + answers[12:]).require(baseline="base.json", measure=measure)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [('"outcome": "valid"', '"outcome": "VALID"', "results[0].outcome"), ('"right",', "right,", "on line 3")],
)
def test_a_damaged_baseline_is_refused_with_the_place(gate, old, new, words):
    gate((), "--save", "base.json")
    Path("base.json").write_text(Path("base.json").read_text().replace(old, new, 1))
    ended = gate((), "--baseline", "base.json")
    assert (ended.status, words in ended.err) == (2, True)


@pytest.mark.parametrize("measure", ["precision", "recall", "f1", "f1_as_parsed"])
def test_one_more_wrong_field_on_many_inputs_fails_the_baseline(write, measure):
    recipe, answer = write("any.yaml", "schema: {type: object}"), dict.fromkeys("abcdefgh", "x")
    rows = [{"input": f"q{number}", "expected": answer} for number in range(30)]

    def report(worse):
        values = [answer | {"a": "y"} | ({"b": "y"} if number < worse else {}) for number in range(30)]
        replies = [{"input": f"q{at}", "text": json.dumps(value)} for at, value in enumerate(values)]
        return evaluate(recipe, rows, replies=replies, progress=False)

    report(0).save("base.json")
    report(3).require(baseline="base.json", measure=measure)
    with pytest.raises(AssertionError, match="The difference is real"):
        report(12).require(baseline="base.json", measure=measure)
