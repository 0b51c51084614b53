"""The JSON API, the same on AWS and under `serve`."""

from typing import Any

from aws_lambda_powertools.event_handler import Response
from pydantic_core import to_json

from promptgauge.http.request import Handler, public
from promptgauge.http.resolver import Resolver
from promptgauge.http.statuses import headers_of, status_of
from promptgauge.jobs.backend import Backend
from promptgauge.model.errors import PromptgaugeError
from promptgauge_api import (
    account,
    attachments,
    judgings,
    members,
    pushes,
    review,
    runs,
    suites,
    sweeps,
    uploads,
    verdicts,
)
from promptgauge_api.openapi import PROBLEM_TYPE, Problem, document_of
from promptgauge_api.replies import Health

_ROUTERS = (
    judgings.router,
    suites.router,
    attachments.router,
    runs.router,
    verdicts.router,
    review.router,
    uploads.router,
    sweeps.router,
    account.router,
    members.router,
    pushes.router,
)


def create_handler(backend: Backend) -> Handler:
    app = Resolver(backend, problem, enable_validation=True)
    for router in _ROUTERS:
        app.include_router(router)

    @app.get("/health", summary="Check that the service answers")
    @public
    def health() -> Health:
        return Health()

    @app.get("/api/openapi.json", summary="This document")
    @public
    def openapi() -> dict[str, Any]:
        return document_of(app)

    def handle(event: dict[str, Any], context: Any) -> dict[str, Any]:
        # Every body is JSON, also when `curl -d` calls it a form.
        headers = {name.lower(): value for name, value in event["headers"].items()}
        reply = app.resolve(event | {"headers": headers | {"content-type": "application/json"}}, context)
        reply["headers"] |= {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
        return reply | {"body": ""} if reply["statusCode"] == 204 else reply

    return handle


def problem(error: PromptgaugeError) -> Response[str]:
    status = status_of(error)
    # A detail can quote the value that was wrong, which can be of any size.
    document = Problem(title=error.title, status=status, detail=error.detail[:4000])
    return Response(status, PROBLEM_TYPE, to_json(document).decode(), headers_of(error))
