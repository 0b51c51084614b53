"""Proxies and certificates. `models.test` exists only inside the proxy that each test starts on loopback."""

import asyncio
import ssl
import sys
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from urllib.parse import urlsplit

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from promptgauge.model.errors import CallFailed
from promptgauge.providers.transport import certificates
from promptgauge.providers.transport.client import Transport


@pytest.fixture
def certificate(tmp_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=models.test")
    now = datetime.now(UTC)
    hosts = x509.SubjectAlternativeName([x509.DNSName("models.test"), x509.IPAddress(ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    pem = serialization.Encoding.PEM
    (tmp_path / "cert.pem").write_bytes(
        builder.add_extension(hosts, critical=False).sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return str(tmp_path / "cert.pem")


async def relay(port, *, certificate=None, heads=None):
    """Passes connections on to `port`: as a TLS front with `certificate`, or as a proxy with `heads`."""

    async def copy(reader, writer):
        try:
            while data := await reader.read(65536):
                writer.write(data)
        finally:
            writer.close()

    async def serve(reader, writer):
        if heads is not None:
            heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer), return_exceptions=True)

    context = None
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
    server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=context)
    return server, server.sockets[0].getsockname()[1]


def ask_over_tls(bench, fake, certificate, heads=None):
    async def work(caller):
        front, port = await relay(urlsplit(fake.url).port, certificate=certificate)
        proxy, proxy_port = await relay(port, heads=heads)
        host = f"127.0.0.1:{port}" if heads is None else "models.test"
        bench.env |= {"OPENAI_BASE_URL": f"https://{host}/v1", "HTTPS_PROXY": f"http://me:pw@127.0.0.1:{proxy_port}"}
        try:
            return await caller.complete(bench.call("openai:m"))
        finally:
            front.close()
            proxy.close()

    return bench.run(work)


def test_a_call_goes_through_the_proxy_and_trusts_the_given_certificate(bench, fake, certificate):
    bench.env["SSL_CERT_FILE"] = certificate
    heads = []

    assert ask_over_tls(bench, fake, certificate, heads).text == "hello"
    assert heads[0].startswith("CONNECT models.test:443")
    assert "Basic bWU6cHc=" in heads[0]
    assert "sk-fake-key" not in heads[0]


@pytest.mark.skipif(sys.platform != "linux", reason="only here can a test stand in for the system's store")
def test_the_systems_certificates_are_trusted(bench, fake, certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", certificate)  # read by OpenSSL as its store; the run's `env` lacks it
    monkeypatch.setattr(certificates, "_context", certificates._context.__wrapped__)

    assert ask_over_tls(bench, fake, certificate).text == "hello"


def test_an_unknown_certificate_is_refused(bench, fake, certificate):
    with pytest.raises(CallFailed, match=r"not trusted.*SSL_CERT_FILE.*certificate verify failed"):
        ask_over_tls(bench, fake, certificate)
    assert fake.requests == []


def route(address, **env):
    async def made():
        transport = Transport(env, 1)
        try:
            return transport.route("POST", address, {})
        finally:
            await transport.close()

    return asyncio.run(made())


@pytest.mark.parametrize(("host", "proxied"), [("a.inside.test", False), ("127.0.0.1", False), ("outside.test", True)])
def test_no_proxy_and_loopback_are_reached_directly(host, proxied):
    found = route(f"http://{host}/v1", HTTP_PROXY="127.0.0.1:1", NO_PROXY="other.test, .inside.test")

    assert ("proxy" in found.options) is proxied


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ("http://h.test", "http://h.test/"),
        ("http://h.test/a%2Fb?sig=%2F%3A%7e+x&y=#top", "http://h.test/a%2Fb?sig=%2F%3A%7e+x&y="),
        ("https://me:pw@Bücher.test:8443/a b/../é?q={é} ", "https://xn--bcher-kva.test:8443/%C3%A9?q={%C3%A9}%20"),
        ("http://[::1]:9//a", "http://[::1]:9//a"),
    ],
)
def test_an_address_is_escaped_once_and_keeps_its_own_escapes(given, sent):
    assert str(route(given).url) == sent


def test_plain_http_tells_the_proxy_who_calls_on_every_request(bench):
    heads = []

    async def proxy(reader, writer):
        with suppress(asyncio.IncompleteReadError), closing(writer):
            while head := await reader.readuntil(b"\r\n\r\n"):
                heads.append(head.decode())
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")

    async def work(caller):
        # The caller hangs up first, since a server waits for its connections to end.
        async with await asyncio.start_server(proxy, "127.0.0.1", 0) as server, caller:
            bench.env["HTTP_PROXY"] = f"me:pw@127.0.0.1:{server.sockets[0].getsockname()[1]}"
            return [(await caller.complete(bench.call("http://models.test/ask"))).text for _ in range(2)]

    assert bench.run(work) == ["ok", "ok"]
    assert all(head.startswith("GET http://models.test/ask ") and "Basic bWU6cHc=" in head for head in heads)


def test_256_calls_are_in_flight_at_once(bench, fake):
    fake.script({"content": "held", "delay_ms": 100_000})

    async def work(caller):
        calls = [asyncio.create_task(caller.complete(bench.call())) for _ in range(256)]
        while fake.stats.requests < 256 and not any(call.done() for call in calls):
            await asyncio.wait(calls, timeout=0.02)
        for call in calls:
            call.cancel()
        await asyncio.wait(calls)

    bench.run(work)

    assert fake.stats.max_in_flight == 256


def test_a_reply_of_a_gigabyte_is_dropped_long_before_its_end(bench):
    piece = b" " * 2**20
    sent = []

    async def flood(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
        with suppress(ConnectionError), closing(writer):
            for _ in range(1024):
                writer.write(piece)
                await writer.drain()
                sent.append(len(piece))

    async def work(caller):
        async with await asyncio.start_server(flood, "127.0.0.1", 0) as server:
            address = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
            await caller.complete(bench.call("openai:m", config={"apiBaseUrl": address}))

    with pytest.raises(CallFailed, match="larger than 16 MB"):
        bench.run(work)
    assert sum(sent) < 64 * 2**20
