"""What `workbench serve` adds to a request, and 200 requests at once, against a scripted server.

    python -m benchmarks.serve

One client asks the model's server and `serve` in turn. Each of `serve`'s answers is the whole job: the
prompt, the request, the checks, and a write to the history.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import httpx2
import psutil

from tests.support.server import Server
from workbench import History, Recipe

REQUESTS, AT_ONCE = 300, 200
SCHEMA = {"type": "object", "properties": {"echo": {"type": "string"}}, "required": ["echo"]}


def echo(request: dict[str, Any]) -> str:
    return json.dumps({"echo": request["messages"][-1]["content"]})


async def measure(url: str, model: Server, process: psutil.Process) -> bool:
    async with httpx2.AsyncClient(timeout=120, limits=httpx2.Limits(max_connections=None)) as client:

        async def seconds(address: str, body: Any) -> float:
            began = time.perf_counter()
            (await client.post(address, json=body)).raise_for_status()
            return time.perf_counter() - began

        await seconds(url, "text")
        direct, before = (f"{model.url}/chat/completions", model.requests[0]), sum(process.cpu_times()[:2])
        added = [await seconds(url, "text") - await seconds(*direct) for _ in range(REQUESTS)]
        cpu = (sum(process.cpu_times()[:2]) - before) / REQUESTS
        print(f"Added to the median request: {statistics.median(added) * 1000:.1f} ms")
        print(f"CPU time of a request: {cpu * 1000:.1f} ms")

        everyone = threading.Barrier(AT_ONCE, timeout=100)

        def echo_once_all_wait(request: dict[str, Any]) -> str:
            everyone.wait()
            return echo(request)

        model.default = echo_once_all_wait
        texts = [f"row {number}" for number in range(AT_ONCE)]
        responses = await asyncio.gather(*(client.post(url, json=text) for text in texts))
    right = sum(
        each.json().get("value") == {"echo": text} for each, text in zip(responses, texts, strict=True)
    )
    print(f"{model.most_in_flight} requests at once: {right} got their own answer")
    return right == AT_ONCE


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Server(default=echo) as model:
        path = Path(folder) / "echo.yaml"
        Recipe.from_dict({"name": "echo", "model": {"name": "scripted"}, "schema": SCHEMA}).save(path)
        command = [
            sys.executable,
            "-m",
            "workbench.cli",
            "serve",
            path,
            "--base-url",
            model.url,
            "--port",
            "0",
        ]
        settings = os.environ | {"WORKBENCH_HOME": folder}
        with subprocess.Popen(
            command, env=settings, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as server:
            try:
                url = f"{server.stdout.readline().decode().strip()}/echo"
                all_right = asyncio.run(measure(url, model, psutil.Process(server.pid)))
            finally:
                server.terminate()
        stored, asked = History(Path(folder) / "history.sqlite").count(), 1 + REQUESTS + AT_ONCE
    print(f"Stored: {stored} of {asked} runs")
    sys.exit(not all_right or stored != asked)


if __name__ == "__main__":
    main()
