"""Calibrate and the review queue. Every reply here is scripted."""

import json
import threading

import pytest

from tests.calibration.test_calibrate import RECIPE, log, tickets
from tests.support.documents import text_pdf
from tests.support.playground_page import start
from tests.support.server import Fail
from tests.ui.test_labelling import do
from workbench import History, calibrate, run
from workbench.calibration.job import CalibrationJob
from workbench.calibration.queue import label_from_queue, queue_labels, with_documents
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
    assert "0 of 1 accepted answer checked" in tab.text
    assert "parcel courier late" in str(tab.click("Go on to older runs").component("Right answer"))
