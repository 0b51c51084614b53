"""Takes a case's output, or its whole reply, from its columns: `providerOutput: {messages: "{{log}}"}`."""

import re
from typing import Any

from promptgauge.checks.json_values import as_data
from promptgauge.formats.problems import Fault, choices
from promptgauge.model.inputs.reply_keys import CONTENT_KEYS, is_reply
from promptgauge.templates.render import as_json, as_text

_COLUMN = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_USUAL_COLUMNS = ("output", "messages", "toolCalls", "context")


def columns_named(given: Any) -> dict[str, str] | None:
    """By key of the reply, its column. None unless `given` is nothing but placeholders."""
    fields = given if is_reply(given) else {"output": given}
    found = {
        key: match[1] for key, value in fields.items() if isinstance(value, str) and (match := _COLUMN.fullmatch(value))
    }
    return found if len(found) == len(fields) else None


def usual_columns(variables: dict[str, Any]) -> dict[str, str] | None:
    """Those of a log that uses the reply's own names."""
    return {key: key for key in _USUAL_COLUMNS} if variables.keys() & CONTENT_KEYS else None


def recorded_fields(columns: dict[str, str], variables: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `Case`. A row of JSON may leave out some of the columns."""
    reply = {key: variables[column] for key, column in columns.items() if column in variables}
    if not is_reply(reply):
        column = next(column for key, column in columns.items() if key in CONTENT_KEYS)
        raise Fault(f"there is no {column!r} to take its recorded output from{choices(column, variables)}")
    if reply.keys() == {"output"} and (output := reply["output"]) is not None:
        return {"provider_output": as_json(output) if isinstance(output, list) else as_text(output)}
    # A table's cells are text, and an empty one reports nothing.
    fields = {key: value if key == "output" else as_data(value) for key, value in reply.items() if value != ""}
    if reply.get("output") == "" and not is_reply(fields):
        fields["output"] = ""
    return {"provider_output": as_json(fields), "output_is_reply": True}
