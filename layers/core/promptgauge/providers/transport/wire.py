"""HTTP: httpx's requests over aiohttp's connections, with one deadline and one size limit for a whole reply."""

import asyncio
import base64
import ssl
import zlib
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from promptgauge.providers.failures import Failure
from promptgauge.providers.transport.importing import import_http
from promptgauge.providers.vendors.endpoint import is_loopback
from promptgauge.providers.vendors.replies import MAX_REPLY_BYTES

import_http()

import aiohttp  # noqa: E402
import httpx  # noqa: E402
from httpx_aiohttp import AiohttpTransport  # noqa: E402

_EXTENSIONS = {"timeout": {"connect": 15.0}}
_TOO_LARGE = f"The reply is larger than {MAX_REPLY_BYTES // 2**20} MB."
_NEVER_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)


class Route(NamedTuple):
    """All of a request but its body, parsed once."""

    method: str
    url: httpx.URL
    headers: dict[str, str]
    transport: AiohttpTransport


class _Address(httpx.URL):
    """The transport asks for its text with every request."""

    @cached_property
    def _text(self) -> str:
        return super().__str__()

    def __str__(self) -> str:
        return self._text


class _Request(httpx.Request):
    """Skips httpx's parsing of the address and headers, which takes a fifth of a call's CPU time."""

    def __init__(self, route: Route, body: bytes) -> None:
        self.method, self.url, self.extensions = route.method, route.url, _EXTENSIONS
        self.headers = route.headers  # type: ignore[assignment]
        self._body = body

    @property
    def content(self) -> bytes:
        return self._body


class Wire:
    def __init__(self, env: Mapping[str, str], deadline_s: float) -> None:
        self._env = env
        self._deadline_s = deadline_s
        self._transports: dict[tuple[str, str | None], AiohttpTransport] = {}

    def route(self, method: str, address: str, headers: Mapping[str, str]) -> Route:
        try:
            url = httpx.URL(address)
            sent = {"user-agent": "promptgauge", "accept": "*/*", **headers, "accept-encoding": "identity"}
            if url.userinfo:
                sent.setdefault("authorization", f"Basic {base64.b64encode(unquote(url.userinfo).encode()).decode()}")
                url = url.copy_with(userinfo=b"")
            return Route(method, _Address(url), sent, self._transport(url))
        except (httpx.InvalidURL, ValueError) as problem:
            raise Failure("final", f"The address, the proxy or a header cannot be used: {problem}") from None

    async def send(self, route: Route, body: bytes) -> tuple[httpx.Response, bytes]:
        try:
            # Gateways pad slow replies with spaces, which would reset a timeout on each read.
            async with asyncio.timeout(self._deadline_s):
                response = await route.transport.handle_async_request(_Request(route, body))
                return response, await _read(response)
        except TimeoutError:
            raise Failure("final", f"No complete reply within {self._deadline_s:g} s.") from None
        except (httpx.HTTPError, aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, ValueError) as problem:
            cause = problem.__cause__ or problem
            # The text of a response error holds the whole address, whose query may hold a key.
            text = cause.message if isinstance(cause, aiohttp.ClientResponseError) else str(cause)
            if isinstance(cause, _NEVER_CONNECTED):
                raise Failure("unreachable", str(getattr(cause, "os_error", text))) from None
            raise Failure("passing", f"The connection broke: {text or type(cause).__name__}") from None

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()

    def _transport(self, url: httpx.URL) -> AiohttpTransport:
        proxy = self._proxy(url)
        if (url.scheme, proxy) not in self._transports:
            secure = url.scheme == "https" or urlsplit(proxy or "").scheme == "https"
            self._transports[url.scheme, proxy] = AiohttpTransport(
                # An empty context trusts nobody, and spares plain HTTP the loading of every certificate.
                verify=self._certificates() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                limits=httpx.Limits(max_connections=None, keepalive_expiry=15),
                proxy=httpx.Proxy(proxy) if proxy else None,
            )
        return self._transports[url.scheme, proxy]

    def _proxy(self, url: httpx.URL) -> str | None:
        proxy = self._setting(f"{url.scheme}_proxy") or self._setting("all_proxy")
        if not proxy or is_loopback(url.host):
            return None
        from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

        if proxy_bypass_environment(url.netloc.decode(), {"no": self._setting("no_proxy")}):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"

    def _setting(self, name: str) -> str:
        return (self._env.get(name) or self._env.get(name.upper(), "")).strip()

    def _certificates(self) -> ssl.SSLContext:
        file, folder = self._env.get("SSL_CERT_FILE") or None, self._env.get("SSL_CERT_DIR") or None
        if not (file or folder):
            return httpx.create_ssl_context(trust_env=False)
        try:
            return ssl.create_default_context(cafile=file, capath=folder)
        except OSError as problem:
            raise Failure("final", f"Cannot read the certificates in SSL_CERT_FILE ({file}): {problem}") from None


async def _read(response: httpx.Response) -> bytes:
    stream = response.stream
    assert isinstance(stream, httpx.AsyncByteStream)
    chunks, size = [], 0
    try:
        async for chunk in stream:
            size += len(chunk)
            if size > MAX_REPLY_BYTES:
                raise Failure("final", _TOO_LARGE)
            chunks.append(chunk)
    except BaseException:  # a reply that is read to its end gives its connection back by itself
        await stream.aclose()
        raise
    return _unpacked(b"".join(chunks), response.headers.get("content-encoding", "").strip().lower())


def _unpacked(body: bytes, encoding: str) -> bytes:
    """Some servers compress a reply though they were asked not to."""
    if not body or encoding not in ("gzip", "x-gzip", "deflate", "br", "zstd", "compress"):
        return body
    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)
    try:
        content = unpacker.decompress(body, MAX_REPLY_BYTES + 1)
    except zlib.error:
        content = b""
    if len(content) > MAX_REPLY_BYTES:
        raise Failure("final", _TOO_LARGE)
    if not unpacker.eof or unpacker.unused_data:
        raise Failure("final", f"The reply is compressed ({encoding}), and cannot be unpacked.")
    return content
