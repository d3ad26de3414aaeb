"""Read by mypy and pyright, and never run."""

from typing import Any, Literal, assert_type

from pydantic import BaseModel

from workbench import Pipeline, Recipe, arun, astream, run, stream


class Ticket(BaseModel):
    urgent: bool


def blocking(recipe: Recipe) -> None:
    assert_type(run(recipe, "text", schema=Ticket, model="demo").parsed, Ticket | None)
    assert_type(run(recipe, "text", schema=list[Ticket]).parsed, list[Ticket] | None)
    assert_type(run(recipe, "text", schema={"type": "object"}).parsed, Any | None)
    assert_type(Pipeline(Ticket).with_input("text").repair("{}").parsed, Ticket | None)
    assert_type(recipe.pipeline(schema=Ticket).repair("{}").parsed, Ticket | None)
    assert_type(Pipeline().repair("{}").parsed, Any | None)
    Pipeline(Literal["yes", "no"])
    Pipeline(Ticket | None)
    for event in stream(recipe, "text", schema=Ticket):
        if event.kind == "done":
            assert_type(event.run.parsed, Ticket | None)
        elif event.kind == "retry":
            assert_type(event.feedback, str)


async def awaited(recipe: Recipe) -> None:
    assert_type((await arun(recipe, "text", schema=Ticket)).parsed, Ticket | None)
    async for event in astream(recipe, "text", schema=Ticket):
        if event.kind == "done":
            assert_type(event.run.parsed, Ticket | None)
