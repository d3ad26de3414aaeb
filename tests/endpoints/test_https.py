"""HTTPS on loopback. A process reads its trusted certificates once, so each test starts one."""

import os
import shutil
import ssl
import subprocess
import sys

import pytest

from tests.support.server import Server

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="It makes the certificate.")

PROGRAM = """
import sys
from workbench import Recipe, run
result = run(Recipe(), "Hello", model="scripted", base_url=sys.argv[1])
print(result.error or result.value)
"""


@pytest.fixture
def certificate(tmp_path):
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


def printed(server, **variables):
    command = [sys.executable, "-c", PROGRAM, server.url]
    return subprocess.check_output(command, env=os.environ | variables, text=True, timeout=120)


def test_a_certificate_is_trusted_through_ssl_cert_file(secure, certificate):
    assert printed(secure, SSL_CERT_FILE=str(certificate)) == "{'answer': 'scripted'}\n"


def test_an_untrusted_server_gets_no_request_and_the_error_names_the_remedy(secure):
    error = printed(secure)
    assert ("not trusted" in error, "SSL_CERT_FILE" in error, secure.requests) == (True, True, [])
