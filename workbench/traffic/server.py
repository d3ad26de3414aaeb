"""Serve the proxy on a loopback port, with uvicorn."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette

from workbench.endpoints.resolve import find_endpoint
from workbench.endpoints.settings import clean_url
from workbench.errors import InputError
from workbench.history.store import History
from workbench.recipes.recipe import Recipe
from workbench.running.records import Run
from workbench.traffic.checking import Checker
from workbench.traffic.guards import BASE_PATH
from workbench.traffic.proxy import Proxy
from workbench.traffic.recorded_run import recorded_run
from workbench.traffic.recorder import CallRecorder

_HOST = "127.0.0.1"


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
        if target.hostname in (_HOST, "localhost") and target.port == port:
            raise InputError(
                "--upstream is the proxy's own address. Give the base URL that your app used before."
            )
        checker, price_list = Checker(schema, recipe), find_endpoint(None, self.upstream).prices
        history.check_writable()
        self._socket = _listen(port)
        self.url = f"http://{_HOST}:{self._socket.getsockname()[1]}{BASE_PATH}"
        self._recorder = CallRecorder(
            history, partial(recorded_run, checker=checker, price_list=price_list), on_run
        )
        self._proxy = Proxy(self.upstream, self._recorder.add, repair_with=checker if repair else None)
        app = Starlette(lifespan=self._lifespan)
        app.router.default = self._proxy  # It has no routes: every method and path goes to the proxy.
        config = uvicorn.Config(
            app,
            ws="none",
            log_config=None,
            log_level="critical",  # Its log would show query strings, which can hold a key.
            server_header=False,  # The upstream server's own headers are passed on.
            date_header=False,
            proxy_headers=False,
            timeout_keep_alive=120,  # Longer than clients keep a connection, so none is closed under them.
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)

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


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((_HOST, port), backlog=2048)
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
        ) from None
    # Connections inherit this. Without it, a small chunk can wait 40 ms for the previous one's ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
