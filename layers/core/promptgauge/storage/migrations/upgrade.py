"""Brings stored JSON up to date. SQLite does so once, and DynamoDB, blobs and results files as they are read."""

from contextlib import suppress

from pydantic_core import from_json, to_json

from promptgauge.model.errors import StorageError
from promptgauge.model.shape import FORMAT_VERSION
from promptgauge.storage.migrations.history import MIGRATIONS


def kind_of(sort_key: str) -> str:
    return "result" if sort_key.isdecimal() else sort_key.partition("/")[0]


def upgraded(kind: str, body: bytes, written_as: int, to: int = FORMAT_VERSION) -> bytes:
    """`body` has one document a line. If it is damaged it is left as it is, for its reader to report."""
    if written_as > FORMAT_VERSION:
        raise StorageError(f"This data was written by a newer promptgauge (format {written_as}). Upgrade to read it.")
    for number, migration in MIGRATIONS.items():
        if written_as < number <= to and (upgrade := migration.upgrades.get(kind)):
            with suppress(ValueError):
                body = b"\n".join(line and to_json(upgrade(from_json(line))) for line in body.split(b"\n"))
    return body
