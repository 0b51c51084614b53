"""Every format that has been released. An entry is never edited, and never uses today's types.

A new field with a default needs no entry. Anything else does, and raises `FORMAT_VERSION`.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple


class Migration(NamedTuple):
    # Statements for SQLite.
    schema: tuple[str, ...]
    # By kind, how a document of the format before becomes one of this format, wherever it is kept. An item's kind is
    # the start of its key, or `result`. A blob's is `spec`, `case` or `scores`. A results file has a `head`, a `case`
    # and a `result`.
    upgrades: Mapping[str, Callable[[Any], Any]]


def _rename_lessons(record: dict[str, Any]) -> dict[str, Any]:
    return {"providerState" if name == "lessons" else name: value for name, value in record.items()}


def _name_scores(rows: list[list[Any]]) -> dict[str, Any]:
    fields = (
        "position case_id variant status score assertion_score term_coverage judge_score judge_failed latency_ms "
        "total_tokens cost_usd judge_cost_usd cached metrics labels case_digest checks_digest"
    )
    return {"fields": fields.split(), "rows": rows}


MIGRATIONS = {
    1: Migration(
        schema=(
            """CREATE TABLE items (
                partition TEXT NOT NULL, sort TEXT NOT NULL, body BLOB NOT NULL,
                version INTEGER NOT NULL, total INTEGER NOT NULL, expires_at INTEGER,
                UNIQUE (partition, sort)
            )""",
            "CREATE INDEX expiring ON items (expires_at) WHERE expires_at IS NOT NULL",
        ),
        upgrades={},
    ),
    2: Migration(
        # The writer's format. A process of format 1 that is still running gives none, and so can store nothing more.
        schema=("ALTER TABLE items ADD COLUMN format INTEGER NOT NULL DEFAULT 1",),
        upgrades={**dict.fromkeys(("run", "sweep", "purge", "export"), _rename_lessons), "scores": _name_scores},
    ),
}
