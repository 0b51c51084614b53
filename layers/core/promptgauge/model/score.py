"""Reduces a result to its row of scores, and groups the rows by case."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from zlib import crc32

from pydantic_core import to_json

from promptgauge.model.case import Case
from promptgauge.model.result import Result, Score

PASS_VALUES = {"passed": 1.0, "failed": 0.0}
MAX_LABEL_CHARS = 120
_CHECKING = {"must_include", "must_not_include", "min_chars", "max_chars", "checks", "threshold", "transform"}


def score_of(result: Result, case: Case) -> Score:
    return Score(
        result.position,
        result.case_id,
        result.variant,
        result.status,
        result.score,
        result.assertion_score,
        result.term_coverage,
        result.judge_score,
        result.judge_error is not None,
        result.latency_ms,
        result.total_tokens,
        result.cost_usd,
        result.judge_cost_usd,
        result.cached,
        result.metrics,
        {key: _labels(value) for key, value in case.metadata.items() if value not in (None, "")},
        crc32(to_json([sorted(case.variables.items()), case.expected])),
        crc32(Case.__pydantic_serializer__.to_json(case, include=_CHECKING, exclude_defaults=True)),
        result.output is not None,
        result.truncated,
    )


def by_case(scores: Iterable[Score]) -> Iterator[tuple[str, dict[str, list[Score]]]]:
    """Each case's id, with its repeats under each variant."""
    for case_id, rows in groupby(scores, attrgetter("case_id")):
        repeats: dict[str, list[Score]] = {}
        for row in rows:
            repeats.setdefault(row.variant, []).append(row)
        yield case_id, repeats


def _labels(value: object) -> list[str]:
    entries = value if isinstance(value, list) else [value]
    texts = (entry if isinstance(entry, str) else to_json(entry).decode() for entry in entries)
    return list(dict.fromkeys(text[:MAX_LABEL_CHARS] for text in texts))
