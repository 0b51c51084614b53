"""A run's summary, arranged for a page."""

import re
from collections import Counter
from dataclasses import dataclass

from promptgauge.analysis.gate import Gate
from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.result import Result
from promptgauge.model.results.summary import Summary, VariantSummary
from promptgauge.reports import highlights
from promptgauge.reports.report import Report

_BETWEEN_PHRASES = re.compile(r"(?<=,) | (?=\()")


@dataclass(frozen=True)
class VariantOverview:
    summary: VariantSummary
    worst: list[Result]
    # Each case's name, how often it passed, and the position of a failure.
    flaky: list[tuple[str, str, int]]


@dataclass(frozen=True)
class Overview:
    summary: Summary
    sentence: str
    # A verdict, or else how the results went.
    tone: str
    tally: str
    notes: list[str]
    rubric: str | None
    gate: Gate | None
    variants: list[VariantOverview]
    # Each label, and each variant's text in phrases that a line should not break.
    figures: list[tuple[str, list[list[str]]]]
    errors: list[tuple[str, int]]
    other_errors: int
    # Each under its title.
    comparisons: list[tuple[str, Comparison]]


def overview_of(report: Report) -> Overview:
    view, summary = report.view, report.summary
    verdict = report.comparison or summary.comparison
    notable = highlights.notable_results(view, summary)
    errors = highlights.error_groups(view, summary)
    compared = (("Against the baseline", report.comparison), ("Against the first variant", summary.comparison))
    return Overview(
        summary=summary,
        sentence=highlights.headline(view.run, summary, report.comparison),
        tone=highlights.headline_tone(view.run, summary, report.comparison),
        tally=highlights.tally(summary),
        notes=highlights.run_notes(view.run, summary) + (highlights.comparison_notes(verdict) if verdict else []),
        rubric=view.spec.rubric,
        gate=report.gate,
        variants=[_variant(variant, notable) for variant in summary.variants],
        figures=_figures(summary.variants),
        errors=[(f"Model: {text}" if text in errors.of_models else text, number) for text, number in errors.messages],
        other_errors=errors.others,
        comparisons=[(f"{title}, by {highlights.METRIC_NAMES[one.metric]}", one) for title, one in compared if one],
    )


def _figures(variants: list[VariantSummary]) -> list[tuple[str, list[list[str]]]]:
    rows: dict[tuple[str, int], list[list[str]]] = {}
    for column, variant in enumerate(variants):
        weakest = highlights.weakest_slices(variant, 1)
        slices = [("Weakest slice", f"{one.key}: {one.value}, {highlights.slice_figure(one)}") for one in weakest]
        seen: Counter[str] = Counter()  # a suite's own metric may be called Score or Latency
        for label, text in (*highlights.variant_figures(variant), *slices):
            seen[label] += 1
            rows.setdefault((label, seen[label]), [[]] * len(variants))[column] = _BETWEEN_PHRASES.split(text)
    return [(label, texts) for (label, _), texts in rows.items()]


def _variant(variant: VariantSummary, notable: dict[int, Result]) -> VariantOverview:
    flaky = zip(highlights.flaky_cases(variant, notable), variant.flaky, strict=True)
    return VariantOverview(
        summary=variant,
        worst=highlights.worst_results(variant, notable),
        flaky=[(name, passes, case.position) for (name, passes), case in flaky],
    )
