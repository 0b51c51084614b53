"""What is logged and counted of a request. None of it is a user's text."""

import logging
import traceback
from functools import cache
from typing import Any

from aws_lambda_powertools import Logger, single_metric
from aws_lambda_powertools.metrics import MetricUnit

from promptgauge.http.request import this_request
from promptgauge.model import errors
from promptgauge.model.service.metrics import METRICS_NAMESPACE


def log_request(status: int, seconds: float) -> None:
    if this_request.lambda_context is not None:
        _logger().info("request", **_ids(), status=status, ms=round(seconds * 1e3))


def count_quota_refusal() -> None:
    if this_request.lambda_context is not None:
        with single_metric("QuotaRefusals", MetricUnit.Count, 1, namespace=METRICS_NAMESPACE):
            pass


def log_fault(fault: Exception) -> None:
    # An exception's own message may quote a prompt or an output.
    cause = fault.detail if isinstance(fault, errors.StorageError) else type(fault).__name__
    stack = "".join(traceback.format_tb(fault.__traceback__))
    if this_request.lambda_context is None:
        logging.getLogger(__name__).error("%s failed: %s\n%s", _ids()["route"], cause, stack)
    else:
        _logger().error("fault", **_ids(), cause=cause, stack=stack)


def _ids() -> dict[str, Any]:
    """Only what cannot be a user's text: the route's pattern, and arguments that have the form of our ids."""
    context, caller = this_request.context, this_request.signed_in
    route = context.get("_route")
    ids = {
        name: value
        for name, value in context.get("_route_args", {}).items()
        if name.endswith("_id") and isinstance(value, str) and len(value) <= 32 and not value.strip("0123456789abcdef")
    }
    return ids | {
        "route": f"{route.method} {route.path}" if route and route.func.__name__ != "not_found_handler" else None,
        "account_id": caller.account.id if caller else None,
        "request_id": this_request.event.request_context.get("requestId"),
    }


@cache
def _logger() -> Logger:
    return Logger(service="promptgauge-http")
