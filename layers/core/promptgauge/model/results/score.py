"""Reduces a result to its row of scores, and groups the rows by case."""

import re
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import groupby
from operator import attrgetter
from zlib import crc32

from pydantic_core import to_json

from promptgauge.model.inputs.case import Case
from promptgauge.model.results.result import CheckResult, Result, Score

PASS_VALUES = {"passed": 1.0, "failed": 0.0}
MAX_LABEL_CHARS = 120
_CHECKING = {"must_include", "must_not_include", "min_chars", "max_chars", "checks", "threshold", "transform"}
# It differs from one checkout to the next.
_SCRIPT_FOLDER = re.compile(rb'(?<="file://)[^"]*[/\\]')
# A check that is renamed still checks the same.
_DISPLAY_NAME = re.compile(rb',"displayName":"(?:[^"\\]|\\.)*+"')


def score_of(result: Result, case: Case) -> Score:
    asked = to_json([sorted(case.variables.items()), case.expected])
    checking = Case.__pydantic_serializer__.to_json(case, include=_CHECKING, exclude_defaults=True)
    if case.is_conversation:
        asked += to_json(case.script)
        checking += to_json([turn.model_dump(exclude_defaults=True).get("checks") for turn in case.turns or ()])
    if b'"displayName"' in checking:
        checking = _DISPLAY_NAME.sub(b"", checking)
    if b"file://" in checking:
        checking = _SCRIPT_FOLDER.sub(b"", checking)
    whole = b"".join((asked, checking, to_json([case.prefix, case.suffix, case.provider_output])))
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
        crc32(asked),
        crc32(checking),
        int.from_bytes(blake2b(whole, digest_size=7).digest()),
        result.output is not None,
        result.truncated,
        _error_digest(result.error) if result.status == "error" else 0,
        0 if result.judge_error is None else _error_digest(result.judge_error),
        *_class_labels(result, case),
        fields=[*_fields(result.checks)] or None if result.metrics else None,
        fault=result.fault,
    )


def by_case(scores: Iterable[Score]) -> Iterator[tuple[str, dict[str, list[Score]]]]:
    """Each case's id, with its repeats under each variant."""
    for case_id, rows in groupby(scores, attrgetter("case_id")):
        repeats: dict[str, list[Score]] = {}
        for row in rows:
            repeats.setdefault(row.variant, []).append(row)
        yield case_id, repeats


def _class_labels(result: Result, case: Case) -> tuple[str | None, str | None]:
    expected = case.expected
    if not expected:
        for spec in case.checks:
            if spec.type in ("equals", "exact") and type(spec.value) in (str, int, bool):
                expected = None if spec.transform or spec.uses_env else str(spec.value)
                break
    if not expected:
        return None, None
    expected = expected.strip()
    if len(expected) > MAX_LABEL_CHARS or "\n" in expected or expected.startswith(("{", "[")):
        return "", None
    if result.output is None or result.status == "error":
        return expected, None
    output = result.output.strip()
    return expected, output if len(output) <= MAX_LABEL_CHARS else ""


def _fields(checks: list[CheckResult]) -> Iterator[str]:
    for check in checks:
        if check.type == "json-fields":
            yield from check.metrics or ()
        elif check.checks:
            yield from _fields(check.checks)


def _error_digest(error: str | None) -> int:
    return crc32((error or "")[:400].encode(errors="replace")) or 1


def _labels(value: object) -> list[str]:
    entries = value if isinstance(value, list) else [value]
    texts = (entry if isinstance(entry, str) else to_json(entry).decode() for entry in entries)
    return list(dict.fromkeys(text[:MAX_LABEL_CHARS] for text in texts))
