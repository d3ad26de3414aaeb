"""`workbench proxy` as a process, with a client that is not written in Python."""

import json
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.cli import COMMAND
from tests.support.proxy import ask, endpoint, request_body
from tests.support.runs import GOOD
from tests.support.server import Fail, Say, Stream, chunk
from workbench import History

pytestmark = pytest.mark.slow

FENCED = f"```json\n{GOOD}\n```"


@contextmanager
def proxy_process(server, *arguments, cwd=None):
    command = [*COMMAND, "proxy", "--upstream", server.url, "--port", "0", *arguments]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, cwd=cwd
    ) as child:
        try:
            yield child, child.stdout.readline().strip()
        finally:
            child.kill()


def stop(child, how=signal.SIGINT):
    child.send_signal(how)
    log = child.communicate(timeout=30)[1]
    assert "Traceback" not in log
    return log


def outcomes():
    return [row.outcome for row in reversed(History().search())]


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
@pytest.mark.parametrize(("arguments", "text"), [([], FENCED), (["--repair"], GOOD)], ids=["relay", "repair"])
def test_a_node_client_works_through_it(server, arguments, text):
    cut, endless = Stream([chunk(content="{")], cut=True), Say("word " * 200, pause=0.2)
    server.say(FENCED, FENCED, Fail(429, "Slow down."), cut, endless)
    with proxy_process(server, *arguments) as (child, url):
        node = ["node", Path(__file__).with_name("client.mjs"), url, json.dumps(request_body("chat"))]
        seen = json.loads(subprocess.run(node, capture_output=True, check=True, timeout=60).stdout)
        log = stop(child)
    assert seen == [[200, text], text, [429, "Slow down."], "TypeError", "disconnected"]
    assert outcomes() == ["repaired", "repaired", "error", "error", "cancelled"]
    assert ("repaired   grade  scripted" in log, "sk-from-node" in log) == (True, False)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=["interrupted", "terminated"])
def test_stopping_it_stores_every_call_even_an_open_stream(server, how):
    server.say(Say("word " * 200, pause=1), GOOD)
    with (
        proxy_process(server) as (child, url),
        endpoint("chat", url).create(**request_body("chat"), stream=True),
    ):
        ask("chat", url)
        stop(child, how)
    assert outcomes() == ["cancelled", "valid"]


def test_the_schema_option_takes_a_class(server, tmp_path):
    source = "from pydantic import BaseModel, Field\nclass Grade(BaseModel):\n    score: int = Field(le=5)\n"
    (tmp_path / "grades.py").write_text(source)
    server.say(GOOD)
    with proxy_process(server, "--schema", "grades:Grade", cwd=tmp_path) as (child, url):
        ask("chat", url, form=None)
        stop(child)
    assert outcomes() == ["failed"]
