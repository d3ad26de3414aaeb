"""Limits the concurrency and the per-minute rate of requests to one model."""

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
    """Delays requests until the limits allow them. Use it from one event loop only."""

    def __init__(self, limits: Limits) -> None:
        self._concurrency = limits.concurrency
        self._slots = asyncio.Semaphore(limits.concurrency)
        self._requests = _bucket(limits.requests_per_minute)
        self._tokens = _bucket(limits.tokens_per_minute)
        self._queue = asyncio.Lock()  # Keeps the order; a bucket alone lets small requests overtake.
        self._owed = 0  # Tokens that replies used beyond their estimates.

    def slot(self, emit: OnEvent) -> asyncio.Semaphore:
        """Hold this during a request and its resends, so that a failing server gets no extra load."""
        if self._slots.locked():
            emit(Event(kind="waiting", text=f"Queued: {self._concurrency} requests may run at a time."))
        return self._slots

    async def wait_for_rate(self, tokens: int, emit: OnEvent) -> None:
        """Wait until one request of about this many tokens may be sent."""
        if self._queue.locked():
            emit(Event(kind="waiting", text="Queued behind requests that are waiting for the rate limit."))
        async with self._queue:
            due, self._owed = self._owed + tokens, 0
            await _take(self._tokens, due, "tokens", emit)
            await _take(self._requests, 1, "requests", emit)

    def record_usage(self, estimated: int, used: int) -> None:
        self._owed += max(used - estimated, 0)


def _bucket(per_minute: int | None) -> AsyncLimiter | None:
    return AsyncLimiter(per_minute, MINUTE) if per_minute else None


async def _take(bucket: AsyncLimiter | None, amount: float, unit: str, emit: OnEvent) -> None:
    while bucket and amount > 0:
        share = min(amount, bucket.max_rate)  # A bucket raises if asked for more than its capacity.
        if not bucket.has_capacity(share):
            emit(Event(kind="waiting", text=f"Waiting for the limit of {bucket.max_rate:,} {unit} a minute."))
        await bucket.acquire(share)
        amount -= share
