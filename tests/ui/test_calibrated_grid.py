"""What the app says of a recipe that has learned from inputs, or is calibrated. Every reply is scripted."""

import json

import pytest

from tests.calibration.test_calibrate import RECIPE, tickets
from tests.support.playground_page import add_lines, grid, send, start
from tests.ui.test_review_page import finished
from workbench import History
from workbench.evaluation.versions import list_versions
from workbench.history.labels import Labels
from workbench.recipes.near_copies import with_learned

pytestmark = pytest.mark.slow


def with_tickets(tab, server, folder, rows, replies):
    answers = {row["input"]: reply["text"] for row, reply in zip(rows, replies, strict=True)}
    server.default = lambda sent: answers.get(sent["messages"][-1]["content"], '{"team": "login"}')
    (dataset := folder / "tickets.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    tab.workspace.use_dataset(dataset)
    return tab.rerun()


def test_calibrate_says_first_what_it_will_send_and_count(open_tab, server, tmp_path):
    rows, replies = tickets(50)
    rows[-1]["input"] = f"Re: {rows[-2]['input']}"
    tab = start(open_tab(), server, recipe=with_learned(RECIPE, rows[:30]).to_yaml())
    text = with_tickets(tab, server, tmp_path, rows, replies).go("experiments").open("Calibrate").text
    assert "This sends 20 labelled inputs to scripted. It leaves out 30 that" in text
    assert "Only 19 can count towards the bound" in text
    assert "19 inputs cannot show an error under 5%" in text
    text = finished(tab.click("Start")).text
    assert (len(server.requests), text.count("Not counted")) == (20, 1)
    assert "19 labelled inputs" in text


def test_an_input_that_the_recipe_learned_from_shows_its_value(open_tab, server):
    tab = start(open_tab(), server, recipe=with_learned(RECIPE, [{"input": "My code is late"}]).to_yaml())
    server.default = '{"team": "login"}'
    send(add_lines(tab, ["Re: my code is late", "Locked out", "No receipt"]))
    assert ["login" in row[1] for row in grid(tab)[1:]] == [True] * 3
    assert ["not counted" in row[1] for row in grid(tab)[1:]] == [True, False, False]
    assert "of 2 inputs. Not counted: 1 input that the recipe learned from" in tab.text


def test_a_kept_calibration_is_one_version_and_marks_the_grid(open_tab, server, tmp_path):
    tab = start(open_tab(), server, recipe=RECIPE.to_yaml())
    send(add_lines(tab, ["An early input"]))
    with_tickets(tab, server, tmp_path, *tickets(160)).go("experiments").open("Calibrate")
    finished(tab.click("Start")).click("Keep this recipe").go("playground")
    assert "calibrated Accepts" in tab.text

    texts = [
        "parcel courier late",
        *(f"reset password locked {word}" for word in ["ab", "cd", "ef", "gh", "ij", "kl", "mn", "op"]),
    ]
    (new := tmp_path / "new.jsonl").write_text("".join(json.dumps({"input": text}) + "\n" for text in texts))
    tab.workspace.use_dataset(new)
    send(tab.rerun())
    head, *rows = grid(tab)
    doubtful = {run.input["input"] for run in map(History().get, ids_of(tab)) if run.needs_review}
    assert {row[0] for row in rows if "needs review" in row[-1]} == doubtful == {texts[0]}
    assert (head[-1].split()[0], "1 for review" in head[-1]) == ("v2", True)
    assert [row[0] for row in grid(tab.set("Show", "Needs review"))[1:]] == [texts[0]]
    versions = list_versions(History(), "triage", Labels(History()))
    assert [each.changes for each in versions] == ["", "calibrated"]
    assert "promise void" in tab.write("Instructions", "Pick one.").text


def ids_of(tab):
    return History().run_rows(experiment=tab.workspace.sheet.current.experiment)["id"]


def test_a_version_that_ran_none_of_the_inputs_has_no_column(open_tab, server, tmp_path):
    tab = start(open_tab(), server, recipe=RECIPE.to_yaml())
    send(with_tickets(tab, server, tmp_path, *tickets(3)))
    (other := tmp_path / "other").mkdir()
    send(with_tickets(tab.write("Instructions", "Pick one."), server, other, *tickets(3, seed=1)))
    assert "not sent" not in str(grid(tab))
