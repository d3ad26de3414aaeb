import json
import re
from dataclasses import replace

import pytest
from pandas.testing import assert_frame_equal

from tests.support.frames import frames_of
from tests.support.runs import GOOD, TOO_HIGH, send, small_recipe
from workbench import History, run
from workbench.core.messages import SavedReply
from workbench.examples import TASKS, recorded_runs
from workbench.paths import shipped_samples
from workbench.recipes.prompt import build_prompt
from workbench.replaying import failures, figures

VIEWS = ("flow", "fixes", "field_causes", "mistakes")
SCHEMA = {
    "type": "object",
    "properties": {"scores": {"type": "array", "items": {"type": "integer", "maximum": 5}}},
    "required": ["scores"],
    "additionalProperties": False,
}
REPLIES = [
    '{"scores": [1]}',
    '```json\n{"scores": [1,]}\n```',
    '{"scores": [7, 8]}',
    '```json\n{"scores": [9]}\n```',
    "Sorry, no.",
]


@pytest.fixture(scope="module")
def frames():
    return frames_of(REPLIES, schema=SCHEMA)


def rows(frame, *columns):
    return frame[list(columns)].to_numpy().tolist()


def test_a_mistake_counts_once_in_a_reply(frames):
    assert rows(failures.field_causes(frames), "path", "cause", "ids") == [
        ["$.scores[*]", "range", ["#3", "#4"]],
        ["$", "no_answer", ["#5"]],
    ]
    assert rows(failures.mistakes(frames), "mistake", "share")[0] == ["scores[*]: out of range", 0.4]


def test_only_repaired_replies_count_as_fixed(frames):
    assert rows(failures.fixes(frames), "stage", "ids") == [["fence", ["#2"]], ["syntax", ["#2"]]]


def test_the_flow_holds_each_reply_once(frames):
    assert rows(failures.flow(frames), "step", "outcome", "replies") == [
        ["out of range", "rejected", 2],
        ["no answer", "rejected", 1],
        ["fixed by syntax", "repaired", 1],
        ["valid as sent", "valid", 1],
    ]


def click(figure, hover):
    """The point as Streamlit reports it."""
    marks = [mark for trace in figure.data for mark in zip(trace.hovertext, trace.customdata, strict=True)]
    return [{"customdata": list(next(data for text, data in marks if hover in text))}]


@pytest.mark.parametrize(
    ("view", "hover", "behind"),
    [
        ("flow", "✗ rejected", [2, 3, 4]),
        ("flow", "out of range", [2, 3]),
        ("fixes", "fence", [1]),
        ("field_causes", "whole reply", [4]),
        ("mistakes", "scores[*]", [2, 3]),
    ],
)
def test_a_click_leads_to_the_replies_behind_it(frames, view, hover, behind):
    frame = getattr(failures, view)(frames)
    ids = figures.replies_behind(frame, click(getattr(figures, f"{view}_figure")(frame), hover))
    assert sorted(frames.trace(id).text for id in ids) == sorted(REPLIES[index] for index in behind)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    "replies", [[], ["1"], ["no"], ["[1,]"]], ids=["none", "valid", "rejected", "repaired"]
)
def test_figures_hold_exactly_the_replies_of_their_frame(view, replies):
    frame = getattr(failures, view)(frames_of(replies))
    figure = getattr(figures, f"{view}_figure")(frame)
    points = [{"customdata": data} for trace in figure.data for data in trace.customdata]
    assert set(figures.replies_behind(frame, points)) == {id for ids in frame["ids"] for id in ids}


@pytest.mark.parametrize("view", ["field_causes", "mistakes"])
def test_a_models_text_stays_text_in_labels(view):
    key = '<a href="http://example.invalid">$x$</a>' + "long " * 100
    found = frames_of([json.dumps({"scores": [], key: 1})], schema=SCHEMA)
    figure = getattr(figures, f"{view}_figure")(getattr(failures, view)(found))
    [label], [hover] = figure.layout.yaxis.ticktext, figure.data[0].hovertext
    assert "&lt;a" in label
    assert len(label) < 80
    assert not re.search(r"<a|\$", label + hover)


def test_the_history_gives_the_frames_of_the_runs_in_it(tmp_path, server):
    server.say("no", "still no", "never")
    fallback = run("grading", "I go.", model="any", base_url=server.url)
    runs = [*recorded_runs("order"), fallback]
    history = History(tmp_path / "history.sqlite")
    history.add(*runs)
    stored, in_memory = frames_of(history), frames_of(runs)
    for name in ("problems", "changes"):
        assert_frame_equal(getattr(stored, name), getattr(in_memory, name))
    assert_frame_equal(*(each.replies.drop(columns=["line", "outcome"]) for each in (stored, in_memory)))
    assert stored.trace(f"{fallback.id}/2").text == "still no"
    flow = failures.flow(frames_of(history, filters={"recipe": "grading"}))
    assert rows(flow, "step", "outcome", "replies") == [["no answer", "fallback", 1]]


def test_a_fallback_for_a_dead_endpoint_flows_to_error(tmp_path):
    rejected = next(each for each in recorded_runs("order") if each.outcome == "failed")
    runs = [replace(rejected, outcome="fallback", error="The endpoint is down.")]
    history = History(tmp_path / "history.sqlite")
    history.add(*runs)
    for recipe in (None, rejected.recipe):
        assert failures.flow(frames_of(history, recipe=recipe))["outcome"].to_list() == ["error"]


def test_a_log_gives_the_same_mistakes_as_its_runs():
    from_log, from_runs = (
        failures.mistakes(frames_of(each)) for each in (shipped_samples() / "smollm2.jsonl", recorded_runs())
    )
    assert_frame_equal(from_log.drop(columns="ids"), from_runs.drop(columns="ids"))


def test_repeated_ids_still_lead_to_their_own_reply():
    found = frames_of([SavedReply("1", id="same\ud800"), SavedReply("2", id="same\ud800")])
    assert [found.trace(id).value for id in found.replies["id"]] == [1, 2]


@pytest.mark.parametrize("task", TASKS)
def test_the_recorded_recipes_ask_what_was_recorded(task):
    runs = recorded_runs(task)
    assert len({each.key for each in runs}) == 80
    for each in runs:
        assert build_prompt(each.recipe, each.input).messages == each.attempts[0].request.messages


def test_a_retry_that_is_checked_again_is_still_no_first_reply(tmp_path, server):
    history, misnamed = History(tmp_path / "h.sqlite"), '{"score": 1, "notes": "x"}'
    recipe = small_recipe(fallback={"template": {"score": 0, "note": "None."}})
    for replies in ([GOOD], [misnamed, GOOD], [TOO_HIGH, GOOD], [TOO_HIGH, TOO_HIGH]):
        send(server, *replies, recipe=recipe, history=history)
    fixed = recipe.edit(
        {"rules": [{"action": "rename", "path": "$.notes", "to": "note", "because": "Typo."}]}
    )
    flow = failures.flow(frames_of(history, recipe=fixed))
    assert sorted(zip(flow["verdict"], flow["outcome"], flow["replies"], strict=True)) == [
        ("rejected", "fallback", 1),
        ("rejected", "retried", 1),
        ("repaired", "repaired", 1),
        ("valid", "valid", 1),
    ]
