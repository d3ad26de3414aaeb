"""Has the provider cache the start that several prompts share, where that costs less.

Writing to a cache costs 1.25 times plain input and reading it a tenth, so it pays from the second request.
An entry exists only once a request has been answered, so the first one is sent alone.
"""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from time import monotonic
from typing import Any, Literal, TypeAlias

from rapidfuzz.distance import Prefix

from workbench.core.attachments import has_pictures
from workbench.core.messages import Event, Message, OnEvent, Request, SharedPrefix
from workbench.core.values import Json, dump
from workbench.endpoints.limits import estimate_tokens
from workbench.endpoints.presets import Endpoint
from workbench.providers.reply_builder import ReplyBuilder

Mark: TypeAlias = Literal["cache_control", "prompt_cache_breakpoint"]

_MARK_VALUES: dict[Mark, Json] = {
    "cache_control": {"type": "ephemeral"},
    "prompt_cache_breakpoint": {"mode": "explicit"},
}
_OWN_SETTINGS = (*_MARK_VALUES, "prompt_cache_options")
_GPT_5_6_ONWARD = re.compile(r"\bgpt-(5\.[6-9]|[6-9])")
_LIFETIME = 300.0  # Seconds. The shortest for which a provider keeps an entry.
_LONGEST_WAIT = 60.0
_WORTH_SPLITTING = 500  # Characters. For fewer, a message is not divided into two parts.
_LONE_REQUESTS_TO_MARK = 3  # A second lone request may be the last. After a third, more are likely.
_MAX_RECENT = 1024


@dataclass(slots=True)
class _PromptFamily:
    first: Request
    messages: list[Message]  # What all the prompts so far start with. The last may be cut short.
    whole: int  # How many of those messages are not cut short.
    prompts: set[int] = field(default_factory=set)
    requests: int = 0
    tokens: int = 0  # An estimate, for all the requests together.

    def keep_shared(self, request: Request) -> None:
        for index, known in enumerate(self.messages):
            message = request.messages[index] if index < len(request.messages) else {}
            if message != known:
                self.messages[index:] = [{**known, "content": _shared_lines(known, message)}]
                self.whole = index
                break


class SharedPrefixes:
    """What the first requests of one recipe have in common, on each of its routes."""

    def __init__(self, repeats: int = 1) -> None:
        self._repeats = repeats  # How often each request is sent.
        self._groups: dict[str | None, _PromptFamily] = {}
        self.has_pictures = False

    @property
    def requests(self) -> int:
        return sum(group.requests for group in self._groups.values())

    def add(self, request: Request, route: str | None) -> None:
        self.has_pictures = self.has_pictures or has_pictures(request.messages)
        group = self._groups.setdefault(
            route, _PromptFamily(request, list(request.messages), len(request.messages))
        )
        group.requests += self._repeats
        group.tokens += self._repeats * estimate_tokens([request.messages, request.schema])
        group.prompts.add(_digest(request.messages))
        group.keep_shared(request)

    def for_request(self, request: Request, route: str | None) -> SharedPrefix | None:
        """As `find`, and true of this request even if only a sample of its siblings was added."""
        if group := self._groups.get(route):
            group.keep_shared(request)
        return self.find(route)

    def find(self, route: str | None) -> SharedPrefix | None:
        """None for a request that has no sibling."""
        group = self._groups.get(route)
        if group is None or group.requests < 2:
            return None
        characters = sum(len(message["content"]) for message in group.messages[group.whole :])
        return SharedPrefix(
            messages=group.whole,
            characters=characters if characters >= _WORTH_SPLITTING else 0,
            prompts_repeat=1 < len(group.prompts) <= group.requests // 2,
        )

    def estimate_usage(self, endpoint: Endpoint, model: str) -> Iterator[tuple[int, ReplyBuilder]]:
        """Roughly how the prompts will be billed: a number of requests, and the usage of each."""
        for route, group in self._groups.items():
            request, tokens = (
                replace(group.first, shared_prefix=self.find(route)),
                group.tokens // group.requests,
            )
            shared = (
                min(estimate_tokens(_shared_part(request)), tokens) if is_worth_caching(model, request) else 0
            )
            written = shared if _takes_marks(endpoint, model) else 0
            yield 1, ReplyBuilder(prompt_tokens=tokens, completion_tokens=0, cache_write_tokens=written)
            yield (
                group.requests - 1,
                ReplyBuilder(prompt_tokens=tokens, completion_tokens=0, cached_tokens=shared),
            )


def _shared_lines(first: Message, second: Message) -> str:
    text, other = first.get("content"), second.get("content")
    if not (isinstance(text, str) and isinstance(other, str) and first["role"] == second["role"]):
        return ""
    return text[: text.rfind("\n", 0, Prefix.similarity(text, other)) + 1]


def is_worth_caching(model: str, request: Request) -> bool:
    """Whether the shared part reaches the size from which this model's provider caches."""
    return request.shared_prefix is not None and estimate_tokens(_shared_part(request)) >= fewest_tokens(
        model
    )


def fewest_tokens(model: str) -> int:
    if re.search(r"claude-haiku-4.5", model):
        return 4096
    return 512 if re.search(r"claude-[a-z]+-[5-9]", model) else 1024


def _shared_part(request: Request) -> Json:
    """Tools and the schema come before the messages in a provider's cache."""
    prefix = request.shared_prefix or SharedPrefix(messages=0)
    texts = [message.get("content") for message in request.messages[: prefix.messages]]
    if prefix.characters:
        texts.append(request.messages[prefix.messages]["content"][: prefix.characters])
    return [[[tool.name, tool.description, tool.parameters] for tool in request.tools], request.schema, texts]


