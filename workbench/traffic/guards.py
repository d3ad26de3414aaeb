"""Which requests the proxy accepts, and the one address that it sends them to."""

from urllib.parse import unquote, urlsplit

from starlette.requests import Request

from workbench.traffic.capture import MAX_BODY_BYTES

BASE_PATH = "/v1"

_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")


class RefusedError(Exception):
    """The proxy answers this request itself, with an HTTP error."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def check_sender(request: Request) -> None:
    """Any web page can make a browser send requests to a local port. These checks refuse them."""
    if not _is_loopback(f"//{request.headers.get('host', '')}"):
        raise RefusedError(403, "The Host header must be 127.0.0.1 or localhost. Use that in the base URL.")
    if "origin" in request.headers and not _is_loopback(request.headers["origin"]):
        raise RefusedError(403, "Requests from web pages on other sites are refused.")


def upstream_url(upstream: str, request: Request) -> str:
    """The upstream URL plus the request's path below `/v1`. The result is always below that URL."""
    path: str = request.scope["raw_path"].decode("latin-1")
    if not path.startswith(f"{BASE_PATH}/"):
        raise RefusedError(404, f"The proxy serves only paths below {BASE_PATH}. End the base URL with it.")
    if ".." in unquote(path).replace("\\", "/").split("/"):
        raise RefusedError(400, 'The path contains "..". Remove it.')
    path = path.removeprefix(BASE_PATH)
    # Anthropic's SDKs add /v1 to their base URL. Accept both URLs with or without it, and send it once.
    if path.startswith(f"{BASE_PATH}/") or "anthropic-version" in request.headers:
        upstream, path = upstream.removesuffix(BASE_PATH), BASE_PATH + path.removeprefix(BASE_PATH)
    query: str = request.scope["query_string"].decode("latin-1")
    return upstream + path + (f"?{query}" if query else "")


async def read_body(request: Request) -> bytes:
    too_large = RefusedError(413, f"The request is over {MAX_BODY_BYTES:,} bytes. Send a smaller one.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():  # A chunked request does not state its length.
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)


def _is_loopback(url: str) -> bool:
    try:
        return urlsplit(url).hostname in _LOOPBACK_NAMES
    except ValueError:
        return False
