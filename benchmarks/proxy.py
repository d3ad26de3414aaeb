"""What `workbench proxy` adds to a call. Targets: 5 ms at the median, and 200 open streams, all recorded.

    python -m benchmarks.proxy

A scripted server, the proxy and the client each have a process. Calls with and without the proxy alternate
with no pause between them, so the proxy is recording earlier calls while it relays the next.
"""

import asyncio
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx2

from tests.support.cli import COMMAND
from tests.support.server import Say, Server
from workbench import History, Recipe
from workbench.core.values import dump
from workbench.recipes.prompt import build_prompt

CALLS, WARM_UP, STREAMS, TARGET_MS = 300, 30, 200, 5.0
RECIPE = Recipe.load("grading")
REPLY = dump(RECIPE.prompt.examples[0].output)
BODY = {
    "model": "fast",
    "messages": build_prompt(RECIPE, RECIPE.inputs[0]).messages,
    "response_format": {"type": "json_schema", "json_schema": {"name": "g", "schema": RECIPE.json_schema}},
}


def serve(parent) -> None:
    with Server(lambda request: Say(REPLY, pause=0.2 if request["model"] == "slow" else 0)) as server:
        parent.send(server.url)
        parent.recv()
        parent.send(server.most_in_flight)


def milliseconds(client: httpx2.Client, url: str, stream: bool) -> float:
    """To the end of a whole response, or to the first chunk of a stream."""
    started = time.perf_counter()
    with client.stream("POST", f"{url}/chat/completions", json=BODY | {"stream": stream}) as response:
        arrivals = [time.perf_counter() for _ in response.raise_for_status().iter_bytes()]
    return (arrivals[0 if stream else -1] - started) * 1000


def added_time(direct: str, proxy: str, *, stream: bool) -> float:
    with httpx2.Client() as client:
        pairs = [
            [milliseconds(client, url, stream) for url in (direct, proxy)] for _ in range(WARM_UP + CALLS)
        ]
    without, through = zip(*pairs[WARM_UP:], strict=True)
    added = statistics.median(through) - statistics.median(without)
    print(
        f"{'First chunk' if stream else 'Whole call'}: median {statistics.median(without):.1f} ms direct, "
        f"{added:.1f} ms more through the proxy (target {TARGET_MS:g}); "
        f"mean {statistics.fmean(through) - statistics.fmean(without):.1f} ms more"
    )
    return added


async def complete_streams(url: str) -> int:
    async with httpx2.AsyncClient(limits=httpx2.Limits(max_connections=None), timeout=120) as client:
        body = BODY | {"model": "slow", "stream": True}
        calls = [client.post(f"{url}/chat/completions", json=body) for _ in range(STREAMS)]
        return sum(response.text.endswith("[DONE]\n\n") for response in await asyncio.gather(*calls))


def main() -> None:
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    direct = ours.recv()
    with tempfile.TemporaryDirectory() as home:
        with subprocess.Popen(
            [*COMMAND, "proxy", "--upstream", direct, "--port", "0"],
            env=os.environ | {"WORKBENCH_HOME": home},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as child:
            try:
                proxy = child.stdout.readline().strip()
                added = [added_time(direct, proxy, stream=stream) for stream in (False, True)]
                complete = asyncio.run(complete_streams(proxy))
            finally:
                child.terminate()
        recorded = History(Path(home) / "history.sqlite").count(outcome="valid")
    ours.send("done")
    most_open, sent = ours.recv(), 2 * (WARM_UP + CALLS) + STREAMS
    print(f"Streams: {most_open} open at once, {complete} of {STREAMS} complete")
    print(f"Recorded as valid: {recorded} of {sent} calls")
    sys.exit(max(added) > TARGET_MS or min(most_open, complete) < STREAMS or recorded != sent)


if __name__ == "__main__":
    main()
