"""The app as started with `--schema MODULE:CLASS`."""

import pytest

from tests.support.classes import Ticket
from workbench import Recipe
from workbench.pipeline.validation import validators


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(validators, "_registered", [])
    validators.register_class("models:Ticket", Ticket)


def test_a_pasted_reply_is_validated_by_the_class(open_tab):
    tab = open_tab("inspect")
    assert "The class models:Ticket validates replies" in tab.text
    tab.write("Reply", '{"code": "zz"}')
    assert "Rejected: $.code: Queue zz is closed." in tab.text
    tab.write("Reply", '{"tags": "a,b", "stars": 2, "code": "AB"}')
    assert "Ticket accepted the value, and made 1 change." in tab.text


def test_a_recipe_with_another_schema_is_named_and_can_take_the_classes(open_tab):
    tab = open_tab()
    tab.workspace.open_recipe(Recipe.load("grading"))
    assert "does not validate the recipe grading" in tab.rerun().text
    tab.click("Use the class's schema")
    assert "The class models:Ticket validates replies" in tab.text
    recipe = Recipe.from_yaml(tab.workspace.recipe.edit({"checks": [], "rules": []}).to_yaml())
    assert "closed" in recipe.pipeline().repair('{"code": "zz"}').summary
    tab.workspace.undo()
    assert tab.workspace.recipe == Recipe.load("grading")
