"""A key that the caller gives goes only to the endpoint that it was given for."""

import pytest

from tests.support.runs import small_recipe
from workbench import WorkbenchError
from workbench.running.connection import Connection

KEYED = Connection(model="openai/a", api_key="sk-one")


@pytest.mark.parametrize(
    ("model", "base_url", "key"),
    [
        pytest.param("openai/b", None, "sk-one", id="same-endpoint"),
        pytest.param("groq/a", None, None, id="another-endpoint"),
        pytest.param("openai/a", "http://localhost:1/v1", None, id="a-base-url"),
        pytest.param(None, None, None, id="the-recipes-own-model"),
    ],
)
def test_the_key_is_dropped_when_the_address_changes(model, base_url, key):
    assert KEYED.moved_to(model, base_url).api_key == key


def test_a_variant_at_another_provider_does_not_get_the_key():
    KEYED.check([small_recipe(model__name="openai/b")])
    with pytest.raises(WorkbenchError, match="The key is for openai, but a variant uses a model at groq"):
        KEYED.check([small_recipe(model__name="groq/b")])
    assert "sk-one" not in repr(KEYED)


def test_an_experiment_is_resumed_only_with_its_own_model():
    with pytest.raises(WorkbenchError, match="uses openai/b, but the chosen model is openai/a"):
        KEYED.check_resume([small_recipe(model__name="openai/b")])
