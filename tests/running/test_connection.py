"""A key that the caller gives goes only to the endpoint that it was given for."""

import pytest

from tests.support.runs import GOOD, small_recipe
from tests.support.server import Server
from workbench import WorkbenchError, run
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


def test_a_recipe_made_at_a_base_url_goes_to_an_endpoint_only_if_one_is_named(server, tmp_path, monkeypatch):
    server.default, name, path = GOOD, "openai/gpt-oss-20b", tmp_path / "private.yaml"
    run(small_recipe(), "I go.", model=name, base_url=server.url).recipe.save(path)
    with Server(GOOD) as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
        monkeypatch.setenv("OPENAI_API_KEY", "made-up")
        with pytest.raises(WorkbenchError, match="at a base URL, so nothing was sent"):
            run(path, "I go.")
        assert (run(path, "I go.", base_url=server.url).outcome, provider.requests) == ("valid", [])
        run(path, "I go.", model=name)
        assert [request["model"] for request in provider.requests] == ["gpt-oss-20b"]


def test_the_grader_stays_at_the_base_url_when_it_is_the_same_model():
    connection = Connection(model="openai/gpt-oss-20b", base_url="http://127.0.0.1/v1")  # Never contacted.
    assert connection.for_second_model(small_recipe(), connection.model) == connection
