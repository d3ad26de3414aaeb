"""The frames, figures and traces of a replay agree with its counts."""

import json
import pickle
from collections import Counter

import pandas as pd
import pytest

from workbench import History, WorkbenchError, replay
from workbench.examples import recorded_runs

SCORE = {"type": "object", "properties": {"score": {"type": "integer"}}, "required": ["score"]}
REPLIES = ['{"score": 1}', "{score: 2}", '{"points": 3}', '{"points": 4}']


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "log.jsonl"
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in REPLIES) + "{broken\n")
    return path


@pytest.mark.parametrize("kind", ["path", "list", "rows", "frame"])
def test_the_frame_has_a_row_for_each_reply(kind, log):
    rows = [{"text": text} for text in REPLIES]
    source = {"path": log, "list": REPLIES, "rows": rows, "frame": pd.DataFrame(rows)}[kind]
    frame = replay(source, schema=SCORE).frame()
    assert frame["text"].to_list() == REPLIES
    assert frame["verdict"].to_list() == ["valid", "repaired", "rejected", "rejected"]


def test_a_mistake_leads_to_its_replies_and_is_drawn(log):
    result = replay(log, schema=SCORE)
    commonest = result.frame("mistakes").iloc[0]
    assert (commonest["mistake"], commonest["replies"]) == ("score: missing", 2)
    assert [result.trace(id).text for id in commonest["ids"]] == REPLIES[2:]
    assert result.figure().layout.yaxis.ticktext[0] == "score: missing"
    assert "first replies <b>4</b>" in [label.text for label in result.figure("flow").layout.annotations]


def test_stored_runs_give_the_verdicts_that_were_counted(tmp_path):
    history = History(tmp_path / "runs.sqlite")
    history.add(*recorded_runs("order")[:20])
    for result in replay(history), replay(history, schema=SCORE):
        counted = Counter(valid=result.valid, repaired=result.repaired, rejected=result.rejected)
        assert Counter(result.frame()["verdict"]) == counted
        assert pickle.loads(pickle.dumps(result)) == result


def test_an_ignored_tool_stays_out_of_the_frame():
    def call(name, arguments):
        function = {"name": name, "arguments": arguments}
        return {"choices": [{"message": {"tool_calls": [{"type": "function", "function": function}]}}]}

    calls = [call("search", '{"query": "x"}'), call("answer", '{"score": 1}')]
    assert replay(calls, schema=SCORE, ignore_tools=["search"]).frame()["text"].to_list() == ['{"score": 1}']


def test_a_relative_path_survives_a_change_of_folder(log, monkeypatch):
    monkeypatch.chdir(log.parent)
    result = replay(log.name, schema=SCORE)
    monkeypatch.chdir(log.parent.parent)
    assert len(result.frame()) == 4


def test_an_empty_source_has_empty_frames_and_figures():
    result = replay([], schema=SCORE)
    assert result.frame().empty
    assert result.frame("mistakes").empty
    assert not result.figure().data
    assert not result.figure("flow").data


def test_a_log_that_changed_is_refused(log):
    result = replay(log, schema=SCORE)
    log.write_text('{"text": "{}"}\n')
    with pytest.raises(WorkbenchError, match="changed since they were counted"):
        result.frame()


def test_a_source_that_can_be_read_only_once_says_what_to_pass(log):
    with log.open("rb") as stream:
        results = replay(stream, schema=SCORE), replay(iter(REPLIES), schema=SCORE)
    for result in results:
        with pytest.raises(WorkbenchError, match="a path, a list"):
            result.figure()


@pytest.mark.parametrize(
    ("method", "remedy"),
    [("frame", "'replies' or 'mistakes'"), ("figure", "'mistakes' or 'flow'"), ("trace", "`id` of frame")],
)
def test_an_unknown_name_is_refused_with_the_choices(method, remedy):
    with pytest.raises(WorkbenchError, match=remedy):
        getattr(replay(REPLIES), method)("other")
