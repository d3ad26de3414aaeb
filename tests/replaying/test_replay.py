import json
import subprocess
import sys
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import pydantic
import pytest

from tests.support.executors import dask
from workbench import History, Recipe, WorkbenchError, replay, run
from workbench.core.attachments import Attachment
from workbench.core.messages import SavedReply
from workbench.examples import recorded_runs

SCORE = {"type": "object", "properties": {"score": {"type": "integer"}}, "required": ["score"]}
RENAME = {"action": "rename", "path": "$.points", "to": "score", "because": "An older prompt said points."}
ROWS = [
    json.dumps({"text": '{"score": 1}', "schema": SCORE}),
    json.dumps({"text": '```json\n{"score": 1}\n```', "schema": SCORE}),
    json.dumps({"text": '{"points": 1}', "schema": SCORE}),
    json.dumps({"text": '{"score": 1', "finish_reason": "length", "schema": SCORE}),
    json.dumps({"error": {"message": "overloaded"}}),
    "{broken",
    json.dumps({"text": "[]", "schema": {"type": "nonsense"}}),
    json.dumps({"text": "[]", "schema": {"type": "array"}}),
]


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "log.jsonl"
    path.write_text("\n".join(ROWS * 400))
    return path


def counts(result):
    return result.valid, result.repaired, result.rejected


def test_rows_are_judged_by_their_own_schema_and_bad_rows_stay_out(log):
    result = replay(log)
    assert (result.total, *counts(result), result.accepted_percent) == (2000, 800, 400, 800, 60)
    assert result.causes == {"missing": 400, "cut_off": 400}
    assert result.fixed_by == {"fence": 400}
    assert (result.provider_errors, result.unreadable) == (400, 800)
    assert [row.line for row in result.bad_rows[:4]] == [5, 6, 7, 13]
    assert len(json.loads(json.dumps(result.to_dict()))["bad_rows"]) == 1000


def test_a_given_schema_or_recipe_overrules_the_rows(log):
    assert counts(replay(log, schema=SCORE)) == (400, 400, 1600)
    recipe = Recipe.from_dict({"format": 1, "schema": SCORE, "rules": [RENAME]})
    assert replay(log, recipe=recipe).fixed_by == {"fence": 400, "rules": 400}


def test_strings_and_pydantic_classes():
    class Score(pydantic.BaseModel):
        score: int

    assert counts(replay(['{"score": 1}', "{score: 1}", SavedReply("no")], schema=Score)) == (1, 1, 1)


def test_runs_replay_to_their_own_verdicts(tmp_path):
    runs = recorded_runs("triage")
    history = History(tmp_path / "history.sqlite")
    history.add(*runs)
    verdicts = [run.attempts[0].trace.outcome for run in runs]
    assert counts(replay(history)) == tuple(map(verdicts.count, ("valid", "repaired", "rejected")))
    assert replay(history) == replay(runs)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        pytest.param(["{}"], {"schema": {"type": "nonsense"}}, id="bad-schema"),
        pytest.param([{"score": 1}], {}, id="not-strings"),
        pytest.param(None, {}, id="no-source"),
    ],
)
def test_misuse_is_a_clear_error(source, options):
    with pytest.raises(WorkbenchError):
        replay(source, **options)


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda: ThreadPoolExecutor(4), id="threads"),
        pytest.param(
            lambda: ProcessPoolExecutor(2, get_context("spawn")), id="processes", marks=pytest.mark.slow
        ),
        pytest.param(dask, id="dask", marks=pytest.mark.slow),
    ],
)
def test_every_executor_gives_the_serial_result(log, make):
    recipe = Recipe.from_dict({"format": 1, "rules": [RENAME]})
    with make() as executor:
        assert replay(log, executor=executor) == replay(log)
        assert replay(log, recipe=recipe, executor=executor) == replay(log, recipe=recipe)


def test_reading_never_runs_far_ahead_of_the_results():
    class Inline(Executor):
        def submit(self, work, *arguments):
            future = Future()
            future.set_result(work(*arguments))
            return future

    read, ahead = 0, []

    def replies():
        nonlocal read
        for read in range(1, 50_001):  # noqa: B007
            yield "1"

    replay(replies(), executor=Inline(), progress=lambda done, _: ahead.append(read - done))
    assert 0 < max(ahead) <= 32_000


def test_progress_ends_at_the_whole_file(log):
    seen = []
    replay(log, progress=lambda *state: seen.append(state))
    assert len(seen) > 1
    assert seen == sorted(seen)
    assert seen[-1] == (2000, 1.0)


@pytest.mark.slow
def test_replay_loads_no_heavy_library(log):
    code = "import sys, workbench; workbench.replay(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code, log], capture_output=True, text=True, check=True)
    assert not {"pandas", "pyarrow", "plotly", "openai", "openpyxl"} & set(loaded.stdout.split())


def test_a_stored_reply_is_checked_against_the_text_of_its_document(server):
    recipe = Recipe.from_dict({"schema": SCORE, "checks": [{"path": "$.score", "grounded": True}]})
    history, document = History(), Attachment.from_bytes(b"The score was 4,711.", "match.txt")
    server.default = '{"score": 4711}'
    assert run(recipe, document, model="m", base_url=server.url, history=history).outcome == "valid"
    replayed = replay(history, recipe=recipe)
    assert (replayed.valid, replayed.rejected) == (1, 0)
