"""`workbench serve`: each recipe as an HTTP endpoint."""

import asyncio
import hmac
import json
import logging
import math
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from workbench.core.attachments import Attachment, attached, documents_in
from workbench.core.label_columns import is_label_column
from workbench.core.messages import ContextOverflowError, EndpointError
from workbench.core.values import Json, shorten, walk
from workbench.errors import HistoryError, InputError, WorkbenchError
from workbench.files.datasets import is_filled
from workbench.history.store import History
from workbench.recipes.lint import require_sendable
from workbench.recipes.lint.inputs import stand_in_row
from workbench.recipes.plan import Plan, make_plan
from workbench.recipes.prompt import variables
from workbench.recipes.recipe import Recipe
from workbench.recipes.rows import as_row
from workbench.running.connection import ConnectedModels, Connection
from workbench.running.events import RunEvent, Watch
from workbench.running.loop import AttemptLoop
from workbench.running.records import Run
from workbench.running.storing import GroupedStore
from workbench.serving.many import checked_value, review_as_data, why_unusable
from workbench.serving.openapi import openapi_document, path_of
from workbench.traffic.guards import (
    HOST,
    LOOPBACK_NAMES,
    RefusedError,
    check_sender,
    listen,
    quiet_server,
    read_body,
)

TOKEN_VARIABLE = "WORKBENCH_SERVE_TOKEN"

_SHORTEST_TOKEN = 16
_BODY_SECONDS = 60  # A client that stalls must not hold its place for ever.
_MAX_DEPTH = 50
_SECONDS_BETWEEN_PARTIALS = 0.05  # Each is the whole value so far, so all of them would be quadratic.
_DATA_URL = re.compile(r"data:[^,\s]{0,200};base64,[A-Za-z0-9+/=\r\n]*")
_ERROR_HEADERS = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "1"}}

logger = logging.getLogger("workbench")


