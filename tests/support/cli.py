"""The `workbench` command.

`workbench(...)` calls it in this process. Starting Python costs far more than most commands do, so use
`workbench_process(...)` or `COMMAND` only to test signals, pipes and start-up, and mark that test `slow`.
"""

import io
import json
import subprocess
import sys
from dataclasses import dataclass
from unittest.mock import patch

from workbench.cli import main

COMMAND = [sys.executable, "-m", "workbench.cli"]


@dataclass(frozen=True)
class Ended:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


class _Pipe(io.BytesIO):
    """Like a real pipe, it can be read only once, from start to end."""

    def seekable(self):
        return False

    def seek(self, *_):
        raise io.UnsupportedOperation("A pipe cannot seek.")

    tell = seek


def workbench(*arguments, stdin=b""):
    """An exception that the command lets escape, which a user would see as a traceback, fails the test."""
    source = io.TextIOWrapper(io.BufferedReader(_Pipe(_as_bytes(stdin))), encoding="utf-8")
    out = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", errors="backslashreplace", write_through=True)
    status = 0
    with patch.multiple(sys, argv=["workbench", *map(str, arguments)], stdin=source, stdout=out, stderr=err):
        try:
            main()
        except SystemExit as stop:
            status = stop.code or 0
    return _ended(status, out.buffer.getvalue(), err.buffer.getvalue())


def workbench_process(*arguments, stdin=b""):
    command = [*COMMAND, *map(str, arguments)]
    ended = subprocess.run(command, input=_as_bytes(stdin), capture_output=True, timeout=120)
    return _ended(ended.returncode, ended.stdout, ended.stderr)


def _as_bytes(stdin):
    return stdin.encode() if isinstance(stdin, str) else stdin


def _ended(status, out, err):
    assert b"Traceback" not in err, err.decode()
    return Ended(status, out.decode(), err.decode())
