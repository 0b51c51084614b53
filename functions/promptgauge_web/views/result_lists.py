"""The lists of results that an address can name: a filtered grid, the cases that moved, or a few positions."""

from promptgauge.analysis.compare import compare, compare_variants
from promptgauge.analysis.metrics import BOUNDED, PREFERENCE
from promptgauge.http import services
from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.result import Result
from promptgauge.reports.html.board import FILTERS, Selection, column_of
from promptgauge.runs.view import StoredRun
from promptgauge_web.forms.form import query, whole_number
from promptgauge_web.views.search import cases_mentioning

FILTERING = ("show", "q", "key", "value")
_NAMING_A_LIST = (*FILTERING, "baseline", "candidate", "metric", "lower", "side", "among")


def asked_selection(view: StoredRun) -> Selection:
    text = query("q").strip()
    return Selection(
        show=query("show") if query("show") in FILTERS else "all",
        case_ids=cases_mentioning(view, text) if text else None,
        label=(query("key"), query("value")) if query("key") else None,
        page=whole_number(query("page")) or 1,
    )


def asked_runs() -> tuple[StoredRun, StoredRun]:
    return services.runs().find(query("baseline")), services.runs().find(query("candidate"))


def asked_comparison(baseline: StoredRun, candidate: StoredRun) -> Comparison:
    """One run on both sides compares its variants."""
    metric = query("metric") or None
    if metric == PREFERENCE:
        return services.judgings(candidate.run.suite_id).comparison(baseline.run.id, candidate.run.id)
    lower = bool(query("lower")) and metric not in BOUNDED  # the box is hidden for those, but may still be ticked
    if baseline.run.id == candidate.run.id:
        return compare_variants(candidate, metric, lower_is_better=lower)
    return compare(baseline, candidate, metric, lower_is_better=lower)


def list_parameters() -> dict[str, str]:
    """What a link has to carry to stay in the list."""
    return {name: query(name) for name in _NAMING_A_LIST if query(name)}


def listed_positions(view: StoredRun, result: Result) -> list[int] | None:
    """None for the whole run."""
    if query("among"):
        return [position for position in map(whole_number, query("among").split(",")) if position is not None]
    if query("baseline"):
        moves = asked_comparison(*asked_runs()).moves()
        return [before if query("side") == "baseline" else after for _, _, (before, after) in moves]
    if any(map(query, FILTERING)):
        return list(column_of(view, asked_selection(view), result.variant))
    return None