class RecipeServer:
    """Creating one checks the recipes and models, and opens the port. Port 0 takes any free one."""

    def __init__(
        self,
        recipes: Sequence[Recipe],
        connection: Connection,
        history: History,
        *,
        host: str = HOST,
        port: int = 0,
        token: str | None = None,
        schema: Any = None,
        max_requests: int = 256,
        max_body_bytes: int = 10_000_000,
        on_run: Callable[[Run], object] = lambda run: None,
    ) -> None:
        if host not in LOOPBACK_NAMES and len(token or "") < _SHORTEST_TOKEN:
            raise InputError(
                f"On {host}, other machines could spend your credit. Set {TOKEN_VARIABLE} to a secret of "
                f"{_SHORTEST_TOKEN} characters or more, which callers then send as a bearer token."
            )
        self.plans: dict[str, Plan] = {}  # By name.
        self.warnings: list[str] = []
        for recipe in recipes:
            self._add(make_plan(connection.apply(recipe), schema=schema))
        served = [plan.recipe for plan in self.plans.values()]
        limits = replace(connection.limits, concurrency=max_requests)
        self._models = ConnectedModels(replace(connection, limits=limits), served)
        history.check_writable()
        self._store, self._on_run, self._token = GroupedStore(history), on_run, token
        self._max_requests, self._max_body_bytes = max_requests, max_body_bytes
        self._in_flight = 0
        self._openapi = openapi_document(served, has_token=bool(token))
        self._socket = listen(port, host)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._socket.getsockname()[1]}"
        app = Starlette(lifespan=self._lifespan)
        app.router.default = self._handle
        self._server = quiet_server(app)

    def _add(self, plan: Plan) -> None:
        recipe, name = plan.recipe, plan.recipe.name
        if name in self.plans:
            raise InputError(f"The path {path_of(name)} is taken. Give one recipe another `name`.")
        self.plans[name] = plan
        self.warnings += map(str, require_sendable(recipe, [stand_in_row(recipe)]))

    def serve(self) -> None:
        """Returns after `stop` or a signal, once the requests in flight are answered."""
        self._server.run(sockets=[self._socket])

    def stop(self) -> None:
        self._server.should_exit = True

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        async with self._models:
            yield

    async def _handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            # A web page cannot know the token, so with one the server may be reached under any name.
            check_sender(request, any_host=bool(self._token))
            name, is_get = scope["path"].removeprefix("/"), request.method in ("GET", "HEAD")
            if is_get and name == "health":  # A load balancer has no token. A recipe takes only POST.
                await _json({"status": "ok"})(scope, receive, send)
                return
            self._check_token(request)
            if is_get and name == "openapi.json":
                await _json(self._openapi)(scope, receive, send)
            elif request.method == "POST" and name in self.plans:
                await self._answer(request, self.plans[name], send)
            elif name in (*self.plans, "health", "openapi.json"):
                method = "POST" if name in self.plans else "GET"
                raise RefusedError(405, f"This path takes {method}, not {shorten(request.method)}.")
            else:
                paths = ", ".join(map(path_of, self.plans))
                raise RefusedError(404, f"There is no such recipe. POST to {paths}, or GET /openapi.json.")
        except RefusedError as error:
            await _json({"error": str(error)}, error.status)(scope, receive, send)
        except ClientDisconnect:
            pass

    def _check_token(self, request: Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if self._token and not (
            scheme.lower() == "bearer" and hmac.compare_digest(given.encode("latin-1"), self._token.encode())
        ):
            raise RefusedError(401, "The token is missing or wrong. Send `Authorization: Bearer TOKEN`.")

    async def _answer(self, request: Request, plan: Plan, send: Send) -> None:
        if self._in_flight >= self._max_requests:
            raise RefusedError(503, f"{self._max_requests} requests are in flight. Try again shortly.")
        self._in_flight += 1
        try:
            events = _Events() if "text/event-stream" in request.headers.get("accept", "").lower() else None
            loop = await self._prepare(request, plan, events.add if events else None)
            running = asyncio.create_task(self._run(loop, plan.recipe))
            # After the body, the next message is a disconnect. Nobody then waits for the model's work.
            disconnect = asyncio.ensure_future(request.receive())
            disconnect.add_done_callback(lambda _: running.cancel())
            try:
                if events:
                    await events.send_all(running, self._answer_body, send)
                    return
                await asyncio.wait([running])
                if not running.cancelled():
                    run = running.result()
                    response = _json(self._answer_body(run), _status(run, loop.endpoint_error))
                    await response(request.scope, request.receive, send)
            finally:
                disconnect.cancel()
        finally:
            self._in_flight -= 1

    async def _prepare(self, request: Request, plan: Plan, watch: Watch | None) -> AttemptLoop:
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                body = await read_body(request, self._max_body_bytes)
        except TimeoutError:
            raise RefusedError(408, f"The body did not arrive within {_BODY_SECONDS} s.") from None
        try:
            row = _input_row(plan.recipe, _parse(body))
            if documents_in(row):  # Reading one would hold up every other request.
                loop = await asyncio.to_thread(AttemptLoop, plan, row, watch=watch)
            else:
                loop = AttemptLoop(plan, row, watch=watch)
            if loop.has_pictures:
                await self._models.require_sight(plan.recipe)
        except WorkbenchError as error:
            raise RefusedError(422, str(error)) from None
        return loop

    async def _run(self, loop: AttemptLoop, recipe: Recipe) -> Run:
        try:
            return await loop.run(self._models.for_run(recipe, 0), self._record)
        except Exception as error:
            if not isinstance(run := getattr(error, "run", None), Run):
                raise
            return run  # A validator of the user's class raised, which the run says.

    def _answer_body(self, run: Run) -> dict[str, Json]:
        has_review, error = run.recipe.review is not None, why_unusable(run)
        if error and run.error and self._token:
            # A provider's words name its address and the account, which are not for other machines.
            error = f"The model could not answer. The server's history has the cause, under the id {run.id}."
        return {
            "id": run.id,
            "outcome": run.outcome,
            "value": checked_value(run),
            **(review_as_data(run) if has_review else {"needs_review": True, "doubts": []}),
            "error": error,
        }

    async def _record(self, run: Run) -> None:
        try:
            await self._store.store(run)
        except HistoryError as error:  # The answer is paid for, and the caller still wants it.
            logger.error("Run %s was answered but not stored. %s", run.id, error)
        self._on_run(run)


class _Events:
    """One run's server-sent events. Of the partial values that wait to be sent, only the newest is kept."""

    def __init__(self) -> None:
        self._waiting: list[RunEvent[Any]] = []
        self._has_news = asyncio.Event()

    def add(self, event: RunEvent[Any]) -> None:
        if event.kind == "done":  # It is made from the run, which exists however the run ends.
            return
        if event.kind == "partial" and self._waiting and self._waiting[-1].kind == "partial":
            self._waiting.pop()
        self._waiting.append(event)
        self._has_news.set()

    async def send_all(
        self, running: asyncio.Task[Run], answer_body: Callable[[Run], dict[str, Json]], send: Send
    ) -> None:
        async def write(event: Mapping[str, Json]) -> None:
            # ASCII, because some clients would end a line at a character such as U+2028.
            text = f"event: {event['kind']}\ndata: {json.dumps(event)}\n\n"
            await send({"type": "http.response.body", "body": text.encode(), "more_body": True})

        headers = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-store")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        running.add_done_callback(lambda _: self._has_news.set())
        attempt = 1
        while self._waiting or not running.done():
            await self._has_news.wait()
            self._has_news.clear()
            events, self._waiting = self._waiting, []
            for event in events:
                attempt = event.attempt
                await write(event.to_dict())
            await asyncio.wait([running], timeout=_SECONDS_BETWEEN_PARTIALS)
        if not running.cancelled():
            await write({"kind": "done", "attempt": attempt, **answer_body(running.result())})
        await send({"type": "http.response.body", "body": b""})


def _parse(body: bytes) -> Json:
    def finite(text: str) -> float:
        if not math.isfinite(number := float(text)):
            raise ValueError(f"{shorten(text)} is not a finite number")
        return number

    too_deep = RefusedError(400, f"The body is nested more than {_MAX_DEPTH} levels deep. Flatten it.")
    try:
        data = json.loads(body, parse_float=finite, parse_constant=finite)
    except ValueError as error:
        raise RefusedError(400, f"The body is not JSON: {error}. Send an object with the inputs.") from None
    except RecursionError:
        raise too_deep from None
    if any(len(location) > _MAX_DEPTH for location, _ in walk(data)):
        raise too_deep
    return data


def _input_row(recipe: Recipe, data: Json) -> dict[str, Any]:
    """A caller's string is only ever text, or a file's own content. A caller cannot label its input."""
    names = variables(recipe)
    if isinstance(data, str):
        data = {names[0] if len(names) == 1 else "input": data}
    if not isinstance(data, dict):
        raise InputError(f"The body must be a JSON object, with the keys {', '.join(names) or 'input'}.")
    row = {name: cell for name, cell in data.items() if name in names or not is_label_column(name)}
    for column in recipe.prompt.attachment_columns:
        if not all(isinstance(file, str) and file.startswith("data:") for file in attached(row.get(column))):
            raise InputError(
                f"The input {column} must be a file's content as a data URL, such as "
                "data:application/pdf;base64,…. Paths and web addresses are not opened."
            )
    for name in set(names) - set(recipe.prompt.attachment_columns):
        if isinstance(cell := row.get(name), str) and _DATA_URL.fullmatch(cell):
            row[name] = Attachment.from_data_url(cell)
    if names and not is_filled({name: row.get(name) for name in names}):
        raise InputError(f"The body has nothing under {', '.join(map(repr, names))}. Fill it in.")
    return as_row(recipe, row)


def _status(run: Run, error: EndpointError | None) -> int:
    """A bad reply is an outcome, and no fault of HTTP."""
    if run.outcome != "error":
        return 200
    if isinstance(error, ContextOverflowError):
        return 413
    return 502 if error else 500


def _json(data: Json, status: int = 200) -> Response:
    return Response(json.dumps(data), status, _ERROR_HEADERS.get(status), "application/json")
