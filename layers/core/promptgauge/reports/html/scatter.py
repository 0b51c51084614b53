"""A race's quality against cost or latency, as inline SVG in the manner of `charts`."""

from html import escape
from math import ceil, floor

from promptgauge.model.wording import one_line, percent
from promptgauge.reports.pick import Axis

_WIDTH, _HEIGHT = 640, 290
_LEFT, _RIGHT, _TOP, _BOTTOM = 60, 600, 30, 240


def scatter_chart(quality: str, axis: Axis) -> str:
    """Each point is marked with its variant's number in the table. The one that was picked is filled."""
    values = [value for _, _, value in axis.points]
    low = min(floor(min(values) * 10), 9) / 10
    high = max(ceil(max(values) * 10) / 10, low + 0.1)
    most = max(along for _, along, _ in axis.points) or 1

    def y(value: float) -> str:
        return f"{_BOTTOM - (value - low) / (high - low) * (_BOTTOM - _TOP):.1f}"

    parts, words = [], []
    for tick in (low, (low + high) / 2, high):
        parts.append(f'<path d="M{_LEFT} {y(tick)}H{_RIGHT}" stroke="currentColor" opacity=".15"/>')
        parts.append(_text(_LEFT - 12, y(tick), percent(tick), "end", "chart-tick"))
    for share in (0, 0.5, 1):
        parts.append(_text(_LEFT + share * (_RIGHT - _LEFT), _BOTTOM + 18, axis.label(share * most), "middle"))
    parts.append(_text((_LEFT + _RIGHT) / 2, _HEIGHT - 8, f"{quality} by {axis.title}", "middle"))
    for one, along, value in axis.points:
        x = _LEFT + along / most * (_RIGHT - _LEFT)
        words.append(escape(f"{one_line(one.name, 80)}: {percent(value)}, {axis.label(along)}"))
        hollow = "" if one.outcome == "picked" else ' class="chart-hollow" fill="none"'
        parts.append(
            f'<g class="chart-point"><circle cx="{x:.1f}" cy="{y(value)}" r="6" stroke="currentColor" '
            f'stroke-width="2"{hollow}><title>{words[-1]}</title></circle></g>'
        )
        parts.append(_text(x + 11, y(value), str(one.number), "start", "chart-label"))
    return (
        f'<svg class="chart" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" font-size="13" fill="currentColor" '
        f'aria-label="{quality} by {axis.title}. {"; ".join(words)}">{"".join(parts)}</svg>'
    )


def _text(x: float, y: float | str, words: str, anchor: str, kind: str = "chart-tick") -> str:
    return f'<text class="{kind}" x="{x:.1f}" y="{y}" dy=".35em" text-anchor="{anchor}">{escape(words)}</text>'
