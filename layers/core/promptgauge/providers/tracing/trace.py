"""The spans of one call as they arrive, and whether they are all there."""

import secrets
import threading
from time import monotonic

from promptgauge.providers.tracing.otlp import MAX_EXPORT_BYTES, BadSpan, RawSpan

MAX_SPANS = 10_000
# OpenTelemetry's exporters send a batch every 5 s unless they are told otherwise.
_BATCH_S = 5.5
# For the rest of a batch that was split, or an export that was on its way as the reply came.
_MARGIN_S = 0.15


class Trace:
    def __init__(self) -> None:
        self.id, self._parent = secrets.token_hex(16), secrets.token_hex(8)
        self.fault: str | None = None
        self._spans: dict[str, RawSpan] = {}
        self._size = 0
        self._arrived_at = 0.0
        self._lock = threading.Lock()

    @property
    def traceparent(self) -> str:
        return f"00-{self.id}-{self._parent}-01"

    def add(self, span: RawSpan | BadSpan) -> None:
        """A span may come twice: from a worker and its exporter, or from an export that was tried again."""
        with self._lock:
            self._arrived_at = monotonic()
            if isinstance(span, BadSpan):
                self.fault = span.cause
            elif not (self.fault or (span.id in self._spans and self._spans[span.id].end_ns)):
                self._spans[span.id] = span
                self._size += span.size
                if len(self._spans) > MAX_SPANS or self._size > MAX_EXPORT_BYTES:
                    self.fault = f"it has more than {MAX_SPANS:,} spans or {MAX_EXPORT_BYTES // 2**20} MB"

    def spans(self) -> list[RawSpan]:
        with self._lock:
            return sorted(self._spans.values(), key=lambda span: (span.start_ns, -span.end_ns))

    def lacks(self) -> str | None:
        """A span ends after its children, so a child whose parent has not come shows that more is on its way."""
        with self._lock:
            for span in self._spans.values():
                if not span.end_ns:
                    return f"the span {span.name!r} has not ended"
                if span.parent not in ("", self._parent) and span.parent not in self._spans:
                    return f"the parent of the span {span.name!r} has not arrived"
            return None if self._spans else "no span has arrived"

    def has_settled(self, replied_at: float) -> bool:
        """For an app that runs on. With no span for the whole request, only time shows that no other is to come."""
        with self._lock:
            has_whole = any(span.is_server and span.parent == self._parent for span in self._spans.values())
            if has_whole or self._arrived_at > replied_at + _MARGIN_S:
                return monotonic() > self._arrived_at + _MARGIN_S
            return monotonic() > replied_at + _BATCH_S
