"""A run as a pull request comment: the verdict first, and users' text inert."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import astuple
from itertools import chain

from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.result import Result
from promptgauge.model.results.summary import Summary
from promptgauge.model.wording import clipped, count, interval, one_line, p_value, percent
from promptgauge.reports import highlights
from promptgauge.reports.breakdown import breakdowns
from promptgauge.reports.changes import change_figures, change_heading, measured_by
from promptgauge.reports.edits import Edits, edits_between
from promptgauge.reports.pick import race_of
from promptgauge.reports.report import Report

# GitHub takes 65,536 characters; the rest is left for what a workflow adds.
MAX_BYTES = 60_000
_DIFFS, _DIFF_CHARS = 3, 4000
_MARKUP = re.compile(r"[\\`*_\[\]&|~$]|<(?![ 0-9])")
# Where GitHub would find a mention, an issue, an address or an emoji, even in escaped text.
_LINKABLE = re.compile(r"(?<=[@#])|(?<=:)(?=\S)|(?<=www)(?=\.)|(?<=GH)(?=-)", re.IGNORECASE)
_BLOCK_START = re.compile(r"^([0-9]*)([-+>#=.)])(?![0-9])")


def markdown_comment(report: Report) -> Iterator[bytes]:
    room = MAX_BYTES
    for line in _lines(report):
        encoded = f"{line}\n".encode()
        room -= len(encoded)
        if room < 0:
            yield b"\nShortened to fit a comment. `promptgauge show` prints the rest.\n"
            return
        yield encoded


def _lines(report: Report) -> Iterator[str]:
    view, found = report.view, highlights.highlights_of(report.view, report.comparison)
    summary, errors = found.summary, found.errors
    yield f"### {_prose(found.sentence)}"
    if gate := report.gate:
        yield from _list(f"**{gate.headline}**", map(_prose, gate.reasons))
    # Not the author, since a pull request's comments can be public.
    names = [view.run.suite_name or view.run.id, view.run.label, view.run.git.short if view.run.git else None]
    yield from ("", " · ".join([*map(_code, filter(None, names)), found.tally]))
    if report.url:
        yield from ("", f"[Open the {'comparison' if '/app/compare' in report.url else 'run'}](<{report.url}>)")
    yield from _table(
        ["Variant", "Pass rate", "95% interval", "Graded", "Errors"],
        (
            [
                *(_code(one.name), percent(one.pass_rate), interval(one.pass_rate_interval)),
                *(f"{one.graded:,} of {one.total:,}", f"{one.errors:,}"),
            ]
            for one in summary.variants
        ),
    )
    if race := race_of(view.run):
        rows = (one.cells() for one in race.entrants)
        yield from _table(race.header[1:], ([_code(name), *map(_prose, rest)] for _, name, *rest in rows))
    yield from _list("**Notes**", map(_prose, found.notes))
    if view.spec.rubric:
        yield from ("", f"**Rubric**: {_code(view.spec.rubric, 400)}")
    if report.baseline:
        yield from _edits(edits_between(report.baseline, view))
    if report.comparison:
        yield from _comparison(report, report.comparison, "Against the baseline")
    if summary.comparison:
        yield from _comparison(report, summary.comparison, "Against the first variant")
    listed = [f"{number:,} × {_code(message, 400)}" for message, number in errors.messages]
    yield from _list("**Errors**", listed + ([f"and {errors.others:,} more"] if errors.others else []))
    for variant in found.variants:
        yield from _variant(variant, summary)


def _edits(edits: Edits) -> Iterator[str]:
    if edits:
        yield from ("", "#### What changed since the baseline")
    yield from _list("", (f"{label}: {_code(change, 200)}" for label, change in edits.others[:20]))[2:]
    for diff in edits.prompts[:_DIFFS]:
        lines = "\n".join(f"{mark} {one_line(text, _DIFF_CHARS // 2)}".rstrip() for mark, text in diff.lines)
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", lines)), default=0))
        title = f"**Prompt** of {_code(', '.join(diff.variants))}" if diff.variants else "**Prompt**"
        # In one piece, so that a comment which is shortened leaves no fence open.
        yield f"\n{title}\n\n{fence}diff\n{clipped(lines, _DIFF_CHARS)}\n{fence}"


def _comparison(report: Report, comparison: Comparison, title: str) -> Iterator[str]:
    yield from ("", f"#### {title}, by {_prose(measured_by(comparison))}")
    yield from _table(
        [
            "Variant",
            "Verdict",
            "Paired",
            "From",
            "To",
            change_heading(comparison),
            "95% interval",
            "Regressed",
            "Improved",
        ],
        (
            [
                *(_code(one.candidate), f"{one.verdict} ({p_value(one.p_value)})", f"{one.cases:,}"),
                *map(_prose, astuple(change_figures(one, comparison))),
                *(f"{one.regressed_count:,}", f"{one.improved_count:,}"),
            ]
            for one in comparison.comparisons
        ),
    )
    yield from _list("**Notes**", map(_prose, highlights.comparison_notes(comparison)))
    for one in comparison.comparisons:
        if results := [result for _, result in highlights.regressions(report.view, one, 10)]:
            yield from ("", f"**Regressed** in {_code(one.candidate)} ({len(results)} of {one.regressed_count:,})")
            yield from _results(results)


def _variant(found: highlights.VariantHighlights, summary: Summary) -> Iterator[str]:
    variant = found.summary
    yield from ("", f"#### {_code(variant.name)}", "")
    yield from (f"- {_prose(label)}: {_prose(text)}" for label, text in highlights.variant_figures(variant, summary))
    for table in breakdowns(variant, 10, matrix=False):
        yield from ("", f"**{table.title}**")
        yield from _table(table.header, ([*map(_code, row[: table.texts]), *row[table.texts :]] for row in table.rows))
    yield from _table(
        ["Weakest slices", "Passed"],
        (
            [_code(f"{one.key}: {one.value}"), highlights.slice_figure(one)]
            for one in highlights.weakest_slices(variant, 10)
        ),
    )
    if found.worst:
        yield from ("", "**Worst outputs**")
        yield from _results(found.worst)
    flaky = (f"{_code(name)} {passes}" for name, passes, _ in found.flaky)
    yield from _list(f"**{count(variant.flaky_count, 'flaky case')}**", flaky)


def _results(results: list[Result]) -> Iterator[str]:
    return _table(
        ["Case", "Score", "Output", "Why"],
        (
            [
                *(_code(result.case_name, 60), percent(highlights.leading_score(result))),
                *(_code(highlights.marked_output(result), 160), _code(highlights.reason_of(result), 160)),
            ]
            for result in results
        ),
    )


def _table(header: list[str], rows: Iterable[list[str]]) -> Iterator[str]:
    if body := list(rows):
        yield ""
        for cells in chain([header, ["---"] * len(header)], body):
            # A backslash of the user's must not cancel the one that keeps a bar inside its cell.
            escaped = (cell.replace("\\|", "\\\u2060|").replace("|", "\\|") for cell in cells)
            yield f"| {' | '.join(escaped)} |"


def _list(title: str, items: Iterable[str]) -> list[str]:
    lines = [f"- {item}" for item in items]
    return ["", title, "", *lines] if lines else []


def _code(text: str, limit: int = 120) -> str:
    """GitHub reads no markup, mention or address inside a code span."""
    line = one_line(text, limit)
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    padding = " " if "`" in line else ""
    return f"{fence}{padding}{line}{padding}{fence}" if line else ""


def _prose(sentence: str) -> str:
    """For our own sentences, which may hold a name of the user's."""
    escaped = _MARKUP.sub(r"\\\g<0>", _LINKABLE.sub("\u2060", one_line(sentence, 600)))
    return _BLOCK_START.sub(r"\1\\\2", escaped)
