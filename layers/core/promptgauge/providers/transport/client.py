"""HTTP for model calls, with one deadline and one size limit for a whole reply."""

import asyncio
import zlib
from base64 import b64encode
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import SplitResult, quote, unquote, urlsplit

import aiohttp
from yarl import URL

from promptgauge.model.errors import SetupError
from promptgauge.providers.encoding import MAX_REPLY_BYTES
from promptgauge.providers.failures import Failure
from promptgauge.providers.transport.addresses import host_of, is_loopback
from promptgauge.providers.transport.certificates import trusted_certificates

_CONNECT_S = 15
_TOO_LARGE = f"The reply is larger than {MAX_REPLY_BYTES // 2**20} MB."
_NEVER_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)
# What a browser leaves as it is in a path. yarl would also undo escapes, which breaks an address that is signed.
_UNESCAPED = "!$%&'()*+,/:;=@[\\]^|"


class Route(NamedTuple):
    """All of a request but its body, parsed once."""

    method: str
    url: URL
    headers: dict[str, str]
    # aiohttp's arguments for the certificates and the proxy.
    options: dict[str, Any]


class Transport:
    """Make it inside the event loop."""

    def __init__(self, env: Mapping[str, str], deadline_s: float) -> None:
        self._env = env
        self._deadline_s = deadline_s
        self._client = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_S, sock_connect=_CONNECT_S),
            skip_auto_headers=["Content-Type"],
            auto_decompress=False,
        )

    def route(self, method: str, address: str, headers: Mapping[str, str]) -> Route:
        sent = {"user-agent": "promptgauge", "accept": "*/*", **headers, "accept-encoding": "identity"}
        options: dict[str, Any] = {}
        try:
            target = urlsplit(address)
            sent = _credentials("authorization", target) | sent
            if proxy := self._proxy(target):
                options["proxy"] = _url(proxy).origin()
                # aiohttp sends `proxy_headers` only when it asks for a tunnel, which plain HTTP does without.
                to_proxy = options.setdefault("proxy_headers", {}) if target.scheme == "https" else sent
                to_proxy |= _credentials("proxy-authorization", proxy)
            if target.scheme == "https" or (proxy and proxy.scheme == "https"):
                options["ssl"] = trusted_certificates(self._env)
            return Route(method, _url(target), sent, options)
        except SetupError as problem:
            raise Failure("final", problem.detail) from None
        except ValueError as problem:
            raise Failure("final", f"The address, the proxy or a header cannot be used: {problem}") from None

    async def send(
        self, route: Route, body: bytes, deadline_s: float | None = None
    ) -> tuple[aiohttp.ClientResponse, bytes]:
        """A redirect is not followed, since the key would go with it."""
        method, url, headers, options = route
        deadline_s = deadline_s or self._deadline_s
        try:
            # Gateways pad slow replies with spaces, which would reset a timeout on each read.
            async with (
                asyncio.timeout(deadline_s),
                self._client.request(
                    method, url, headers=headers, data=body or None, allow_redirects=False, **options
                ) as response,
            ):
                return response, await _read(response)
        except aiohttp.ClientConnectorCertificateError as problem:
            raise Failure("untrusted", str(problem.certificate_error)) from None
        except _NEVER_CONNECTED as problem:
            raise Failure("unreachable", str(getattr(problem, "os_error", _cause(problem)))) from None
        except TimeoutError:
            raise Failure("final", f"No complete reply within {deadline_s:g} s.") from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, ValueError) as problem:
            raise Failure("passing", f"The connection broke: {_cause(problem)}") from None

    async def close(self) -> None:
        await self._client.close()

    def _proxy(self, target: SplitResult) -> SplitResult | None:
        setting = self._setting(f"{target.scheme}_proxy") or self._setting("all_proxy")
        if not setting or is_loopback(target.hostname):
            return None
        from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

        if proxy_bypass_environment(host_of(target), {"no": self._setting("no_proxy")}):
            return None
        proxy = urlsplit(setting if "://" in setting else f"http://{setting}")
        if proxy.scheme not in ("http", "https", "socks5", "socks5h"):
            raise ValueError(f"Unknown scheme for a proxy: {proxy.scheme}")
        return proxy

    def _setting(self, name: str) -> str:
        return (self._env.get(name) or self._env.get(name.upper(), "")).strip()


def _url(address: SplitResult) -> URL:
    """Without its user name and password."""
    path, query = quote(address.path or "/", _UNESCAPED), quote(address.query, _UNESCAPED + "?`{}")
    return URL(f"{address.scheme}://{host_of(address)}").join(URL.build(path=path, query_string=query, encoded=True))


def _credentials(header: str, address: SplitResult) -> dict[str, str]:
    if not (address.username or address.password):
        return {}
    pair = unquote(f"{address.username}:{address.password or ''}")
    return {header: f"Basic {b64encode(pair.encode()).decode()}"}


def _cause(problem: Exception) -> str:
    # The text of a response error holds the whole address, whose query may hold a key.
    text = problem.message if isinstance(problem, aiohttp.ClientResponseError) else str(problem)
    return text or type(problem).__name__


async def _read(response: aiohttp.ClientResponse) -> bytes:
    chunks, size = [], 0
    while chunk := await response.content.readany():
        size += len(chunk)
        if size > MAX_REPLY_BYTES:
            raise Failure("final", _TOO_LARGE)
        chunks.append(chunk)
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
