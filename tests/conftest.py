import os

import pytest

pytest_plugins = ["tests.support.server"]


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """No test sees the developer's history, settings or keys."""
    monkeypatch.setenv("WORKBENCH_HOME", str(tmp_path / "home"))
    for name in [name for name in os.environ if name.endswith("_API_KEY") or name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)
