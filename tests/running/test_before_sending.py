"""A mistake in a recipe, an input or an argument is found before a request is paid for."""

from dataclasses import replace
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from tests.support.runs import GOOD, runs_of, send, small_experiment, small_recipe
from workbench import WorkbenchError


def sent_text(server):
    return server.requests[-1]["messages"][-1]["content"]


def test_an_input_that_would_never_reach_the_model_is_refused(server):
    with pytest.raises(WorkbenchError, match=r"\{input\}"):
        send(server, GOOD, recipe=small_recipe(prompt__user="Grade this: {input}"))
    assert server.requests == []


def test_a_right_answer_for_an_unknown_field_is_refused(server):
    experiment = replace(small_experiment(), rows=[{"input": "a", "expected.scor": "3"}])
    with pytest.raises(WorkbenchError, match=r"(?s)expected\.scor.*score"):
        runs_of(experiment, base_url=server.url)
    assert server.requests == []


def test_a_lesser_mistake_is_logged_once_and_the_run_goes_ahead(server, caplog):
    recipe = small_recipe(name="logged once", prompt__examples=[{"input": "a", "output": {"score": 7731}}])
    assert [send(server, GOOD, recipe=recipe).outcome for _ in range(2)] == ["valid", "valid"]
    assert ["prompt.examples[0]" in message for message in caplog.messages] == [True]


def test_equal_rows_are_pointed_out():
    experiment = replace(small_experiment(), rows=[{"input": "a"}] * 9 + [{"input": "b"}])
    assert "10 rows hold only 2 distinct inputs" in experiment.duplicates_note
    assert small_experiment(3).duplicates_note is None


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (date(2026, 1, 31), "2026-01-31"),
        (Decimal("19.90"), "19.90"),
        (pd.Timestamp("2026-01-31 09:00"), "2026-01-31 09:00:00"),
        (np.datetime64("2026-01-31"), "2026-01-31"),
        (np.int64(7), "7"),
        (np.True_, "true"),
        (np.array([1, 2]), "[1, 2]"),
        (
            {"day": date(2026, 1, 31), "n": np.int64(1), "x": np.nan},
            '{"day": "2026-01-31", "n": 1, "x": null}',
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_from_a_data_frame_is_written_as_text(server, value, text):
    send(server, GOOD, input={"input": value})
    assert sent_text(server) == text


def test_a_row_of_a_data_frame_is_an_input(server):
    send(server, GOOD, input=pd.DataFrame({"input": ["a"], "unused": [None]}).iloc[0])
    assert sent_text(server) == "a"


@pytest.mark.parametrize("value", [None, float("nan"), np.float32("nan"), pd.NA, pd.NaT], ids=repr)
def test_a_missing_value_is_refused(server, value):
    with pytest.raises(WorkbenchError, match="its value in the input is missing"):
        send(server, GOOD, input={"input": value})
    assert server.requests == []


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("a{% if note %} {{ note }}{% endif %}", "a"),
        ("{{ note or '-' }}", "-"),
        ("{{ note | tojson }}", "null"),
    ],
)
def test_a_template_may_handle_none_itself(server, template, text):
    send(server, GOOD, recipe=small_recipe(prompt__user=template), input={"note": None})
    assert sent_text(server) == text


@pytest.mark.parametrize(("limit", "outcome"), [(5, "valid"), (30, "failed")])
def test_a_single_check_may_return_a_numpy_boolean(server, limit, outcome):
    result = send(server, GOOD, GOOD, checks=lambda value: np.int64(value["score"]) > limit)
    assert result.outcome == outcome


async def awaited(value):
    return True


@pytest.mark.parametrize(
    ("options", "message"),
    [({"checks": [awaited]}, "async"), ({"rules": [awaited]}, "async"), ({"checks": 3}, "Give a list")],
)
def test_a_check_that_cannot_work_is_refused(server, options, message):
    with pytest.raises(WorkbenchError, match=message):
        send(server, GOOD, **options)
    assert server.requests == []
