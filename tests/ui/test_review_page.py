"""Calibrate and the review queue. Every reply here is scripted."""

import json
import threading

import pytest

from tests.calibration.test_calibrate import RECIPE, log, tickets
from tests.support.documents import text_pdf
from tests.support.playground_page import grid, send, start
from tests.support.server import Fail
from tests.ui.test_labelling import do
from workbench import History, Report, calibrate, run
from workbench.calibration.job import CalibrationJob
from workbench.calibration.queue import label_from_queue, queue_labels, with_documents
from workbench.paths import home
from workbench.running import jobs

pytestmark = pytest.mark.slow


def finished(tab):
    assert CalibrationJob.find(tab.workspace.labels.calibrate.job_id).wait(60)
    return tab.rerun()


def restarted(tab):
    jobs._jobs.clear()
    return tab.reload()


def test_a_stopped_calibration_outlasts_restarts_and_is_kept_until_an_edit_voids_it(
    open_tab, server, tmp_path
):
    rows, replies = tickets(160)
    answers = {row["input"]: reply["text"] for row, reply in zip(rows, replies, strict=True)}
    (dataset := tmp_path / "tickets.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    tab = start(open_tab(), server, recipe=RECIPE.to_yaml())
    tab.workspace.use_dataset(dataset)
    may_answer = threading.Event()
    server.default = lambda request: may_answer.wait(30) and answers[request["messages"][-1]["content"]]

    tab.go("experiments").open("Calibrate").click("Start").click("Stop")
    may_answer.set()
    assert "The calibration ended early. It was stopped." in finished(tab).text
    assert tab.widgets("Resume")
    assert len(server.requests) < 160
    before = finished(restarted(tab).click("Resume")).text
    assert "at most 5% of those are wrong" in before
    assert restarted(tab).text == before
    assert "at most 9% of those are wrong" in tab.set("Most error allowed", 9.0).text
    assert len(server.requests) == 160

    tab.workspace.change_recipe(tab.workspace.recipe.edit({"prompt.instructions": "Later."}), "edit")
    assert "The recipe has been edited since." in tab.rerun().text
    tab.workspace.undo()
    assert "edited since" not in tab.rerun().text
    assert "This is the working recipe now." in tab.click("Keep this recipe").text
    assert "void" not in tab.go("playground").text
    tab.workspace.change_recipe(tab.workspace.recipe.edit({"prompt.instructions": "Pick one."}), "edit")
    assert "The promise is void: the prompt changed" in tab.rerun().text
    assert "void" not in tab.click("Remove the calibration").text


def test_a_chain_is_resumed_even_after_a_resume_that_failed(open_tab, server, tmp_path):
    rows, replies = tickets(30)
    answers = {row["input"]: reply["text"] for row, reply in zip(rows, replies, strict=True)}
    (dataset := tmp_path / "tickets.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    tab = start(open_tab(), server, recipe=RECIPE.to_yaml())
    tab.workspace.use_dataset(dataset)
    refused = {"big"}
    server.default = lambda sent: (
        Fail(401) if sent["model"] in refused else answers[sent["messages"][-1]["content"]]
    )

    tab.go("experiments").open("Calibrate").set("Second model", "big").click("Start")
    assert "ended early" in finished(tab).text
    assert "--resume" not in finished(restarted(tab).click("Resume")).text
    refused.clear()
    assert "Calibration of triage" in finished(tab.click("Resume")).text
    assert len([sent for sent in server.requests if sent["model"] == "scripted"]) == 30


def test_a_document_with_a_rejected_reply_is_corrected_in_the_queue(open_tab, server, tmp_path):
    rows, replies = tickets(300)
    recipe = calibrate(RECIPE, rows, replies=log(tmp_path, replies), progress=False).recipe
    (path := tmp_path / "ticket.pdf").write_bytes(text_pdf("parcel late courier"))
    server.default = '{"team": "the post room"}'
    run(recipe, path, base_url=server.url, history=History())
    path.unlink()

    tab = open_tab("review")
    assert 'value="the post room"' in tab.component("Right answer")[1]["html"]
    assert "Not saved. team" in do(tab, "accept").component("Right answer")[1]["error"]
    assert "No answer is waiting" in do(tab, "correct", texts={'["team"]': "delivery"}).text
    [row] = with_documents(queue_labels(recipe), History())
    assert (row["input"].text, row["expected"]) == ("parcel late courier", {"team": "delivery"})
    assert tab.click("Undo the last label").component("Right answer")


def test_older_runs_are_offered_and_their_spot_checks_still_count(open_tab, server, tmp_path, monkeypatch):
    monkeypatch.setattr("workbench.ui.pages.review._PAGE", 2)
    rows, replies = tickets(300)
    recipe = calibrate(RECIPE, rows, replies=log(tmp_path, replies), progress=False).recipe
    server.default = '{"team": "login"}'
    texts = ["parcel courier late", "reset password locked", "password reset code", "account locked code"]
    runs = [run(recipe, text, base_url=server.url, history=History()) for text in texts]
    label_from_queue(runs[1], {"team": "login"})

    tab = open_tab("review")
    assert "Others may be, among the older runs." in tab.text
    assert "0 of 1 checked answer was wrong (0.0%)" in tab.text
    assert "parcel courier late" in str(tab.click("Go on to older runs").component("Right answer"))


@pytest.fixture
def reviewed(open_tab, server, tmp_path):
    """Three inputs that were all answered with login. In Review, the first is corrected to delivery."""
    rows, replies = tickets(300)
    texts = ["parcel courier late", "reset password locked", "account locked code"]
    (table := tmp_path / "new.jsonl").write_text("".join(json.dumps({"input": t}) + "\n" for t in texts))
    tab = start(open_tab(), server, recipe=RECIPE.to_yaml())
    policy = calibrate(tab.workspace.recipe_as_sent, rows, replies=log(tmp_path, replies), progress=False)
    tab.workspace.change_recipe(policy.recipe, "calibrate")
    tab.workspace.use_dataset(table)
    server.default = '{"team": "login"}'
    send(tab.rerun())
    assert texts[0] in tab.go("review").component("Right answer")[1]["html"]
    return do(tab, "correct", texts={'["team"]': "delivery"})


def label_in_history(tab, text, action, **more):
    [row] = History().search(text=text)
    tab.workspace.history.run_id = row.id
    return do(tab.go("history"), action, **more)


def test_a_label_from_review_shows_on_every_page_and_gives_no_accuracy(reviewed):
    tab = reviewed.go("playground")
    note = "1 input labelled in Review, 1 wrong. Review picks doubtful answers, so these count in no score"
    assert "3 inputs 1 labelled" in tab.text
    assert note in tab.text
    assert "% right" not in tab.text
    assert grid(tab)[1][-1] == '✗ team: "login", expected "delivery"'
    assert "3 of 3 inputs shown, 1 labelled" in tab.go("experiments").text
    assert note in tab.text
    assert "wrong 1" in tab.go("failures").text
    assert "Labels from Review count here" in tab.text

    label_in_history(tab, "reset password", "accept")
    [variant] = Report.from_history().variants
    assert (variant.right, len(variant.by_input)) == (1, 1)
    label_in_history(tab, "account locked", "accept")
    assert Report.from_history().variants[0].right == pytest.approx(2 / 3)
    assert "these count, as every input has a label" in tab.go("playground").text


def test_a_label_from_review_is_corrected_in_its_own_file_from_any_page(reviewed, tmp_path):
    def queued():
        return [row.get("expected") for row in queue_labels(reviewed.workspace.recipe)]

    table = (tmp_path / "new.jsonl").read_text()
    send(reviewed.go("playground").click("Send"))  # The run that is corrected is now another one.
    newest = History().search(text="parcel courier")[0]
    reviewed.workspace.history.run_id = newest.id
    editor = reviewed.go("history").component("Right answer")[1]
    assert 'value="delivery"' in editor["html"]
    assert editor["file"].endswith("triage.queue.jsonl")
    do(reviewed, "correct", texts={'["team"]': "billing"})
    assert queued() == [{"team": "billing"}]
    do(reviewed, "undo")
    assert queued() == [{"team": "delivery"}]
    do(do(reviewed, "remove"), "accept")
    assert queued() == [{"team": "login"}]
    assert (tmp_path / "new.jsonl").read_text() == table
    assert not (home() / "datasets" / "triage.jsonl").exists()


def test_review_shows_a_label_from_another_page_and_keeps_the_two_alike(reviewed, tmp_path):
    for text in ("reset password", "account locked"):
        label_in_history(reviewed, text, "correct", texts={'["team"]': "billing"})
    reviewed.workspace.labels.queue.part = "sample"
    assert 'value="billing"' in reviewed.go("review").component("Right answer")[1]["html"]
    do(do(reviewed, "accept"), "correct", texts={'["team"]': "login"})
    assert "1 of 2 checked answers was wrong (50.0%)" in reviewed.text
    rows = map(json.loads, (tmp_path / "new.jsonl").read_text().splitlines())
    assert sorted(row["expected"]["team"] for row in rows if "expected" in row) == ["billing", "login"]
