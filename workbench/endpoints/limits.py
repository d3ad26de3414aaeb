"""Limits the concurrency and the per-minute rate of requests to one model."""

import asyncio
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields

from aiolimiter import AsyncLimiter

from workbench.core.messages import Event, OnEvent
from workbench.core.values import Json, dump
from workbench.endpoints.presets import Endpoint
from workbench.errors import InputError

MINUTE = 60.0
_SPACES = re.compile(" {5,}")  # The gap between two columns of a laid-out page is one token, however wide.


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    concurrency: int = 8
    requests_per_minute: int | None = None
    tokens_per_minute: int | None = None

    def __post_init__(self) -> None:
        for name in (each.name for each in fields(self)):
            value = getattr(self, name)
            unlimited = value is None and name != "concurrency"
            if not unlimited and (type(value) is not int or value < 1):
                raise InputError(f"The limit {name} is {value!r}. Give a whole number, 1 or more.")


def estimate_tokens(body: Json) -> int:
    """A rough size for a request, with no tokenizer: four bytes of UTF-8 to a token."""
    return len(_SPACES.sub("    ", dump(body)).encode()) // 4


@dataclass(slots=True)
class _SharedRates:
    """What all the callers of one model at one address have in common."""

    in_force: list[Limits] = field(default_factory=list)  # The limits of every open connection.
    buckets: dict[tuple[str, int], AsyncLimiter] = field(default_factory=dict)  # By unit and rate.
    queue: asyncio.Lock = field(default_factory=asyncio.Lock)  # A bucket alone lets small requests overtake.
    owed: int = 0  # Tokens that replies used beyond their estimates.


_shared: dict[tuple[int, str | None, str], _SharedRates] = {}  # By process id, address and model.


class Limiter:
    """Delays one connection's requests until the limits allow them. Await it only on the network thread.

    The concurrency is its own. The per-minute limits hold for the whole process: while a connection is
    open, every request to the same model counts against them, whoever sends it.
    """

    def __init__(self, endpoint: Endpoint, model: str, limits: Limits) -> None:
        self._limits, self._endpoint = limits, endpoint
        self._slots = asyncio.Semaphore(limits.concurrency)
        self._rates = _shared.setdefault((os.getpid(), endpoint.base_url, model), _SharedRates())

    def open(self) -> None:
        if self._limits.requests_per_minute or self._limits.tokens_per_minute:
            self._rates.in_force.append(self._limits)

    def close(self) -> None:
        if self._limits.requests_per_minute or self._limits.tokens_per_minute:
            self._rates.in_force.remove(self._limits)

    def slot(self, emit: OnEvent) -> asyncio.Semaphore:
        """Hold this during a request and its resends, so that a failing server gets no extra load."""
        if self._slots.locked():
            text = f"Queued: {self._limits.concurrency} requests may run at a time."
            emit(Event(kind="waiting", text=text))
        return self._slots

    async def wait_for_rate(self, count_tokens: Callable[[], int], emit: OnEvent) -> int | None:
        """Wait until one more request may be sent. Returns the tokens reserved, or None without a limit."""
        shared = self._rates
        limits: list[Limits | Endpoint] = [self._limits, self._endpoint, *shared.in_force]
        token_rates = {each.tokens_per_minute for each in limits if each.tokens_per_minute}
        request_rates = {each.requests_per_minute for each in limits if each.requests_per_minute}
        if not (token_rates or request_rates):
            return None
        if shared.queue.locked():
            emit(Event(kind="waiting", text="Queued behind requests that are waiting for the rate limit."))
        async with shared.queue:
            tokens = count_tokens() if token_rates else None
            due, shared.owed = shared.owed + (tokens or 0), 0
            for unit, rates, amount in (("tokens", token_rates, due), ("requests", request_rates, 1)):
                for rate in sorted(rates):
                    bucket = shared.buckets.setdefault((unit, rate), AsyncLimiter(rate, MINUTE))
                    await _take(bucket, amount, unit, emit)
        return tokens

    def record_usage(self, reserved: int | None, used: int) -> None:
        if reserved is not None:
            self._rates.owed += max(used - reserved, 0)


async def _take(bucket: AsyncLimiter, amount: float, unit: str, emit: OnEvent) -> None:
    while amount > 0:
        share = min(amount, bucket.max_rate)  # A bucket raises if asked for more than its capacity.
        if not bucket.has_capacity(share):
            emit(Event(kind="waiting", text=f"Waiting for the limit of {bucket.max_rate:,} {unit} a minute."))
        await bucket.acquire(share)
        amount -= share
