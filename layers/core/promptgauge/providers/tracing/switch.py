"""Finds a run's tracer, and imports OpenTelemetry only for a run that has one."""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from promptgauge.model.inputs.local_access import LocalAccess, Tracing

if TYPE_CHECKING:
    from promptgauge.providers.tracing.tracer import Tracer

_tracers: "WeakKeyDictionary[Tracing, Tracer]" = WeakKeyDictionary()


def tracer_for(local: LocalAccess) -> "Tracer | None":
    if local.tracing is None:
        return None
    if local.tracing not in _tracers:
        from promptgauge.providers.tracing.tracer import Tracer

        _tracers[local.tracing] = Tracer(local.tracing, local.env)
    return _tracers[local.tracing]
