"""A run's summary, arranged for a page."""

import re
from collections import Counter
from typing import Any

from promptgauge.model.results.run import Run
from promptgauge.model.results.summary import Summary, VariantSummary
from promptgauge.reports import highlights
from promptgauge.reports.changes import measured_by
from promptgauge.reports.report import Report

_BETWEEN_PHRASES = re.compile(r"(?<=,) | (?=\()")


def overview_of(report: Report) -> dict[str, Any]:
    found = highlights.highlights_of(report.view, report.comparison)
    summary, errors = found.summary, found.errors
    verdict = report.comparison or summary.comparison
    compared = (("Against the baseline", report.comparison), ("Against the first variant", summary.comparison))
    return found._asdict() | {
        "notes": found.notes + (highlights.comparison_notes(verdict) if verdict else []),
        "rubric": report.view.spec.rubric,
        "gate": None if report.view.run.pick else report.gate,
        "race": _race(report.view.run) if report.view.run.pick else None,
        "figures": _figures(summary, [one.summary for one in found.variants]),
        "errors": [(f"Model: {text}" if text in errors.of_models else text, times) for text, times in errors.messages],
        "other_errors": errors.others,
        "comparisons": [(f"{title}, by {measured_by(one)}", one) for title, one in compared if one],
    }


def _race(run: Run) -> dict[str, Any] | None:
    from promptgauge.reports.html.scatter import scatter_chart
    from promptgauge.reports.pick import race_of

    if (race := race_of(run)) is None:
        return None
    charts = [scatter_chart(race.quality, axis) for axis in race.axes]
    return {"header": race.header, "rows": [one.cells() for one in race.entrants], "charts": charts}


def _figures(summary: Summary, variants: list[VariantSummary]) -> list[tuple[str, list[list[str]]]]:
    """Each label, and each variant's text in phrases that a line should not break."""
    rows: dict[tuple[str, int], list[list[str]]] = {}
    for column, variant in enumerate(variants):
        weakest = highlights.weakest_slices(variant, 1)
        slices = [("Weakest slice", f"{one.key}: {one.value}, {highlights.slice_figure(one)}") for one in weakest]
        seen: Counter[str] = Counter()  # a suite's own metric may be called Score or Latency
        for label, text in (*highlights.variant_figures(variant, summary), *slices):
            seen[label] += 1
            rows.setdefault((label, seen[label]), [[]] * len(summary.variants))[column] = _BETWEEN_PHRASES.split(text)
    return [(label, texts) for (label, _), texts in rows.items()]
