"""What keeps a local server local: its address, who may call it, and how much they may send."""

import socket
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request

from workbench.errors import InputError

HOST = "127.0.0.1"
LOOPBACK_NAMES = (HOST, "localhost", "::1")


class RefusedError(Exception):
    """The server answers the request with this HTTP error."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def listen(port: int, host: str = HOST) -> socket.socket:
    """Port 0 takes any free one."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another with --port"
            + ("." if host == HOST else ", or check --host.")
        ) from None
    # Connections inherit this. Without it, a small chunk can wait 40 ms for the previous one's ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def quiet_server(app: Starlette, **settings: Any) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        ws="none",
        log_config=None,
        log_level="critical",  # Its log would show query strings, which can hold a key.
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=120,  # Longer than clients keep a connection, so none is closed under them.
        **settings,
    )
    return uvicorn.Server(config)


def check_sender(request: Request, *, any_host: bool = False) -> None:
    """Any web page can make a browser send requests to a local port. These checks refuse them."""
    if not any_host and not _is_loopback(f"//{request.headers.get('host', '')}"):
        raise RefusedError(403, "The Host header must be 127.0.0.1 or localhost. Use that in the base URL.")
    if "origin" in request.headers and not _is_loopback(request.headers["origin"]):
        raise RefusedError(403, "Requests from web pages on other sites are refused.")


async def read_body(request: Request, max_bytes: int) -> bytes:
    too_large = RefusedError(413, f"The request is over {max_bytes:,} bytes. Send a smaller one.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():  # A chunked request does not state its length.
        body += chunk
        if len(body) > max_bytes:
            raise too_large
    return bytes(body)


def _is_loopback(url: str) -> bool:
    try:
        return urlsplit(url).hostname in LOOPBACK_NAMES
    except ValueError:
        return False
