"""Images and PDFs as inputs: how they are named, sent and stored."""

import base64
import pickle
import sqlite3
from contextlib import closing

import pytest

from tests.support.attachments import PDF, PNG, png
from tests.support.cli import workbench
from workbench import History, Recipe, doubts, run
from workbench.errors import InputError, RecipeError
from workbench.files.labels import write_label
from workbench.history.labels import Labels
from workbench.running.connection import Connection
from workbench.running.jobs import start_job
from workbench.running.run_view import request_view

RECIPE = Recipe.from_dict({"model": {"name": "m"}, "prompt": {"attachments": ["photo"]}})
ONLY_PHOTO = RECIPE.edit({"prompt.user": "What is this?"})
PNG_URL = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"


def images_sent(server):
    return [
        base64.b64decode(part["image_url"]["url"].partition(",")[2])
        for sent in server.requests
        for part in sent["messages"][0]["content"]
        if part["type"] == "image_url"
    ]


def stored(history):
    with closing(sqlite3.connect(history.path)) as connection:
        return [data for (data,) in connection.execute("SELECT data FROM attachments")]


@pytest.fixture
def dataset(tmp_path):
    (tmp_path / "data" / "scans").mkdir(parents=True)
    (tmp_path / "data" / "scans" / "a.png").write_bytes(PNG)
    (tmp_path / "data" / "b.png").write_bytes(png("blue"))
    RECIPE.save(tmp_path / "r.yaml")
    return tmp_path / "data" / "inputs.csv"


def run_dataset(server, dataset, *cells):
    dataset.write_text("input,photo\n" + "".join(f"Row {n},{cell}\n" for n, cell in enumerate(cells)))
    options = ("--inputs", str(dataset), "--base-url", server.url, "--concurrency", "1")
    return workbench("run", str(dataset.parents[1] / "r.yaml"), *options)


def test_a_file_may_be_a_path_bytes_or_a_data_url(server, tmp_path):
    (path := tmp_path / "a.png").write_bytes(PNG)
    for given in (path, PNG, PNG_URL, {"photo": [path]}, {"photo": {"bytes": PNG, "path": "a.png"}}):
        run(ONLY_PHOTO, given, base_url=server.url)
    assert images_sent(server) == [PNG] * 5


def test_a_pdf_goes_as_a_file_before_the_text(server, tmp_path):
    (path := tmp_path / "bill.pdf").write_bytes(PDF)
    run(RECIPE, {"input": "Total?", "photo": path}, base_url=server.url)
    data = f"data:application/pdf;base64,{base64.b64encode(PDF).decode()}"
    assert server.requests[0]["messages"][0]["content"] == [
        {"type": "file", "file": {"filename": "bill.pdf", "file_data": data}},
        {"type": "text", "text": "Total?"},
    ]


def test_plain_text_never_opens_a_file(server, tmp_path):
    (path := tmp_path / "private.png").write_bytes(PNG)
    recipe = ONLY_PHOTO.edit({"inputs": [{"photo": str(path)}]})
    with pytest.raises(InputError, match=r"not attached.*pathlib\.Path"):
        run(recipe, recipe.inputs[0], base_url=server.url)
    assert server.requests == []


@pytest.mark.parametrize(
    "change",
    [
        {"inputs": [{"photo": ["http://example.test/a.png"]}]},
        {
            "prompt.turns": [
                {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "file:a"}}]}
            ]
        },
        {"model.extra_body": {"api_base": "example.test"}},
        {"model.extra_body": {"mcp_servers": [{"authorization_token": "abc"}]}},
        {"model.extra_body": {"callback": "https://example.test/hook"}},
        {"model.extra_body": {"extra_headers": {"X-Team": "a"}}},
    ],
)
def test_a_recipe_cannot_hold_an_address_or_a_key(change):
    with pytest.raises(RecipeError, match="ddress"):
        RECIPE.edit(change)


def test_a_dataset_names_files_beside_it_and_each_is_stored_once(server, dataset):
    assert run_dataset(server, dataset, "scans/a.png", "b.png", "scans\\a.png").status == 0
    assert images_sent(server) == [PNG, png("blue"), PNG]
    assert stored(History()) == [PNG, png("blue")]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("gone.png", "No such file"),
        ("../r.yaml", "outside the dataset's folder"),
    ],
)
def test_a_bad_file_in_a_dataset_is_named_before_anything_is_sent(server, dataset, cell, message):
    result = run_dataset(server, dataset, "b.png", cell)
    assert (result.status, server.requests) == (2, [])
    assert "Input 2" in result.err
    assert message in " ".join(result.err.split())


def test_a_stored_run_is_shown_and_sent_again_after_its_file_has_gone(server, tmp_path):
    (path := tmp_path / "a.png").write_bytes(PNG)
    history = History()
    first = run(ONLY_PHOTO, path, base_url=server.url, history=history)
    path.unlink()
    kept = history.get(first.id)
    assert "<img" in request_view(kept.attempts[0].request.messages)
    run(kept.recipe, pickle.loads(pickle.dumps(kept.input)), base_url=server.url, history=history)
    assert (images_sent(server), stored(history)) == ([PNG, PNG], [PNG])


def test_an_experiment_resumes_from_the_stored_files(server, dataset):
    history = History()
    run_dataset(server, dataset, "b.png", "scans/a.png")
    (dataset.parent / "scans" / "a.png").unlink()
    history.delete(history.search()[0].id)
    experiment = history.experiment(history.experiments()[0].id)
    assert start_job(experiment, history=history, connection=Connection(base_url=server.url)).wait(30)
    assert images_sent(server) == [png("blue"), PNG, PNG]


def test_a_file_is_erased_with_the_last_run_that_used_it(server):
    history = History()
    ids = [run(ONLY_PHOTO, file, base_url=server.url, history=history).id for file in (PNG, PNG, PDF)]
    history.delete(ids[0])
    assert stored(history) == [PNG, PDF]
    history.delete(ids[1])
    assert stored(history) == [PDF]


def test_a_datasets_labels_find_the_runs_of_their_files(server, dataset):
    server.default = '{"colour": "red"}'
    run_dataset(server, dataset, "b.png", "scans/a.png")
    labels = Labels(history := History())
    result = history.get(history.search()[0].id)
    write_label(dataset, labels.key_of(result).cells_to_label(result.input)[0], {"colour": "red"})
    assert len(dataset.read_text().splitlines()) == 3
    assert Labels(history).score(result).right


def test_a_value_that_may_come_from_a_file_is_not_doubted_for_being_absent_from_the_text(server):
    result = run(RECIPE, {"input": "Which shop?", "photo": PNG}, base_url=server.url)
    value = {"shop": "Lima Books"}
    assert doubts(value, source=result.input) == doubts(value) != doubts(value, source="Which shop?")
