"""What a user does on the Experiments page, for the tests that use `AppTest`."""

import pytest

from tests.support.playground_page import SCORE, add_lines, start
from workbench.running.jobs import ExperimentJob
from workbench.ui.workspace.sheet import Column

SEVEN = '{"score": 7}'


@pytest.fixture
def design(open_tab, server):
    """The Playground, on the `score` recipe and the test's server, and a second column with no schema."""

    def design(inputs, repeats=1, recipe=SCORE):
        tab = add_lines(start(open_tab(), server, recipe=recipe, runs=repeats), inputs)
        tab.workspace.sheet.columns.append(Column(changes={"prompt.off": ["schema"]}))
        return tab.rerun()

    return design


def finish(tab, button="Send"):
    """Send or resume, and show the results on Experiments."""
    tab.click(button)
    assert ExperimentJob.find(tab.workspace.experiments.experiment_id).wait(30)
    return tab.go("experiments")
