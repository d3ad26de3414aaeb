"""Limits on how hard one model is driven."""

import asyncio
from dataclasses import asdict, dataclass

from aiolimiter import AsyncLimiter

from workbench.core.messages import Event, OnEvent
from workbench.core.values import Json, dump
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


def estimate_tokens(body: Json) -> int:
    """A rough size for a request, with no tokenizer: four bytes of UTF-8 to a token."""
    return len(dump(body).encode()) // 4


class Limiter:
    """Holds requests back until the limits let them through. It belongs to one event loop."""

    def __init__(self, limits: Limits) -> None:
        self._concurrency = limits.concurrency
        self._slots = asyncio.Semaphore(limits.concurrency)
        self._requests = _bucket(limits.requests_per_minute)
        self._tokens = _bucket(limits.tokens_per_minute)
        self._line = asyncio.Lock()  # A bucket serves small amounts first, which could starve a large one.
        self._owed = 0  # Tokens that replies used beyond their estimates.

    def turn(self, emit: OnEvent) -> asyncio.Semaphore:
        """Held through a request and its resends, so that a struggling server gets no new ones meanwhile."""
        if self._slots.locked():
            emit(Event(kind="waiting", text=f"Waiting for a turn: {self._concurrency} at a time."))
        return self._slots

    async def spend(self, tokens: int, emit: OnEvent) -> None:
        """Wait until one request of about this many tokens may be sent."""
        if self._line.locked():
            emit(Event(kind="waiting", text="Waiting behind other requests for the limit a minute."))
        async with self._line:
            due, self._owed = self._owed + tokens, 0
            await _take(self._tokens, due, "tokens", emit)
            await _take(self._requests, 1, "requests", emit)

    def settle(self, estimated: int, used: int) -> None:
        self._owed += max(used - estimated, 0)


def _bucket(per_minute: int | None) -> AsyncLimiter | None:
    return AsyncLimiter(per_minute, MINUTE) if per_minute else None


async def _take(bucket: AsyncLimiter | None, amount: float, unit: str, emit: OnEvent) -> None:
    while bucket and amount > 0:
        share = min(amount, bucket.max_rate)  # A bucket refuses to give more than it holds at once.
        if not bucket.has_capacity(share):
            emit(Event(kind="waiting", text=f"Waiting for the limit of {bucket.max_rate:,} {unit} a minute."))
        await bucket.acquire(share)
        amount -= share
