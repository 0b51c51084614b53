"""The templates and styles that the web app and the `.html` report share."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus

from minijinja import Environment, safe

from promptgauge.analysis.gate import comparison_tone
from promptgauge.analysis.standing import standing_of
from promptgauge.model import wording
from promptgauge.model.results.result import Result
from promptgauge.reports import breakdown, changes, highlights
from promptgauge.reports.html import charts
from promptgauge.reports.html.attachments import attached_to
from promptgauge.reports.html.timeline import timeline
from promptgauge.templates.render import as_json

_FOLDER = Path(__file__).parent
_FIGURES = ("percent", "interval", "points", "points_interval", "p_value", "cost", "duration")


def stylesheet() -> bytes:
    return b"\n".join(path.read_bytes() for path in sorted((_FOLDER / "styles").glob("*.css")))


def excerpt(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit].rstrip()}…"


def shown(value: object) -> str:
    return value if isinstance(value, str) else as_json(value, indent=2)


def environment(*folders: Path, **names: Any) -> Environment:
    """Escapes all that it prints. `folders` hold further templates, and `names` are visible in every one."""
    filters: dict[str, Callable[..., object]] = {name: getattr(wording, name) for name in _FIGURES}
    filters |= {"counted": wording.count, "number": "{:,}".format, "moment": _moment, "quoted": quote_plus}
    filters |= {"clipped": excerpt, "shown": shown, "reason": _reason, "standing": standing_of}
    filters |= {"leading_score": highlights.leading_score, "slice_figure": highlights.slice_figure}
    filters |= {"weakest_slices": highlights.weakest_slices, "comparison_tone": comparison_tone}
    for worded in (breakdown.breakdowns, changes.change_figures, changes.change_heading, changes.measured_by):
        filters[worded.__name__] = worded
    filters |= {"attached_to": attached_to}
    filters |= {"timeline": timeline, "split_traceback": wording.split_traceback}
    for chart in (charts.interval_chart, charts.slice_chart, charts.history_chart):
        filters[chart.__name__] = _drawn(chart)

    def load(name: str) -> str | None:
        paths = (folder / name for folder in (*folders, _FOLDER / "templates"))
        return next((path.read_text("utf-8") for path in paths if path.is_file()), None)

    return Environment(
        loader=load,
        filters=filters,
        globals={"file_url": lambda *_: None, "thumbnail_url": lambda *_: None, **names},
        auto_escape_callback=lambda name: "html",
        trim_blocks=True,
        lstrip_blocks=True,
        debug=False,  # its errors would quote users' text
    )


def _drawn(chart: Callable[[Any], str]) -> Callable[[Any], object]:
    return lambda data: safe(chart(data))


def _reason(result: Result) -> str:
    """Whoever typed a term into Must include has never met `icontains`, so a check's type is left to its details."""
    failed = (check for check in result.checks if check.passed is False)
    reasons = [highlights.titled(check) if check.name else wording.split_traceback(check.reason)[0] for check in failed]
    return (
        highlights.blame(result) + "\n".join(reasons)
        if result.status == "failed" and reasons and all(reasons)
        else highlights.reason_of(result)
    )


def _moment(moment: datetime) -> str:
    utc = moment.astimezone(UTC)
    return f"{utc.day} {utc:%b %Y, %H:%M} UTC"
