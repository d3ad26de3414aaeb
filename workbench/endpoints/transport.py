"""Sends HTTP requests, without redirects, cookies or retries.

It uses aiohttp, which takes a fifth of the processor time of httpx for a request. Use this module only on
the network thread, which owns the connection pool.
"""

import asyncio
import json
import math
import os
import ssl
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from email.utils import parsedate_to_datetime
from fnmatch import fnmatch
from functools import cache, lru_cache
from ipaddress import ip_address, ip_network
from typing import Any, Literal, TypeAlias
from urllib.parse import SplitResult, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import aiohttp_socks
from aiohttp.abc import AbstractStreamWriter
from httpx2 import create_ssl_context

from workbench.core.messages import EndpointError
from workbench.core.values import Json
from workbench.endpoints.presets import Endpoint
from workbench.endpoints.request_body import PreparedRequest
from workbench.endpoints.resolve import Credentials
from workbench.providers.errors import ApiError

MAX_BYTES = 64_000_000  # Generous, because a stream uses a few hundred bytes for each token.

# How a response ended: it was not a stream, the stream ended with [DONE], or it ended without that.
StreamEnding: TypeAlias = Literal["body", "done", "closed"]

_DRAIN_SECONDS = 0.25
_POOL: dict[str, Any] = {"limit": 0, "keepalive_timeout": 4}  # Many servers hang up after five idle seconds.
_OPENAI_HEADERS = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}


async def post(
    endpoint: Endpoint,
    credentials: Credentials,
    prepared: PreparedRequest,
    *,
    read: Callable[[Json], None],
    on_sent: Callable[[], None],
) -> StreamEnding:
    """Give `read` each event of a stream, or the whole body. `on_sent` is called if a server is reached."""
    async with _request(endpoint, credentials, prepared.path, prepared.body, on_sent=on_sent) as response:
        # Check the content type, because some servers answer a stream request with plain JSON.
        if "text/event-stream" in response.headers.get("content-type", "").lower():
            return await _read_stream(response, read)
        read(_parse(await _whole_body(response), "the body"))
        return "body"


async def fetch(
    endpoint: Endpoint,
    credentials: Credentials,
    path: str,
    *,
    query: dict[str, str] | None = None,
    body: Json = None,
) -> Json:
    """Ask the server about itself. With a `body`, this is a POST."""
    async with _request(endpoint, credentials, path, body, query=query) as response:
        return _parse(await _whole_body(response), "the body")


@asynccontextmanager
async def _request(
    endpoint: Endpoint,
    credentials: Credentials,
    path: str,
    body: Json,
    *,
    query: dict[str, str] | None = None,
    on_sent: Callable[[], None] | None = None,
) -> AsyncIterator[aiohttp.ClientResponse]:
    """The deadline covers the block, and so the whole reply."""
    assert endpoint.base_url
    url, proxy = f"{endpoint.base_url}{path}", _proxy_for(endpoint.base_url)
    is_socks = proxy.startswith("socks")
    with _as_api_errors():
        session, _ = _session(asyncio.get_running_loop(), proxy if is_socks else None)
        request = session.request(
            "GET" if body is None else "POST",
            url,
            params=query,
            data=None if body is None else _JsonBody(body, on_sent),
            headers=_headers(endpoint, credentials),
            allow_redirects=False,
            proxy=proxy if proxy and not is_socks else None,
            ssl=_certificates() if url.startswith("https") or proxy.startswith("https") else True,
        )
        async with asyncio.timeout(endpoint.deadline), request as response:
            if response.status >= 300:
                raise await _http_error(response)
            yield response


class _JsonBody(aiohttp.BytesPayload):
    """Calls `on_sent` when it is written, which happens only once a server has been reached."""

    def __init__(self, body: Json, on_sent: Callable[[], None] | None) -> None:
        text = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
        super().__init__(text.encode(), content_type="application/json")
        self._on_sent = on_sent

    async def write_with_length(self, writer: AbstractStreamWriter, content_length: int | None) -> None:
        if self._on_sent:
            self._on_sent()
        await super().write_with_length(writer, content_length)


def _headers(endpoint: Endpoint, credentials: Credentials) -> dict[str, str]:
    headers = {"user-agent": "structured-output-workbench"}
    if endpoint.key_variable == "OPENAI_API_KEY":  # The variables that OpenAI's own SDK reads.
        for name, variable in _OPENAI_HEADERS.items():
            if value := os.environ.get(variable, "").strip():
                headers[name] = value
        lines = (line.partition(":") for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines())
        headers |= {name.strip().lower(): value.strip() for name, colon, value in lines if colon}
    if credentials.key:
        headers["authorization"] = f"Bearer {credentials.key}"
    if "anthropic" in (endpoint.family, endpoint.api):  # Its model list needs these headers too.
        headers["anthropic-version"] = "2023-06-01"
        if credentials.key:
            headers["x-api-key"] = credentials.key
    return headers | {name.lower(): value for name, value in credentials.headers.items()}


@cache
def _session(
    loop: asyncio.AbstractEventLoop, socks_proxy: str | None
) -> tuple[aiohttp.ClientSession, asyncio.Task[None]]:
    async def keep_open() -> None:
        """The loop holds the session until the process ends, so it is never reported as left open."""
        async with session:
            await asyncio.sleep(math.inf)

    session = aiohttp.ClientSession(
        connector=_socks_connector(socks_proxy) if socks_proxy else aiohttp.TCPConnector(**_POOL),
        timeout=aiohttp.ClientTimeout(sock_connect=10),
        cookie_jar=aiohttp.DummyCookieJar(),  # Callers with different keys share the session.
        max_field_size=65_536,
    )
    return session, loop.create_task(keep_open())


