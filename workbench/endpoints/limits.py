"""Limits on how hard one model is driven."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass

from aiolimiter import AsyncLimiter

from workbench.endpoints.messages import Event, OnEvent
from workbench.errors import InputError

MINUTE = 60.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    concurrency: int = 8
    requests_per_minute: int | None = None
    tokens_per_minute: int | None = None

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            unlimited = value is None and name != "concurrency"
            if not unlimited and (type(value) is not int or value < 1):
                raise InputError(f"The limit {name} is {value!r}. Give a whole number, 1 or more.")


class Gate:
    """Holds requests back until the limits let them through. It belongs to one event loop."""

    def __init__(self, limits: Limits) -> None:
        self._concurrency = limits.concurrency
        self._slots = asyncio.Semaphore(limits.concurrency)
        self._requests = _bucket(limits.requests_per_minute)
        self._tokens = _bucket(limits.tokens_per_minute)
        self._owed = 0  # Tokens that replies used beyond their estimates.

    @asynccontextmanager
    async def admit(self, tokens: int, emit: OnEvent) -> AsyncIterator[Callable[[int], None]]:
        """Wait for a turn to spend about `tokens`. Yields a function to call with the true number."""

        def settle(used: int) -> None:
            self._owed += max(used - tokens, 0)

        if self._slots.locked():
            emit(Event(kind="waiting", text=f"Waiting for a turn: {self._concurrency} at a time."))
        async with self._slots:
            if self._tokens:
                due, self._owed = self._owed + tokens, 0
                await _take(self._tokens, due, "tokens", emit)
            if self._requests:
                await _take(self._requests, 1, "requests", emit)
            yield settle


def _bucket(per_minute: int | None) -> AsyncLimiter | None:
    return AsyncLimiter(per_minute, MINUTE) if per_minute else None


async def _take(bucket: AsyncLimiter, amount: float, unit: str, emit: OnEvent) -> None:
    while amount > 0:
        share = min(amount, bucket.max_rate)  # A bucket refuses to give more than it holds at once.
        if not bucket.has_capacity(share):
            emit(Event(kind="waiting", text=f"Waiting for the limit of {bucket.max_rate:,} {unit} a minute."))
        await bucket.acquire(share)
        amount -= share
