"""Charts as inline SVG, with all text escaped.

They hold no styles or scripts, and draw in the colour of the text around them until a stylesheet colours their
`chart-*` classes. Each gives its figures in words to a screen reader. With nothing to draw, each is empty.
"""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby
from typing import NamedTuple
from unicodedata import east_asian_width

from promptgauge.analysis.standing import standing_of
from promptgauge.model.results.run import Run
from promptgauge.model.results.summary import Slice, VariantSummary
from promptgauge.model.results.sweep import Sweep
from promptgauge.model.wording import interval, one_line, percent
from promptgauge.reports.highlights import slice_figure

MAX_SERIES = 6
_WIDTH, _LEFT, _RIGHT = 640, 44, 616
_ROW, _TOP, _BOTTOM = 40, 12, 192
_TICKS = (0.0, 0.25, 0.5, 0.75, 1.0)
# Series differ by dash as well as by colour.
_DASHES = ("none", "7 4", "2 3", "10 3 2 3", "14 5", "4 7")


class Point(NamedTuple):
    label: str
    # None leaves a gap in the line, since an error is never a zero.
    value: float | None
    band: tuple[float, float] | None = None
    # Why the value is not the whole story. Such a point is hollow.
    caveat: str = ""
    on_line: bool = True


class Series(NamedTuple):
    name: str
    points: Sequence[Point]


class _Row(NamedTuple):
    label: str
    figure: str
    value: float | None
    bounds: tuple[float, float] | None


def interval_chart(variants: Sequence[VariantSummary]) -> str:
    rows = [
        _Row(
            one.name,
            f"{percent(one.pass_rate)} ({interval(one.pass_rate_interval)})" if one.graded else "nothing graded",
            one.pass_rate,
            one.pass_rate_interval,
        )
        for one in variants
    ]
    return _row_chart("Pass rate by variant, with 95% intervals", rows)


def slice_chart(slices: Sequence[Slice], limit: int = 12) -> str:
    rows = [
        _Row(
            f"{one.key}: {one.value}",
            slice_figure(one),
            one.mean_judge_score if one.pass_rate is None else one.pass_rate,
            one.pass_rate_interval,
        )
        for one in slices[:limit]
    ]
    return _row_chart("Slices, weakest first", rows)


def history_chart(runs: Sequence[Run]) -> str:
    """A line for each variant of the newest runs. The runs may come in any order."""
    ended = [
        (run, {variant.name: variant for variant in run.summary.variants})
        for run in sorted(runs, key=lambda run: (run.created_at, run.id))
        if run.summary
    ]
    if all(len(variants) == 1 for _, variants in ended):
        # As in a comparison, runs of one variant each belong together whatever its name.
        ended = [(run, {"Pass rate": next(iter(variants.values()))}) for run, variants in ended]
    series = [
        Series(name, [_history_point(run, variants.get(name)) for run, variants in ended])
        for name in dict.fromkeys(name for _, variants in reversed(ended) for name in variants)
    ]
    return line_chart("Pass rate by run, with 95% intervals", series)


def trend_chart(sweep: Sweep) -> str:
    """Empty until there is a score."""
    points = [Point(str(number), score) for number, score in enumerate(sweep.trend, 1)]
    return line_chart("Overall score by iteration", [Series("Overall score", points)], sweep.pass_threshold)


