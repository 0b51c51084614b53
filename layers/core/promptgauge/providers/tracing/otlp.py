"""Reads an OTLP export: protobuf or JSON, packed or not."""

import zlib
from base64 import b64encode
from collections.abc import Iterator
from typing import Any, NamedTuple

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status
from pydantic_core import from_json

MAX_EXPORT_BYTES = 32 * 2**20
_IDS = {"traceId": 16, "spanId": 8, "parentSpanId": 8}


class BadExport(Exception):
    def __init__(self, cause: str, status: int = 400) -> None:
        super().__init__(cause)
        self.status = status


class RawSpan(NamedTuple):
    trace_id: str
    id: str
    parent: str
    name: str
    is_server: bool
    start_ns: int
    # 0 for a span that is still open.
    end_ns: int
    error: str | None
    attributes: dict[str, Any]
    size: int


class BadSpan(NamedTuple):
    trace_id: str
    cause: str


def too_large() -> BadExport:
    return BadExport(f"an export is larger than {MAX_EXPORT_BYTES // 2**20} MB", 413)


def read_export(body: bytes, encoding: str, *, is_json: bool) -> list[RawSpan | BadSpan]:
    try:
        body = _unpacked(body, encoding)
        if is_json:
            return [_from_json(span) for span in _json_spans(from_json(body))]
        request = ExportTraceServiceRequest.FromString(body)
    except (DecodeError, zlib.error, ValueError, TypeError, AttributeError):
        raise BadExport(f"an export is not OTLP {'JSON' if is_json else 'protobuf'}") from None
    return [_raw(span) for source in request.resource_spans for scope in source.scope_spans for span in scope.spans]


def _unpacked(body: bytes, encoding: str) -> bytes:
    if encoding in ("", "identity"):
        return body
    if encoding not in ("gzip", "deflate"):
        raise BadExport("an export is packed with neither gzip nor deflate", 415)
    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)
    unpacked = unpacker.decompress(body, MAX_EXPORT_BYTES + 1)
    if len(unpacked) > MAX_EXPORT_BYTES:
        raise too_large()
    if not unpacker.eof:
        raise BadExport("an export is cut short")
    return unpacked


def _json_spans(document: Any) -> Iterator[Any]:
    for source in document.get("resourceSpans") or ():
        for scope in source.get("scopeSpans") or ():
            yield from scope.get("spans") or ()


def _from_json(span: dict[str, Any]) -> RawSpan | BadSpan:
    """OTLP writes its ids in hex, where protobuf's own JSON has base64."""
    try:
        ids = {name: b64encode(bytes.fromhex(span.get(name) or "")).decode() for name in _IDS}
        return _raw(json_format.ParseDict(span | ids | {"links": []}, Span(), ignore_unknown_fields=True))
    except (json_format.ParseError, ValueError, TypeError):
        return BadSpan(str(span.get("traceId")).lower(), "a span is malformed")


def _raw(span: Span) -> RawSpan | BadSpan:
    start, end = span.start_time_unix_nano, span.end_time_unix_nano
    if not (span.span_id and start) or 0 < end < start:
        return BadSpan(span.trace_id.hex(), "a span has no id or no start, or ends before it starts")
    attributes = {pair.key: _value(pair.value) for pair in span.attributes}
    error = None
    if span.status.code == Status.STATUS_CODE_ERROR or attributes.get("error.type") or attributes.get("error") is True:
        error = span.status.message or str(attributes.get("error.type") or "error")
    elif isinstance(status := attributes.get("http.status_code"), int) and status >= 400:
        error = f"HTTP {status}"
    ids = (span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex() if any(span.parent_span_id) else "")
    return RawSpan(*ids, span.name, span.kind == Span.SPAN_KIND_SERVER, start, end, error, attributes, span.ByteSize())


def _value(value: Any) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_value(entry) for entry in value.array_value.values]
    if kind == "kvlist_value":
        return {pair.key: _value(pair.value) for pair in value.kvlist_value.values}
    return None if kind in (None, "bytes_value") else getattr(value, kind)
