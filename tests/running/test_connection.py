"""A key that the caller gives goes only to the endpoint that it was given for."""

import pytest

from tests.support.runs import small_recipe
from workbench import WorkbenchError
from workbench.running.connection import Connection

KEYED = Connection(model="openai/a", api_key="sk-one")


def test_a_variant_at_another_provider_does_not_get_the_key():
    KEYED.check([small_recipe(model__name="openai/b")])
    with pytest.raises(WorkbenchError, match="The key is for openai, but a variant uses a model at groq"):
        KEYED.check([small_recipe(model__name="groq/b")])
    assert "sk-one" not in repr(KEYED)


def test_an_experiment_is_resumed_only_with_its_own_model():
    with pytest.raises(WorkbenchError, match="uses openai/b, but the chosen model is openai/a"):
        KEYED.check_resume([small_recipe(model__name="openai/b")])