def mark_for(endpoint: Endpoint, model: str) -> Mark | None:
    """The field that ends the cached part. None where caching is automatic, or there is none."""
    if "cache_marks" in endpoint.refused:
        return None
    is_claude, is_new_gpt = "claude" in model.lower(), bool(_GPT_5_6_ONWARD.search(model.lower()))
    if endpoint.family == "openrouter":
        return "cache_control" if is_claude or is_new_gpt else None
    if endpoint.api == "anthropic":
        return "cache_control" if is_claude or endpoint.family == "anthropic" else None
    return "prompt_cache_breakpoint" if is_new_gpt else None


def _takes_marks(endpoint: Endpoint, model: str) -> bool:
    """Whether it does on the API that is used where caching pays."""
    return (
        mark_for(replace(endpoint, api=endpoint.cache_api) if endpoint.cache_api else endpoint, model)
        is not None
    )


def add_marks(endpoint: Endpoint, model: str, request: Request, body: dict[str, Any]) -> bool:
    """Edit a Chat Completions body, and say whether it changed. A recipe's own marks are left to it."""
    prefix, mark = request.shared_prefix, mark_for(endpoint, model)
    if prefix is None or mark is None or _has_own_marks(request):
        return False
    is_marked = is_worth_caching(model, request) and _mark_end(body["messages"], prefix, mark)
    has_long_prompt = estimate_tokens(request.messages) >= fewest_tokens(model)
    if mark == "prompt_cache_breakpoint" and not prefix.prompts_repeat and (is_marked or has_long_prompt):
        # Otherwise OpenAI also charges for writing each input, which no other request reads.
        body["prompt_cache_options"] = {"mode": "explicit"}
        return True
    return is_marked


def _has_own_marks(request: Request) -> bool:
    contents = (message.get("content") for message in request.messages)
    parts = [part for content in contents if isinstance(content, list) for part in content]
    holders = (request.extra_body, request.send_schema_as or {}, *request.messages, *parts)
    return any(name in holder for holder in holders for name in _OWN_SETTINGS)


def _mark_end(messages: list[dict[str, Any]], prefix: SharedPrefix, mark: Mark) -> bool:
    """Put the mark on the last shared text that can take one."""
    roles = ["system", "developer", "user"]
    if mark == "cache_control":  # OpenAI takes no mark on an assistant's message.
        roles.append("assistant")
    marked = {mark: _MARK_VALUES[mark]}
    if prefix.characters and (message := messages[prefix.messages])["role"] in roles:
        shared, rest = message["content"][: prefix.characters], message["content"][prefix.characters :]
        if shared.strip() and rest.strip():  # Anthropic refuses a blank part.
            message["content"] = [{"type": "text", "text": shared, **marked}, {"type": "text", "text": rest}]
            return True
    for message in reversed(messages[: prefix.messages]):
        if message["role"] in roles and (content := message.get("content")):
            *earlier, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
            message["content"] = [*earlier, last | marked]
            return True
    return False


@dataclass(slots=True)
class _Recent:
    """A prompt's start that was sent within the cache's lifetime."""

    used: float
    requests: int = 0
    last_prompt: int | None = None
    answered: asyncio.Event | None = None


_recent: dict[int, _Recent] = {}  # Oldest first. Used only on the network thread.


def _recall(endpoint: Endpoint, model: str, start: Json) -> _Recent:
    key, now = _digest([os.getpid(), endpoint.base_url, model, start]), monotonic()
    recent = _recent.pop(key, None)
    if recent is None or now - recent.used > _LIFETIME:
        recent = _Recent(now)
    recent.used, _recent[key] = now, recent
    if len(_recent) > _MAX_RECENT:
        del _recent[next(iter(_recent))]
    return recent


def with_recent_prefix(endpoint: Endpoint, model: str, request: Request) -> Request:
    """For a service that sends one input at a time: what its requests keep starting with is shared too."""
    if request.shared_prefix is not None or not _takes_marks(endpoint, model):
        return request
    earlier = len(request.messages) - 1
    if not is_worth_caching(model, replace(request, shared_prefix=SharedPrefix(messages=earlier))):
        return request
    recent, prompt = _recall(endpoint, model, request.messages[:earlier]), _digest(request.messages)
    prefix = SharedPrefix(messages=earlier, prompts_repeat=prompt == recent.last_prompt)
    recent.requests, recent.last_prompt = recent.requests + 1, prompt
    return replace(request, shared_prefix=prefix) if recent.requests >= _LONE_REQUESTS_TO_MARK else request


@asynccontextmanager
async def after_first(endpoint: Endpoint, model: str, request: Request, emit: OnEvent) -> AsyncIterator[None]:
    """Hold a request back until the first one with the same start has ended."""
    saves_money = endpoint.prices is not None or mark_for(endpoint, model) is not None
    if not (saves_money and is_worth_caching(model, request)):
        yield
        return
    recent = _recall(endpoint, model, _shared_part(request))
    if recent.answered is None:
        recent.answered = asyncio.Event()
    elif not recent.answered.is_set():
        emit(Event(kind="waiting", text="Waiting for the first request, which fills the provider's cache."))
        with suppress(TimeoutError):
            await asyncio.wait_for(recent.answered.wait(), _LONGEST_WAIT)
    try:
        yield
    finally:
        recent.answered.set()


def _digest(data: Sequence[Json]) -> int:
    return hash(dump(list(data)))
