"""The OpenAPI document, generated from the routes."""

from typing import Any

from aws_lambda_powertools.event_handler import APIGatewayHttpResolver
from pydantic_core import from_json

from promptgauge.http.request import SESSION_COOKIE
from promptgauge.model.shape import Shape

PROBLEM_TYPE = "application/problem+json"
_OPEN_PATHS = ("/health", "/api/openapi.json")
# Powertools describes its own reply to an invalid request, which this API never sends.
_UNSENT = ("HTTPValidationError", "ValidationError", "ResponseValidationError")


class Problem(Shape):
    """An error, in the form of RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str


def document_of(app: APIGatewayHttpResolver) -> dict[str, Any]:
    document: dict[str, Any] = from_json(app.get_openapi_json_schema(title="promptgauge", version="1"))
    components = document["components"]
    components["schemas"] = {name: each for name, each in components["schemas"].items() if name not in _UNSENT}
    components["schemas"]["Problem"] = Problem.model_json_schema()
    components["securitySchemes"] = {
        "apiKey": {"type": "http", "scheme": "bearer"},
        "session": {"type": "apiKey", "in": "cookie", "name": SESSION_COOKIE},
    }
    problem = {
        "description": "An error",
        "content": {PROBLEM_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
    }
    components["responses"] = {"Problem": problem}
    document["security"] = [{name: []} for name in components["securitySchemes"]]
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["operationId"] = operation["operationId"].split("_api_")[0].removesuffix("_health_get")
            replies = operation["responses"]
            replies.pop("422", None)
            replies.get("204", {}).pop("content", None)
            replies["default"] = {"$ref": "#/components/responses/Problem"}
            if path in _OPEN_PATHS:
                operation["security"] = []
    return document
