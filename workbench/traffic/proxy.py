"""The proxy's server: it relays each request to the upstream, and the response back as it arrives."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import aclosing, asynccontextmanager
from functools import partial
from time import perf_counter
from typing import Any, TypeAlias
from urllib.parse import unquote, urlsplit

import httpx2
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from workbench.core.messages import Api
from workbench.core.values import shorten
from workbench.endpoints.resolve import find_endpoint
from workbench.endpoints.settings import clean_url
from workbench.errors import InputError, WorkbenchError
from workbench.history.store import History
from workbench.providers.bodies import APIS
from workbench.recipes.recipe import Recipe
from workbench.running.records import Run
from workbench.traffic.capture import MAX_BODY_BYTES, Capture, read_request
from workbench.traffic.checking import Checker
from workbench.traffic.guards import HOST, RefusedError, check_sender, listen, quiet_server, read_body
from workbench.traffic.recorder import CallRecorder, recorded_run
from workbench.traffic.rewriting import RepairedResponse, repair_response
from workbench.traffic.secrets import find_secrets

Headers: TypeAlias = list[tuple[bytes, bytes]]

# These describe one connection, so each of the proxy's two connections has its own.
_CONNECTION_HEADERS = {
    *(b"connection", b"keep-alive", b"proxy-authenticate", b"proxy-authorization", b"proxy-connection"),
    *(b"te", b"trailer", b"transfer-encoding", b"upgrade", b"expect", b"host"),
}
_MAX_REASON_LENGTH = 500
_MAX_REMEMBERED_TASKS = 500
_BASE_PATH = "/v1"
_ENCODINGS = ("gzip", "deflate")


class ProxyServer:
    """Creating one checks the settings and opens the port. Port 0 takes any free one."""

    def __init__(
        self,
        upstream: str,
        history: History,
        *,
        port: int = 0,
        schema: Any = None,
        recipe: Recipe | None = None,
        repair: bool = False,
        on_run: Callable[[Run], object] = lambda run: None,
    ) -> None:
        self.upstream = clean_url(upstream)
        target = urlsplit(self.upstream)
        if target.hostname in (HOST, "localhost") and target.port == port:
            raise InputError(
                "--upstream is the proxy's own address. Give the base URL that your app used before."
            )
        checker, endpoint = Checker(schema, recipe), find_endpoint(None, self.upstream)
        history.check_writable()
        for name in history.choices(recorded=True)["recipe"][:_MAX_REMEMBERED_TASKS]:
            for row in history.search(recipe=name, recorded=True, finished=True, limit=1):
                checker.remember(history.get(row.id))
        self._socket = listen(port)
        self.url = f"http://{HOST}:{self._socket.getsockname()[1]}{_BASE_PATH}"
        self._recorder = CallRecorder(
            history, partial(recorded_run, checker=checker, upstream=endpoint), on_run
        )
        self._proxy = Proxy(self.upstream, self._recorder.add, repair_with=checker if repair else None)
        app = Starlette(lifespan=self._lifespan)
        app.router.default = self._proxy  # It has no routes: every method and path goes to the proxy.
        # The upstream server's own date is passed on.
        self._server = quiet_server(app, date_header=False, timeout_graceful_shutdown=2)

    def serve(self) -> None:
        """Returns after `stop` or a signal, once every call is stored."""
        try:
            self._server.run(sockets=[self._socket])
        finally:
            self._recorder.close()  # A second Ctrl-C skips the lifespan's end.

    def stop(self) -> None:
        self._server.should_exit = True

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        yield
        # This cannot wait for `serve` to end: after SIGTERM, uvicorn raises the signal again before then.
        if cancelled_calls := set(self._server.server_state.tasks):
            await asyncio.wait(cancelled_calls, timeout=2)
        await self._proxy.aclose()
        await asyncio.to_thread(self._recorder.close)


class Proxy:
    """An ASGI application. `on_call` gets each model call once it has ended, however it ends."""

    def __init__(
        self, upstream: str, on_call: Callable[[Capture], object], *, repair_with: Checker | None = None
    ) -> None:
        self._upstream, self._on_call, self._checker = upstream, on_call, repair_with
        # No time limit for the reply: the application has its own, and then disconnects.
        self._client = httpx2.AsyncClient(
            timeout=httpx2.Timeout(None, connect=30),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=4),
        )

    async def aclose(self) -> None:
        await self._client.aclose()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            check_sender(request)
            if request.headers.get("upgrade", "").lower() == "websocket":
                raise RefusedError(501, "WebSockets are not relayed. Use HTTP, or connect to the provider.")
            url = _upstream_url(self._upstream, request)
            body = await read_body(request, MAX_BODY_BYTES)
        except RefusedError as error:
            await _error(error.status, str(error))(scope, receive, send)
            return
        except ClientDisconnect:
            return
        api = _api_of(request)
        secrets = find_secrets(scope["headers"], scope["query_string"])
        capture, began = Capture(api=api, request=body, secrets=secrets), perf_counter()
        relay = asyncio.create_task(self._relay(request, url, capture, send))
        # After the body, the next message is a disconnect. Cancelling then stops the model's work too.
        disconnect = asyncio.ensure_future(receive())
        disconnect.add_done_callback(lambda _: relay.cancel() if capture.is_abandoned else None)
        try:
            capture.is_abandoned = True  # Until the response has ended.
            await asyncio.wait([relay])
            if not relay.cancelled():
                relay.result()
        finally:
            relay.cancel()
            disconnect.cancel()
            capture.seconds = perf_counter() - began
            if api:
                self._on_call(capture)

    async def _relay(self, request: Request, url: str, capture: Capture, send: Send) -> None:
        # Ask only for encodings that we can decode. The application gets the response uncompressed.
        headers = _without(request.scope["headers"], b"accept-encoding", b"content-length")
        headers.append((b"accept-encoding", ", ".join(_ENCODINGS).encode()))
        try:
            # Not `build_request`, which would add the client's own headers and cookies.
            outgoing = httpx2.Request(request.method, url, headers=headers, content=capture.request)
            response = await self._client.send(outgoing, stream=True)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            capture.is_abandoned = False
            capture.failure = f"The proxy got no response from {self._upstream} ({type(error).__name__})."
            remedy = "Check that the server is running, and that --upstream is its base URL."
            await _error(502, f"{capture.failure} {remedy}")(request.scope, request.receive, send)
            return
        async with aclosing(response):
            capture.status = response.status_code
            capture.is_stream = (
                response.headers.get("content-type", "").lower().startswith("text/event-stream")
            )
            await self._respond(response, capture, send)

    async def _respond(self, response: httpx2.Response, capture: Capture, send: Send) -> None:
        headers = _without(response.headers.raw)
        encoding = response.headers.get("content-encoding", "").strip().lower()
        if encoding in _ENCODINGS:
            headers = _without(headers, b"content-encoding", b"content-length")
        elif encoding not in ("", "identity"):
            capture.encoding = encoding
        if capture.api:
            headers.append((b"x-workbench-run", capture.id.encode()))

        async def start(body: bytes, repair: RepairedResponse | None) -> None:
            sent = headers if repair is None else [*headers, *_repair_headers(repair)]
            if repair and repair.response is not None:
                body, sent, capture.was_repaired = repair.response, _without(sent, b"content-length"), True
            await send({"type": "http.response.start", "status": response.status_code, "headers": sent})
            if body:
                await send({"type": "http.response.body", "body": body, "more_body": True})

        # A repair needs the whole reply, and its headers come before the body, so the response is held back.
        skipped = self._why_not_repaired(capture)
        is_held = self._checker is not None and skipped is None
        if not is_held:
            await start(
                b"",
                RepairedResponse("unchecked", skipped) if self._checker and capture.api and skipped else None,
            )
        try:
            async for chunk in response.aiter_raw() if capture.encoding else response.aiter_bytes():
                if capture.api and not capture.encoding:
                    capture.add(chunk)
                if is_held and capture.is_too_large:
                    is_held = False
                    await start(
                        bytes(capture.response), RepairedResponse("unchecked", "The response is too large.")
                    )
                if not is_held:
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
        except httpx2.HTTPError as error:
            capture.failure = f"The upstream server's response broke off ({type(error).__name__})."
        if is_held:
            await start(bytes(capture.response), await asyncio.to_thread(self._repair, capture))
        capture.is_abandoned = False
        # If the response broke off, leave ours unfinished too. The server then drops the connection.
        if not capture.failure:
            await send({"type": "http.response.body", "body": b""})

    def _why_not_repaired(self, capture: Capture) -> str | None:
        if self._checker is None or not capture.api or capture.status != 200:
            return "The response is not a reply."
        if capture.encoding:
            return "The response is compressed in a way that was not asked for."
        try:
            if capture.is_stream and not self._checker.expects_structure(
                read_request(capture.api, capture.request)
            ):
                return "The request did not require structured output, so the stream was not held back."
        except WorkbenchError as error:
            return str(error)
        return None

    def _repair(self, capture: Capture) -> RepairedResponse:
        assert self._checker
        assert capture.api
        try:
            return repair_response(capture, read_request(capture.api, capture.request), self._checker)
        except Exception as error:  # noqa: BLE001 - The application must get its reply whatever goes wrong here.
            logging.getLogger("workbench").warning("A reply was not repaired: %s.", type(error).__name__)
            return RepairedResponse("unchecked", f"Checking the reply raised {type(error).__name__}.")


def _upstream_url(upstream: str, request: Request) -> str:
    """The upstream URL plus the request's path below `/v1`. The result is always below that URL."""
    path: str = request.scope["raw_path"].decode("latin-1")
    if not path.startswith(f"{_BASE_PATH}/"):
        raise RefusedError(404, f"The proxy serves only paths below {_BASE_PATH}. End the base URL with it.")
    if ".." in unquote(path).replace("\\", "/").split("/"):
        raise RefusedError(400, 'The path contains "..". Remove it.')
    path = path.removeprefix(_BASE_PATH)
    # Anthropic's SDKs add /v1 to their base URL. Accept both URLs with or without it, and send it once.
    if path.startswith(f"{_BASE_PATH}/") or "anthropic-version" in request.headers:
        upstream, path = upstream.removesuffix(_BASE_PATH), _BASE_PATH + path.removeprefix(_BASE_PATH)
    query: str = request.scope["query_string"].decode("latin-1")
    return upstream + path + (f"?{query}" if query else "")


