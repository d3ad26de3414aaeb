"""Sends HTTP requests with the openai SDK, without its retries, redirects or environment credentials."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime

import httpx2
import openai

from workbench.core.messages import EndpointError
from workbench.core.values import Json
from workbench.endpoints.presets import Endpoint
from workbench.endpoints.request_body import PreparedRequest
from workbench.providers.errors import ApiError

MAX_BYTES = 64_000_000  # Generous, because a stream uses a few hundred bytes for each token.


class Transport:
    def __init__(self, endpoint: Endpoint, key: str | None) -> None:
        self._endpoint = endpoint
        self._key = key
        http = openai.DefaultAsyncHttpxClient(
            follow_redirects=False, event_hooks={"request": [self._set_headers], "response": [_limit_size]}
        )
        self._client = openai.AsyncOpenAI(
            base_url=endpoint.base_url,
            api_key=key or "none",  # Given None, the SDK would send OPENAI_API_KEY to any address.
            max_retries=0,
            # The SDK's timeout restarts on every read, so `post` sets a deadline for the whole reply.
            timeout=httpx2.Timeout(None, connect=10),
            http_client=http,
        )

    async def aclose(self) -> None:
        await self._client.close()

    async def post(self, prepared: PreparedRequest, read: Callable[[Json], None]) -> bool:
        """Give `read` each event of a stream, or else the whole reply. Returns whether it was a stream."""
        with _as_api_errors():
            async with (
                asyncio.timeout(self._endpoint.deadline),
                # Ask for plain data: the SDK does not validate replies against its own classes.
                await self._client.post(
                    prepared.path,
                    body=prepared.body,
                    cast_to=object,
                    stream=True,
                    stream_cls=openai.AsyncStream[object],
                ) as stream,
            ):
                # Check the content type, because some servers answer a stream request with plain JSON.
                if "text/event-stream" not in stream.response.headers.get("content-type", "").lower():
                    read(_parse(await stream.response.aread()))
                    return False
                while (event := await _next_event(stream)) is not _END:
                    read(event)
                return True

    async def get(self, path: str) -> Json:
        with _as_api_errors():
            async with asyncio.timeout(self._endpoint.deadline):
                return _parse((await self._client.get(path, cast_to=httpx2.Response)).content)

    async def _set_headers(self, request: httpx2.Request) -> None:
        if self._endpoint.key_variable != "OPENAI_API_KEY":
            # Drop the headers that the SDK adds from OPENAI_ORG_ID, OPENAI_CUSTOM_HEADERS and so on.
            own = {"Host": request.url.netloc.decode(), "User-Agent": "structured-output-workbench"}
            if request.content:
                own |= {"Content-Type": "application/json", "Content-Length": str(len(request.content))}
            request.headers = httpx2.Headers(own)
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"
            if self._endpoint.family == "anthropic":  # Its model list needs its own headers.
                request.headers.update({"x-api-key": self._key, "anthropic-version": "2023-06-01"})


_END = object()


async def _next_event(stream: openai.AsyncStream[object]) -> object:
    try:
        return await anext(stream, _END)
    except (ValueError, RecursionError):
        raise ApiError("incomplete", "an event of the stream was not JSON") from None


def _parse(body: bytes) -> Json:
    try:
        data = json.loads(body)
    except (ValueError, RecursionError):
        cut_short = body.lstrip()[:1] in (b"{", b"")
        raise ApiError("incomplete" if cut_short else "wrong_api", "the body was not JSON") from None
    if isinstance(data, dict) and data.get("error"):
        raise ApiError.from_body(data)
    return data


@contextmanager
def _as_api_errors() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise ApiError("deadline") from None
    except openai.APIStatusError as error:
        headers = error.response.headers
        if error.response.is_redirect:
            raise ApiError("redirect", headers.get("location", ""), status=error.status_code) from None
        failure = ApiError.from_body(error.body, error.status_code)
        if "html" in headers.get("content-type", ""):
            failure.detail = ""  # An HTML error page adds nothing useful to the status code.
        failure.retry_after = _retry_after(headers)
        raise failure from None
    except (openai.APIConnectionError, httpx2.RequestError) as error:
        cause = error.__cause__ if isinstance(error, openai.APIError) else error
        never_arrived = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
        raise ApiError("unreachable" if never_arrived else "incomplete", str(cause or "")) from None
    except openai.APIError as error:
        raise ApiError.from_body(error.body) from None


def _retry_after(headers: httpx2.Headers) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


async def _limit_size(response: httpx2.Response) -> None:
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _SizeLimitedStream(response.stream)


class _SizeLimitedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > MAX_BYTES:
                raise EndpointError(
                    f"The endpoint sent over {MAX_BYTES:,} bytes and was stopped. "
                    "Check the base URL, and set a token limit in the recipe."
                )
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
