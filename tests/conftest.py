import os
import signal

import pytest

pytest_plugins = ["tests.support.server"]


def pytest_configure():
    """Some tests press Ctrl-C, which a shell's background job and all its children ignore."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """No test sees the developer's history, settings or keys."""
    monkeypatch.setenv("WORKBENCH_HOME", str(tmp_path / "home"))
    for name in [name for name in os.environ if name.endswith("_API_KEY") or name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, where everything is installed, a skip can only hide a fault."""
    report = yield
    if report.skipped and os.environ.get("WORKBENCH_NO_SKIPS"):
        report.outcome = "failed"
    return report
