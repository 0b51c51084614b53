"""A run's failing cases: as text for a failed assertion, and as a table for a notebook."""

from collections.abc import Iterable, Iterator
from html import escape
from itertools import chain, islice

from promptgauge.analysis.summary import summary_of
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import RunView
from promptgauge.model.wording import interval, one_line, percent
from promptgauge.reports import highlights
from promptgauge.reports.report import Report

_IN_TEXT = 10
_IN_TABLE = 20
_TROUBLE = ("failed", "error")


def failure_lines(report: Report) -> Iterator[str]:
    view, several = report.view, len(report.view.spec.variants) > 1
    shown = _first_results(report, _IN_TEXT, others=False)
    for result in shown:
        variant = f"[{one_line(result.variant, 60)}] " if several else ""
        yield f"{result.status.upper()} {variant}{one_line(result.case_name, 120)}"
        if result.output is not None:
            yield f"  output: {one_line(highlights.marked_output(result), 300) or '(empty)'}"
        yield f"  reason: {one_line(highlights.reason_of(result), 300)}"
        yield from (f"    {one_line(line)}" for line in highlights.traceback_of(result).splitlines())
    summary = summary_of(view)
    if (left := summary.failed + summary.errors - len(shown)) > 0:
        yield f"and {left:,} more: promptgauge show {view.run.id}"


def notebook_html(report: Report) -> str:
    found = highlights.highlights_of(report.view, report.comparison)
    gate = f"{report.gate.headline}: {' '.join(report.gate.reasons)}" if report.gate else ""
    variants = (
        (one.name, percent(one.pass_rate), interval(one.pass_rate_interval), f"{one.graded:,} of {one.total:,}")
        for one in found.summary.variants
    )
    shown = _first_results(report, _IN_TABLE, others=True)
    results = (
        (one.case_name, one.variant, one.status, highlights.marked_output(one), highlights.reason_of(one))
        for one in shown
    )
    # These two classes keep a notebook from reading what stands between dollar signs as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><strong>{escape(one_line(found.sentence, 600))}</strong> {escape(one_line(gate, 1000))}</p>"
        f"{_table(('Variant', 'Passed', '95% interval', 'Graded'), variants)}"
        f"{_table(('Case', 'Variant', 'Status', 'Output', 'Reason'), results)}"
        f"<p>{len(shown):,} of {found.summary.total:,} results, failures first. Run {escape(report.view.run.id)}.</p>"
        "</div>"
    )


def _first_results(report: Report, limit: int, *, others: bool) -> list[Result]:
    """Those that regressed from a baseline, then the other failures and errors."""
    view = report.view
    moves = report.comparison.moves() if report.comparison else ()
    positions = chain(
        (after for regressed, _, (_, after) in moves if regressed),
        _positions(view, troubled=True),
        _positions(view, troubled=False) if others else (),
    )
    wanted = list(dict.fromkeys(islice(positions, 3 * limit)))[:limit]
    results = highlights.fetch(view, wanted)
    return [results[position] for position in wanted if position in results]


def _positions(view: RunView, *, troubled: bool) -> Iterator[int]:
    yield from (row.position for row in view.scores() if (row.status in _TROUBLE) is troubled)


def _table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    def line(tag: str, cells: Iterable[str]) -> str:
        inner = "".join(f'<{tag} style="text-align:left">{escape(one_line(cell, 300))}</{tag}>' for cell in cells)
        return f"<tr>{inner}</tr>"

    return (
        f"<table><thead>{line('th', header)}</thead><tbody>{''.join(line('td', row) for row in rows)}</tbody></table>"
    )