def _socks_connector(proxy: str) -> aiohttp.TCPConnector:
    """The proxy always resolves host names, which is what socks5h asks for."""
    try:
        return aiohttp_socks.ProxyConnector.from_url(proxy.replace("socks5h:", "socks5:"), rdns=True, **_POOL)
    except ValueError:
        raise ApiError("unreachable", "the proxy's address is not like socks5://HOST:PORT") from None


@cache
def _certificates() -> ssl.SSLContext:
    """The system's, or those of SSL_CERT_FILE or SSL_CERT_DIR, as for the project's other requests."""
    try:
        return create_ssl_context()
    except OSError:
        raise EndpointError(
            "SSL_CERT_FILE names no file of certificates. Correct it.", lasting=True
        ) from None


@lru_cache(maxsize=64)
def _proxy_for(base_url: str) -> str:
    """Empty for none. aiohttp's `trust_env` would find it too, but would send the passwords in ~/.netrc."""
    address, proxies = urlsplit(base_url), getproxies()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    exceptions = proxies.get("no", "").lower().split(",")
    if (
        not proxy
        or proxy_bypass(address.netloc)
        or any(_covers(each.strip(), address) for each in exceptions)
    ):
        return ""
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(exception: str, address: SplitResult) -> bool:
    """For the entries of NO_PROXY that `proxy_bypass` misses, such as 10.0.0.0/8, ::1 and *.example.com."""
    host = address.hostname or ""
    with suppress(ValueError):
        return ip_address(host) in ip_network(exception, strict=False)
    pattern = exception.removeprefix(f"{address.scheme}://").removeprefix("all://").rstrip("/")
    return fnmatch(host, pattern) or fnmatch(address.netloc, pattern)


async def _chunks(response: aiohttp.ClientResponse) -> AsyncGenerator[bytes, None]:
    size = 0
    while chunk := await response.content.readany():
        size += len(chunk)
        if size > MAX_BYTES:
            raise EndpointError(
                f"The endpoint sent over {MAX_BYTES:,} bytes and was stopped. "
                "Check the base URL, and set a token limit in the recipe."
            )
        yield chunk


async def _whole_body(response: aiohttp.ClientResponse) -> bytes:
    return b"".join([chunk async for chunk in _chunks(response)])


async def _read_stream(response: aiohttp.ClientResponse, read: Callable[[Json], None]) -> StreamEnding:
    """Read server-sent events. Only their `data` lines matter, and an empty line ends each."""
    unfinished, data = bytearray(), list[bytes]()
    async with aclosing(_chunks(response)) as chunks:
        async for chunk in chunks:
            finished, line_end, rest = chunk.rpartition(b"\n")
            lines = []
            if line_end:
                lines, unfinished = (bytes(unfinished) + finished + line_end).splitlines(), bytearray()
            unfinished += rest
            for line in lines:
                if line.startswith((b"data:", b"\xef\xbb\xbfdata:")):  # A stream may start with a BOM.
                    data.append(line.partition(b":")[2])
                elif not line and data:
                    event, data = b"\n".join(data).strip(), []
                    if event.startswith(b"[DONE]"):
                        await _drain(response)
                        return "done"
                    if event:
                        read(_parse(event, "an event of the stream"))
    return "closed"


async def _drain(response: aiohttp.ClientResponse) -> None:
    """The connection is reused only if the body is read to its end, but a server may not end it."""
    with suppress(TimeoutError, aiohttp.ClientError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            await response.content.readany()


def _parse(text: bytes, what: str) -> Json:
    try:
        data = json.loads(text.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        is_cut_short = what != "the body" or text.lstrip()[:1] in (b"{", b"")
        raise ApiError("incomplete" if is_cut_short else "wrong_api", f"{what} was not JSON") from None
    if isinstance(data, dict) and data.get("error"):
        raise ApiError.from_body(data)
    return data


async def _http_error(response: aiohttp.ClientResponse) -> ApiError:
    headers = response.headers
    if response.status < 400:
        return ApiError("redirect", headers.get("location", ""), status=response.status)
    body: Json = None
    with suppress(aiohttp.ClientError, ValueError, RecursionError):
        body = text = (await _whole_body(response)).decode(errors="replace").strip()
        body = json.loads(text)
    failure = ApiError.from_body(body, response.status)
    if "html" in headers.get("content-type", ""):
        failure.detail = ""  # An HTML error page adds nothing useful to the status code.
    failure.retry_after = _retry_after(headers) or failure.retry_after
    failure.should_retry = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
    return failure


@contextmanager
def _as_api_errors() -> Iterator[None]:
    try:
        yield
    except aiohttp.ClientConnectorCertificateError as error:
        raise ApiError("certificate", getattr(error.certificate_error, "verify_message", "")) from None
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        raise ApiError("unreachable", str(error)) from None
    except (
        aiohttp_socks.ProxyError,
        aiohttp_socks.ProxyConnectionError,
        aiohttp_socks.ProxyTimeoutError,
    ) as error:
        raise ApiError("unreachable", f"the SOCKS proxy failed: {error}") from None
    except aiohttp.ClientHttpProxyError as error:  # Its own text has the proxy's address, with any password.
        raise ApiError("unreachable", f"the proxy answered HTTP {error.status}") from None
    except aiohttp.InvalidURL:
        raise ApiError("unreachable", "its address, or the proxy's, is not valid") from None
    except TimeoutError:
        raise ApiError("deadline") from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError) as error:
        if isinstance(error.__cause__, ssl.SSLCertVerificationError):  # Through a SOCKS proxy.
            raise ApiError("certificate", error.__cause__.verify_message) from None
        raise ApiError("incomplete", "the connection broke off") from None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
