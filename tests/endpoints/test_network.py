"""Certificates, proxies and connections, on loopback. A process reads its certificates and proxies once."""

import gzip
import json
import os
import select
import shutil
import socket
import ssl
import subprocess
import sys
import threading
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from tests.support.server import Raw, Server
from workbench import Recipe, run
from workbench.endpoints import transport

PROGRAM = """
import sys
from workbench import Recipe, run
result = run(Recipe(), "Hello", model="scripted", base_url=sys.argv[1])
print(result.error or result.value)
"""


@pytest.fixture
def certificate(tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("openssl makes the certificate.")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    return tmp_path / "certificate.pem"


@pytest.fixture
def secure(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_name("key.pem"))
    with Server(tls=context) as server:
        yield server


class Socks(StreamRequestHandler):
    """SOCKS 5 with a password. Whatever it is asked for, it leads to its `target` port on loopback."""

    def handle(self):
        read = self.rfile.read
        read(read(2)[1])
        self.wfile.write(b"\5\2")
        login = read(read(2)[1]), read(read(1)[0])
        if login != (b"me", b"p@ss"):
            self.wfile.write(b"\1\1")
            return
        self.wfile.write(b"\1\0")
        is_name = read(4)[3] == 3
        self.server.hosts.append(read(read(1)[0]).decode() if is_name else socket.inet_ntoa(read(4)))
        read(2)
        with socket.create_connection(("127.0.0.1", self.server.target)) as far:
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@pytest.fixture
def socks():
    with ThreadingTCPServer(("127.0.0.1", 0), Socks) as proxy:
        proxy.daemon_threads, proxy.hosts = True, []
        proxy.address = f"me:p%40ss@127.0.0.1:{proxy.server_address[1]}"
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield proxy
        proxy.shutdown()


@pytest.fixture(autouse=True)
def _no_proxy_yet(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    transport._proxy_for.cache_clear()
    yield
    transport._proxy_for.cache_clear()


def port_of(server):
    return server._http.server_port


def sent(url):
    return run(Recipe(), "Hello", model="scripted", base_url=url)


def printed(server, **variables):
    command = [sys.executable, "-c", PROGRAM, server.url]
    return subprocess.check_output(command, env=os.environ | variables, text=True, timeout=120)


def test_a_certificate_is_trusted_through_ssl_cert_file(secure, certificate):
    assert printed(secure, SSL_CERT_FILE=str(certificate)) == "{'answer': 'scripted'}\n"


def test_an_untrusted_server_gets_no_request_and_the_error_names_the_remedy(secure):
    error = printed(secure)
    assert ("not trusted" in error, "SSL_CERT_FILE" in error, secure.requests) == (True, True, [])


def test_a_missing_file_of_certificates_is_named(secure, tmp_path):
    assert "SSL_CERT_FILE names no file" in printed(secure, SSL_CERT_FILE=str(tmp_path / "gone.pem"))


@pytest.mark.parametrize("scheme", ["socks5", "socks5h"])
def test_a_socks_proxy_is_used_and_resolves_the_name(server, socks, monkeypatch, scheme):
    socks.target = port_of(server)
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://{socks.address}")
    results = [sent(server.url.replace("127.0.0.1", "localhost")) for _ in range(2)]
    assert [(each.outcome, each.requests) for each in results] == [("valid", 1)] * 2
    assert socks.hosts == ["localhost"]


def test_certificates_are_checked_through_a_socks_proxy(secure, certificate, socks):
    socks.target, proxy = port_of(secure), f"socks5://{socks.address}"
    assert "not trusted" in printed(secure, HTTPS_PROXY=proxy)
    assert "scripted" in printed(secure, HTTPS_PROXY=proxy, SSL_CERT_FILE=str(certificate))
    assert (len(socks.hosts), len(secure.requests)) == (2, 1)


@pytest.mark.parametrize("address", ["me:hidden@127.0.0.1:{port}", "me:hidden@127.0.0.1:none"])
def test_a_socks_proxy_that_cannot_be_used_is_named_without_its_password(server, socks, monkeypatch, address):
    monkeypatch.setenv("ALL_PROXY", "socks5://" + address.format(port=socks.server_address[1]))
    result = sent(server.url)
    assert ("proxy" in result.error, "hidden" in result.error, result.requests) == (True, False, 0)


@pytest.mark.parametrize(
    ("no_proxy", "is_direct"),
    [
        ("127.0.0.1", True),
        ("example.com, 127.0.0.0/8", True),
        ("example.com,*", True),
        ("127.0.0.1:{port}", True),
        ("http://127.0.0.1", True),
        ("https://127.0.0.1", False),
        ("127.0.0.1:1,10.0.0.0/8,::1,,*.example.com", False),
    ],
)
def test_no_proxy(server, monkeypatch, no_proxy, is_direct):
    with Server() as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"me:secret@127.0.0.1:{port_of(proxy)}")
        monkeypatch.setenv("NO_PROXY", no_proxy.format(port=port_of(server)))
        assert sent(server.url).outcome == "valid"
    logins = [request.headers.get("proxy-authorization") for request in (*server.requests, *proxy.requests)]
    assert (bool(server.requests), logins) == (is_direct, [None if is_direct else "Basic bWU6c2VjcmV0"])


def test_no_password_from_netrc_is_sent(server, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login me password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert sent(server.url).outcome == "valid"
    assert "authorization" not in server.requests[0].headers


def test_openais_own_variables_become_headers(server, monkeypatch):
    variables = {"BASE_URL": server.url, "ORG_ID": "org-1\n", "PROJECT_ID": "p-1", "CUSTOM_HEADERS": "X-A: b"}
    for name, value in variables.items():
        monkeypatch.setenv(f"OPENAI_{name}", value)
    assert run(Recipe(), "Hello", model="openai/m").outcome == "valid"
    headers = server.requests[0].headers
    assert [headers[name] for name in ("openai-organization", "openai-project", "x-a")] == [
        "org-1",
        "p-1",
        "b",
    ]


@pytest.mark.parametrize(
    ("kind", "form"), [("application/json", "{}"), ("text/event-stream", "data: {}\n\n")]
)
def test_a_compressed_reply_is_read(server, kind, form):
    body = json.dumps({"choices": [{"message": {"content": "[1]"}, "finish_reason": "stop"}]})
    server.say(Raw(gzip.compress(form.format(body).encode()), kind, headers={"Content-Encoding": "gzip"}))
    assert sent(server.url).value == [1]


def test_a_connection_that_the_server_closed_while_idle_is_replaced(server):
    sent(server.url)
    for connection in list(server._connections):
        connection.shutdown(socket.SHUT_RDWR)
    assert (sent(server.url).outcome, len(server.requests), server.connections) == ("valid", 2, 2)
