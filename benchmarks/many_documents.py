"""Peak memory of evaluating 100 and 1,000 documents, and how many a second evaluation extracts again.

    python -m benchmarks.many_documents

Each is a PDF of 200 KB with two pages of text. The server is scripted. Each evaluation has its own process.
"""

import json
import os
import random
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from tests.support.documents import text_pdf
from tests.support.server import Server
from workbench import Recipe, evaluate
from workbench.documents import cache

ANSWER = '{"currency": "EUR"}'


def write_documents(folder: Path, number: int) -> None:
    choose = random.Random(0)
    for name in range(number):
        lines = [
            f"Item {choose.randrange(10**5)} costs {choose.randrange(10**4) / 100} EUR" for _ in range(80)
        ]
        document = text_pdf("\n".join(lines[:40]), "\n".join(lines[40:]))
        padded = document.replace(b"trailer", b"%" + choose.randbytes(100_000).hex().encode() + b"\ntrailer")
        (folder / f"{name}.pdf").write_bytes(padded)
        (folder / f"{name}.json").write_text(ANSWER)


def evaluate_once(folder: str, url: str) -> None:
    extracted, read_pages = [], cache.read_pages

    def counted(*arguments):
        extracted.append(None)
        return read_pages(*arguments)

    with patch.object(cache, "read_pages", counted):
        recipe = Recipe.from_dict({"model": {"name": "scripted"}})
        report = evaluate(recipe, folder, base_url=url, fresh=True, progress=False)
    report.require(fail_under=100)
    str(report)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(json.dumps({"MB": peak, "CPU seconds": round(time.process_time(), 1), "extracted": len(extracted)}))


def main() -> None:
    for number in (100, 1000):
        with TemporaryDirectory() as folder, TemporaryDirectory() as home, Server(ANSWER) as server:
            write_documents(Path(folder), number)
            for which in ("first", "second"):
                print(f"{number:>5} documents, {which} evaluation: ", end="", flush=True)
                command = [sys.executable, "-m", "benchmarks.many_documents", folder, server.url]
                subprocess.run(command, env=os.environ | {"WORKBENCH_HOME": home}, check=True)


if __name__ == "__main__":
    evaluate_once(*sys.argv[1:]) if sys.argv[1:] else main()
