"""A suite's `tracing`."""

from typing import Any

from promptgauge.formats.problems import Fault, Problems
from promptgauge.formats.suite.syntax.layout import TRACING
from promptgauge.model.inputs.local_access import Tracing

_TIMEOUT_MS = 15_000


def read_tracing(given: dict[str, Any], place: str, problems: Problems) -> Tracing | None:
    fields = TRACING.read(given, place, problems)
    http = fields.get("otlp", {}).get("http")
    port, timeout_ms = http.get("port", 0) if isinstance(http, dict) else 0, fields.get("timeoutMs", _TIMEOUT_MS)
    if type(port) is not int or not 0 <= port < 2**16:
        raise Fault("tracing's port must be a whole number up to 65535")
    if not 0 < timeout_ms <= 3_600_000:
        raise Fault("tracing's 'timeoutMs' must be from 1 to 3,600,000")
    return Tracing(port, timeout_ms / 1000) if fields.get("enabled") else None
