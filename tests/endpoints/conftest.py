from dataclasses import replace
from functools import partial

import pytest

from tests.support import asking
from workbench.endpoints.presets import PRESETS


@pytest.fixture(autouse=True)
def _no_real_waiting(waits):
    pass


@pytest.fixture
def point(server, monkeypatch):
    """Moves a preset to the scripted server, gives it a key, and returns a model's name there."""

    def move(name, url=server.url, **changes):
        preset = PRESETS[name]
        monkeypatch.setitem(PRESETS, name, replace(preset, base_url=url, **changes))
        if preset.key_variable:
            monkeypatch.setenv(preset.key_variable, f"secret-of-{preset.family}")
        return f"{name}/m"

    return move


@pytest.fixture
def ask(server):
    """Asks the scripted server as an endpoint that is known only by its address."""
    return partial(asking.ask, "m", base_url=server.url)


@pytest.fixture(params=["chat", "chat-whole", "responses", "responses-whole"])
def ask_each_way(request, point):
    """Asks through each API, streamed and not."""
    name = "openai-responses" if "responses" in request.param else "openai"
    return partial(asking.ask, point(name, stream="whole" not in request.param, prices=None))
