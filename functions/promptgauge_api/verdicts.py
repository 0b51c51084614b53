"""Comparisons."""

from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Query
from aws_lambda_powertools.event_handler.router import APIGatewayHttpRouter

from promptgauge.analysis.compare import compare, compare_variants
from promptgauge.analysis.metrics import PREFERENCE
from promptgauge.http import services
from promptgauge.model.results.comparison import Comparison, Metric
from promptgauge_api.parameters import RUN
from promptgauge_api.replies import abridged

router = APIGatewayHttpRouter()


@router.get(f"{RUN}/compare", summary="Compare a run with a baseline, or its later variants with its first")
def compare_run(
    suite_id: str,
    run_id: str,
    baseline: Annotated[str | None, Query(description="The id of a run of any of the account's suites.")] = None,
    metric: Annotated[
        Metric,
        Query(description="pass, score, judge, cost, latency, a named metric, or preference for the newest judging."),
    ] = "pass",
    lower_is_better: Annotated[bool, Query(alias="lowerIsBetter")] = False,
) -> Comparison:
    view = services.runs().view(suite_id, run_id)
    if metric == PREFERENCE:
        return abridged(services.judgings(suite_id).comparison(baseline, run_id))
    if baseline is None:
        return abridged(compare_variants(view, metric, lower_is_better=lower_is_better))
    return abridged(compare(services.runs().find(baseline), view, metric, lower_is_better=lower_is_better))
