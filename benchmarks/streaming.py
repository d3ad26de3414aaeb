"""The processor time for the partial values of a 20 KB list that arrives in 4-character chunks.

    pip install instructor && python -m benchmarks.streaming

Each library reads the same tool call from a scripted server, and is asked for every partial value.
Targets: a fifth of each peer's time, and about ten times as long for ten times the length.
"""

import asyncio
import json
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable

import instructor
import openai
from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from tests.support.server import Server, Stream, chunk
from workbench import Recipe, stream

ROWS, TARGET, MOST_GROWTH = 300, 0.2, 13
RECIPE = Recipe.from_dict({"name": "lines", "prompt": {"instructions": "List."}, "model": {"mode": "tool"}})


class Line(BaseModel):
    text: str = ""
    quantity: int = 0
    price: float = 0


class Invoice(BaseModel):
    lines: list[Line]


def reply(rows: int) -> str:
    lines = [
        {"text": f"Steel bracket {row}", "quantity": row % 9, "price": row + 0.25} for row in range(rows)
    ]
    return json.dumps({"lines": lines})


def answer(request) -> Stream:
    """The last message is the number of rows."""
    text, name = reply(int(request["messages"][-1]["content"])), request["tools"][0]["function"]["name"]
    call = {"index": 0, "id": "call", "type": "function", "function": {"name": name, "arguments": ""}}
    pieces = ({"arguments": text[start : start + 4]} for start in range(0, len(text), 4))
    events = [
        chunk(role="assistant", tool_calls=[call]),
        *(chunk(tool_calls=[{"index": 0, "function": piece}]) for piece in pieces),
        chunk("tool_calls"),
    ]
    head = {"id": "scripted", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    return Stream([*(head | event for event in events), "[DONE]"])


def serve(parent) -> None:
    with Server(default=answer) as server:
        parent.send(server.url)
        parent.recv()


def with_workbench(url: str, rows: int) -> list[int]:
    events = stream(RECIPE, str(rows), schema=Invoice, model="scripted", base_url=url)
    return [len(event.value["lines"]) for event in events if event.kind == "partial"]


def with_instructor(url: str, rows: int) -> list[int]:
    client = instructor.from_openai(openai.OpenAI(base_url=url, api_key="none"))
    messages = [{"role": "user", "content": str(rows)}]
    values = client.create_partial(model="scripted", messages=messages, response_model=Invoice)
    return [len(value.lines or ()) for value in values]


def with_pydantic_ai(url: str, rows: int) -> list[int]:
    async def read() -> list[int]:
        model = OpenAIChatModel("scripted", provider=OpenAIProvider(base_url=url, api_key="none"))
        async with Agent(model, output_type=Invoice) as agent, agent.run_stream(str(rows)) as result:
            return [len(value.lines) async for value in result.stream_output(debounce_by=None)]

    return asyncio.run(read())


def measure(name: str, read: Callable[[str, int], list[int]], url: str, rows: int, rounds: int) -> float:
    read(url, 2)  # Imports and caches.
    times = []
    for _ in range(rounds):
        started = time.process_time()
        lengths = read(url, rows)
        times.append(time.process_time() - started)
        assert lengths[-1] == rows
    seconds = statistics.median(times)
    print(f"{name}, {len(reply(rows)) / 1000:.0f} KB: {seconds:.2f} s for {len(lengths):,} partial values")
    return seconds


def main() -> None:
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    url = ours.recv()
    own = measure("workbench", with_workbench, url, ROWS, rounds=5)
    growth = measure("workbench", with_workbench, url, ROWS * 10, rounds=3) / own
    peers = {"Instructor": with_instructor, "PydanticAI": with_pydantic_ai}
    shares = {name: own / measure(name, read, url, ROWS, rounds=1) for name, read in peers.items()}
    print(*(f"{share:.3f} × {name}" for name, share in shares.items()), sep="; ")
    print(f"Ten times the length: {growth:.1f} × the time")
    sys.exit(max(shares.values()) > TARGET or growth > MOST_GROWTH)


if __name__ == "__main__":
    main()