def _api_of(request: Request) -> Api | None:
    path = request.scope["path"].rstrip("/")
    if request.method != "POST" or "/threads/" in path:  # OpenAI's threads have /messages too.
        return None
    if request.headers.get("content-encoding", "identity") != "identity":
        return None
    return next((name for name, api in APIS.items() if path.endswith(api.PATH)), None)


def _without(headers: Iterable[tuple[bytes, bytes]], *names: bytes) -> Headers:
    """The headers to pass on: all but these names and those about the connection."""
    pairs = [(name.lower(), value) for name, value in headers]
    listed = (
        part.strip().lower() for name, value in pairs if name == b"connection" for part in value.split(b",")
    )
    dropped = {*_CONNECTION_HEADERS, *names, *listed}
    return [(name, value) for name, value in pairs if name not in dropped]


def _repair_headers(repair: RepairedResponse) -> Headers:
    # The reason may quote the model. Escaping leaves only printable ASCII, so it cannot end the header.
    reason = shorten(repair.reason, _MAX_REASON_LENGTH).encode("unicode_escape").strip()
    return [(b"x-workbench-outcome", repair.outcome.encode()), (b"x-workbench-reason", reason)]


def _error(status: int, message: str) -> JSONResponse:
    """In a form that both OpenAI's and Anthropic's SDKs read."""
    error = {"type": "workbench_proxy_error", "message": f"workbench proxy: {message}"}
    return JSONResponse({"type": "error", "error": error}, status)
