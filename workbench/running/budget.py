"""A limit on the requests that many runs may send together."""

import asyncio
from typing import Self

from workbench.core.messages import EndpointError, Event, Model, OnEvent, Reply, Request

_MOST_FOR_ONE_REPLY = 8  # The request, its resends, and retries without a parameter that was refused.


class RequestBudget:
    """Counts every request that reaches a server, and refuses to send one more than `limit`."""

    def __init__(self, limit: int) -> None:
        self.limit, self.spent = limit, 0
        self._reserved = 0

    async def reserve(self, wanted: int) -> int:
        """Set aside up to `wanted` requests. Waits while the rest are set aside for replies in progress."""
        while (free := self.limit - self.spent - self._reserved) < wanted and self._reserved:
            await asyncio.sleep(0.002)
        if free < 1:
            raise EndpointError(f"The budget of {self.limit:,} requests is spent.", lasting=True)
        self._reserved += min(wanted, free)
        return min(wanted, free)

    def settle(self, reserved: int, sent: int) -> None:
        self._reserved -= reserved
        self.spent += sent


class BudgetedModel(Model):
    def __init__(self, model: Model, budget: RequestBudget) -> None:
        self.name, self._model, self._budget = model.name, model, budget

    async def __aenter__(self) -> Self:
        await self._model.__aenter__()
        return self

    async def __aexit__(self, *details: object) -> None:
        await self._model.__aexit__(*details)

    async def complete(
        self, request: Request, on_event: OnEvent | None = None, *, max_requests: int | None = None
    ) -> Reply:
        reserved, sent = (
            await self._budget.reserve(min(max_requests or _MOST_FOR_ONE_REPLY, _MOST_FOR_ONE_REPLY)),
            0,
        )

        def count_requests(event: Event) -> None:
            nonlocal sent
            sent += event.kind == "sent"
            if on_event:
                on_event(event)

        try:
            reply = await self._model.complete(request, count_requests, max_requests=reserved)
            sent = max(sent, 1)  # A model in this process sends nothing, but its reply counts too.
            return reply
        finally:
            self._budget.settle(reserved, sent)
