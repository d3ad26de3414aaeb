import gc
import os
import signal
import socket
import sys
from uuid import uuid4

import pytest

pytest_plugins = ["tests.support.server"]


def pytest_configure():
    """Some tests press Ctrl-C, which a shell's background job and all its children ignore."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """The imported libraries stay for the whole run, so the garbage collector need not search them again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """No test sees the developer's history, settings or keys."""
    # Not under `tmp_path`, which lists every earlier test's folder each time it makes one.
    monkeypatch.setenv("WORKBENCH_HOME", str(tmp_path_factory.getbasetemp() / f"home-{uuid4().hex}"))
    for name in [name for name in os.environ if name.endswith("_API_KEY") or name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def no_certificates(request, tmp_path_factory, monkeypatch):
    """Each new HTTP client would read the system's certificates, though only live tests use HTTPS."""
    if not request.node.get_closest_marker("live"):
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path_factory.getbasetemp() / "no-certificates"))


@pytest.fixture(autouse=True)
def only_this_machine(request, monkeypatch):
    """A test that would reach a provider fails, and nothing is sent."""
    refused, look_up = [], socket.getaddrinfo

    def look_up_if_local(host, *args, **kwargs):
        if host not in (None, "localhost", "127.0.0.1", "::1", "0.0.0.0", socket.gethostname()):
            refused.append(host)
            raise socket.gaierror(socket.EAI_NONAME, "Tests stay on this machine")
        return look_up(host, *args, **kwargs)

    if not request.node.get_closest_marker("live"):
        monkeypatch.setattr(socket, "getaddrinfo", look_up_if_local)
    yield
    assert refused == []


@pytest.fixture(autouse=True)
def no_known_servers(monkeypatch):
    """A test's server may get the port of an earlier one, whose speed decides whether requests stream."""
    monkeypatch.setattr("workbench.endpoints.remote._slow", set())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, where everything is installed, a skip can only hide a fault."""
    report = yield
    if report.skipped and os.environ.get("WORKBENCH_NO_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture(autouse=True)
def _restore_main_module(monkeypatch):
    """Streamlit's test runner makes the app `__main__`, which a later test's worker processes would run."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
