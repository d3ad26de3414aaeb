"""One request to a model, from a test that is not async."""

import asyncio

from workbench.core.messages import Request, ToolSpec
from workbench.endpoints.connect import connect

SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
LOOKUP = ToolSpec(
    name="atlas",
    description="Facts about a country.",
    parameters={"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]},
)


def request(text="Name a city, in JSON.", **fields):
    return Request(**{"messages": ({"role": "user", "content": text},), "schema": SCHEMA, **fields})


def ask(model, *, base_url=None, api_key=None, events=None, **fields):
    """`events` collects what a user would be shown, so not the events that count requests."""

    def collect(event):
        if events is not None and event.kind != "sent":
            events.append(event)

    async def send():
        async with connect(model, base_url=base_url, api_key=api_key) as connected:
            return await connected.complete(request(**fields), collect)

    return asyncio.run(send())


def shown(events):
    """The answer text that someone watching these events is left with."""
    text = ""
    for event in events:
        text = "" if event.kind == "restart" else text + event.text * (event.kind == "text")
    return text
