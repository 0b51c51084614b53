"""Takes OTLP over HTTP on loopback, on threads of its own: an app in this process may block while it exports."""

import hmac
import os
import threading
from contextlib import suppress
from functools import cache
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from promptgauge.model.errors import SetupError
from promptgauge.providers.tracing.otlp import MAX_EXPORT_BYTES, BadExport, read_export, too_large
from promptgauge.providers.tracing.trace import Trace

TOKEN_HEADER = "x-promptgauge-token"
# From a process that serves one call, it ties every span to that call, whatever the span's own trace id.
TRACE_HEADER = "x-promptgauge-trace"
_PATHS = ("/v1/traces", "/v1/metrics", "/v1/logs")


class Inbox:
    """What one run is waiting for."""

    def __init__(self, token: str) -> None:
        self.token = token
        self.traces: dict[str, Trace] = {}


class Receiver(ThreadingTCPServer):
    allow_reuse_address = os.name != "nt"  # there it would let two programs have the port
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.port: int = self.server_address[1]
        self.inboxes: list[Inbox] = []
        # Why the last export that belonged to no known call was refused.
        self.refused: str | None = None
        threading.Thread(target=self.serve_forever, name="tracing", daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """An app that hangs up is no fault of the run's."""


@cache
def receiver_at(port: int) -> Receiver:
    """It lasts as long as the process, whose runs share it. 0 is any free port."""
    try:
        return Receiver(port)
    except OSError as problem:
        advice = "Stop what has it, or set tracing.otlp.http.port."
        raise SetupError(f"Tracing cannot listen on port {port}: {problem.strerror}. {advice}") from None


class _Handler(BaseHTTPRequestHandler):
    server: Receiver
    timeout = 30

    def do_POST(self) -> None:
        given = self.headers.get(TOKEN_HEADER, "").encode(errors="replace")
        inboxes = [inbox for inbox in list(self.server.inboxes) if hmac.compare_digest(inbox.token.encode(), given)]
        tied, is_json = self.headers.get(TRACE_HEADER), "json" in self.headers.get("content-type", "")
        try:
            if not inboxes:
                raise BadExport(f"an export lacked this run's token in the header {TOKEN_HEADER}", 401)
            if self.path not in _PATHS:
                raise BadExport("an export went to a path other than /v1/traces", 404)
            body, encoding = self._body(), self.headers.get("content-encoding", "").lower()
            for span in read_export(body, encoding, is_json=is_json) if self.path == _PATHS[0] else ():
                if trace := _find(inboxes, tied or span.trace_id):
                    trace.add(span)
        except BadExport as problem:
            if self.path == _PATHS[0] and tied and (trace := _find(inboxes, tied)):
                trace.fault = str(problem)
            else:
                self.server.refused = str(problem)
            self._answer(problem.status, "text/plain", str(problem).encode())
        else:
            self._answer(200, "application/json" if is_json else "application/x-protobuf", b"{}" if is_json else b"")

    def log_message(self, format: str, *args: Any) -> None:
        """The terminal is the run's."""

    def _body(self) -> bytes:
        if "chunked" not in self.headers.get("transfer-encoding", "").lower():
            return self.rfile.read(_size(self.headers.get("content-length", "0"), 10, 0))
        body = bytearray()  # Node's exporters send chunks
        while size := _size(self.rfile.readline(64).partition(b";")[0], 16, len(body)):
            body += self.rfile.read(size)
            self.rfile.readline(4)
        self.rfile.readline(4)
        return bytes(body)

    def _answer(self, status: int, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _find(inboxes: list[Inbox], trace_id: str) -> Trace | None:
    return next((trace for inbox in inboxes if (trace := inbox.traces.get(trace_id))), None)


def _size(text: str | bytes, base: int, so_far: int) -> int:
    size = -1
    with suppress(ValueError):
        size = int(text, base)
    if size < 0:
        raise BadExport("an export has no valid length")
    if so_far + size > MAX_EXPORT_BYTES:
        raise too_large()
    return size
