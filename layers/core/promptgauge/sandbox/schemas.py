"""JSON Schema. It runs in a worker because `$ref` and `pattern` can make a small schema take for ever."""

from functools import lru_cache
from typing import Any

from promptgauge.model.errors import InvalidInput
from promptgauge.sandbox.errors import ScriptFailed
from promptgauge.sandbox.runaways import RunawayGuard

TIMEOUT_S = 5.0


def schema_problem(schema: str, values: list[Any]) -> str | None:
    """None if any of `values` fits `schema`, which is compact JSON. A `$ref` never reaches a file or the network."""
    from promptgauge.sandbox.workers import WorkerRequest, sealed

    with RunawayGuard(schema):
        request = {"kind": "schema", "schema": schema, "values": values}
        problem: str | None = WorkerRequest(sealed("jsonschema_rs"), request, TIMEOUT_S).run()
    return problem


@lru_cache(maxsize=256)
def validate_schema(schema: str) -> None:
    try:
        schema_problem(schema, [])
    except ScriptFailed as error:
        raise InvalidInput(error.detail) from error
