"""What a user does on the Experiments page, for the tests that use `AppTest`."""

import pytest

from tests.support.playground_page import SCORE
from workbench import Recipe
from workbench.running.jobs import find_job

SEVEN = '{"score": 7}'


@pytest.fixture
def design(open_tab, server):
    """The form, on the `score` recipe and the test's server. Variant B starts without the schema section."""

    def design(inputs, repeats=1, recipe=SCORE):
        server.default = SEVEN
        tab = open_tab("experiments")
        tab.workspace.open_recipe(Recipe.from_yaml(recipe))
        tab.open("New experiment").set("Provider", "Base URL").set("Base URL", server.url)
        tab.set("Model", "scripted").set("Inputs", "Typed").set("Repeats", repeats)
        return tab.write("Typed inputs", "\n".join(inputs))

    return design


def finish(tab, button="Start"):
    tab.click(button)
    assert find_job(tab.workspace.experiments.experiment_id).wait(30)
    return tab.rerun()