def line_chart(title: str, series: Sequence[Series], threshold: float | None = None) -> str:
    """Shares from 0 to 1. All series have the same labels, in the same order."""
    drawn = [one for one in series if any(point.value is not None for point in one.points)][:MAX_SERIES]
    if not drawn:
        return ""
    steps = len(drawn[0].points)
    xs = [_LEFT + (_RIGHT - _LEFT) * (index + 0.5) / steps for index in range(steps)]
    parts = []
    for tick in _TICKS:
        parts.append(_line("grid", _LEFT, _y(tick), _RIGHT, _y(tick), 'stroke-opacity=".15"'))
        parts.append(_text("tick", _LEFT - 6, _y(tick) + 4, percent(tick), "end"))
    every = -(-steps // (12 if all(len(point.label) <= 4 for point in drawn[0].points) else 6))
    for index in range((steps - 1) % every, steps, every):
        label = _fitted(drawn[0].points[index].label, 13)
        parts.append(_text("tick", min(xs[index], _WIDTH - 4 * len(label)), _BOTTOM + 20, label, "middle"))
    words = [
        f"{one.name}: " + ", ".join(f"{point.label} {_spoken(point)}" for point in one.points[-30:]) for one in drawn
    ]
    if threshold is not None:
        parts.append(_line("threshold", _LEFT, _y(threshold), _RIGHT, _y(threshold), 'stroke-dasharray="4 4"'))
        above = -5 if threshold < 0.9 else 14
        parts.append(_text("tick", _LEFT + 4, _y(threshold) + above, f"Threshold {percent(threshold)}"))
        words.append(f"Threshold: {percent(threshold)}")
    height = _BOTTOM + 30
    for number, one in enumerate(drawn):
        dashes = f'stroke-width="2" stroke-dasharray="{_DASHES[number]}"'
        parts += [f'<g class="chart-series chart-series-{number + 1}">', *_marks(one, xs, dashes)]
        if len(drawn) > 1:
            height += 20
            parts.append(_line("line", _LEFT, height - 12, _LEFT + 32, height - 12, dashes))
            parts.append(_text("label", _LEFT + 40, height - 8, _fitted(one.name, 70)))
        parts.append("</g>")
    return _svg(title, words, height, parts)


def _history_point(run: Run, variant: VariantSummary | None) -> Point:
    label = f"{run.created_at:%b %d %H:%M}"
    standing = standing_of(run)
    value, band = (variant.pass_rate, variant.pass_rate_interval) if variant else (None, None)
    doubts = standing.gaps if standing.covers_suite else standing.caveats
    return Point(label, value, band, " ".join(doubts), standing.covers_suite)


def _marks(series: Series, xs: list[float], dashes: str) -> Iterator[str]:
    placed = list(zip(xs, series.points, strict=False))
    for _, run in groupby((pair for pair in placed if pair[1].on_line), key=lambda pair: pair[1].value is None):
        stretch = list(run)
        bands = [(x, point.band) for x, point in stretch if point.band]
        if len(bands) == 1:
            bands = [(bands[0][0] + side, bands[0][1]) for side in (-5, 5)]
        if edge := [(x, band[1]) for x, band in bands] + [(x, band[0]) for x, band in reversed(bands)]:
            yield f'<polygon class="chart-band" points="{_path(edge)}" fill-opacity=".12"/>'
        if line := [(x, point.value) for x, point in stretch if point.value is not None]:
            yield f'<polyline class="chart-line" points="{_path(line)}" fill="none" stroke="currentColor" {dashes}/>'
    for x, point in placed:
        if point.value is not None:
            yield _dot(x, _y(point.value), f"{series.name}, {point.label}: {_spoken(point)}", hollow=bool(point.caveat))


def _row_chart(title: str, rows: list[_Row]) -> str:
    """Each label sits above its bar, so that a long name has the whole width."""
    if all(row.value is None for row in rows):
        return ""
    bottom = len(rows) * _ROW + 4
    parts = [_text("tick", _x(tick), bottom + 14, percent(tick), "middle") for tick in _TICKS]
    for index, row in enumerate(rows):
        y = index * _ROW + 28
        parts.append(_text("label", _x(0), y - 12, _fitted(row.label, 56)))
        parts.append(_text("value", _x(1), y - 12, row.figure, "end"))
        parts.append(_line("grid", _x(0), y, _x(1), y, 'stroke-opacity=".15"'))
        parts += [_line("grid", _x(tick), y - 4, _x(tick), y + 4, 'stroke-opacity=".15"') for tick in _TICKS]
        if row.bounds:
            thick = 'stroke-width="6" stroke-linecap="round" stroke-opacity=".4"'
            parts.append(_line("interval", _x(row.bounds[0]), y, _x(row.bounds[1]), y, thick))
        if row.value is not None:
            parts.append(_dot(_x(row.value), y, f"{row.label}: {row.figure}"))
    return _svg(title, [f"{row.label}: {row.figure}" for row in rows], bottom + 20, parts)


def _svg(title: str, words: list[str], height: int, parts: list[str]) -> str:
    return (
        f'<svg class="chart" viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="{_escaped(title)}" '
        f'fill="currentColor" font-size="13"><desc>{". ".join(map(_escaped, words))}.</desc>{"".join(parts)}</svg>'
    )


def _line(kind: str, x1: float, y1: float, x2: float, y2: float, attributes: str) -> str:
    ends = f'x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"'
    return f'<line class="chart-{kind}" {ends} stroke="currentColor" {attributes}/>'


def _text(kind: str, x: float, y: float, content: str, anchor: str = "start") -> str:
    return f'<text class="chart-{kind}" x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{_escaped(content)}</text>'


def _dot(x: float, y: float, tip: str, *, hollow: bool = False) -> str:
    kind = 'chart-hollow" fill="none" stroke="currentColor" stroke-width="2' if hollow else "chart-point"
    return f'<circle class="{kind}" cx="{x:.1f}" cy="{y:.1f}" r="4.5"><title>{_escaped(tip)}</title></circle>'


def _path(points: list[tuple[float, float]]) -> str:
    return " ".join(f"{x:.1f},{_y(share):.1f}" for x, share in points)


def _x(share: float) -> float:
    return _WIDTH - _RIGHT + (2 * _RIGHT - _WIDTH) * min(max(share, 0), 1)


def _y(share: float) -> float:
    return _BOTTOM - (_BOTTOM - _TOP) * min(max(share, 0), 1)


def _spoken(point: Point) -> str:
    if point.value is None:
        return "no score"
    band = f" ({interval(point.band)})" if point.band else ""
    return f"{percent(point.value)}{band} {point.caveat}".rstrip(" .")


def _fitted(label: str, room: int) -> str:
    wide = any(east_asian_width(character) == "W" for character in label[:room])
    return one_line(label, room // 2 if wide else room)


def _escaped(content: str) -> str:
    return escape(one_line(content, 2000))
