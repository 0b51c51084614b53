"""Takes a request to its route, signed in, for both the API and the web app. It is safe on threads."""

import base64
import threading
import time
from codecs import BOM_UTF8
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from aws_lambda_powertools.event_handler import APIGatewayHttpResolver, Response
from aws_lambda_powertools.event_handler.api_gateway import ResponseBuilder, Route
from aws_lambda_powertools.event_handler.openapi.exceptions import RequestUnsupportedContentType, RequestValidationError
from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2
from pydantic_core import from_json, to_json

from promptgauge.accounts.accounts import Accounts
from promptgauge.accounts.sessions import Sessions
from promptgauge.http.request import SESSION_COOKIE, cookie, current_caller, request_body, this_request
from promptgauge.http.request_log import count_quota_refusal, log_fault, log_request
from promptgauge.http.statuses import status_of
from promptgauge.jobs.backend import Backend
from promptgauge.model import errors
from promptgauge.model.errors import PromptgaugeError
from promptgauge.model.service.member import Role, SignedIn
from promptgauge.suites.requests import MAX_BODY_BYTES, refusal, require_storable

# A Lambda's reply is JSON, whose escapes can triple a text. Base64 adds a third, whatever the text.
_PLAIN_REPLY_CHARS = 250_000


class _Event(APIGatewayProxyEventV2):
    @property
    def cookies(self) -> list[str]:
        """API Gateway lists them apart. Other gateways leave them in their header."""
        return super().cookies or self.headers.get("cookie", "").split(";")

    @cached_property
    def json_body(self) -> Any:
        body = request_body()
        if len(body) > MAX_BODY_BYTES:
            raise errors.InvalidInput(f"body: a request can take up to {MAX_BODY_BYTES:,} bytes. Send it in batches.")
        try:
            data = from_json(body.removeprefix(BOM_UTF8) or b"null", allow_inf_nan=False)
        except ValueError as fault:
            raise errors.InvalidInput(f"body: this is not valid JSON ({fault}).") from None
        require_storable(data)
        return data


def _on_thread(name: str) -> Any:
    return property(lambda _: getattr(this_request, name), lambda _, value: setattr(this_request, name, value))


class Resolver(APIGatewayHttpResolver):
    """Call it with an event and a Lambda context, which is None under `serve`. `on_error` answers every error."""

    current_event = _on_thread("event")
    lambda_context = _on_thread("lambda_context")
    context = _on_thread("context")
    processed_stack_frames = _on_thread("frames")

    def __init__(
        self,
        backend: Backend,
        on_error: Callable[[PromptgaugeError], Response[Any]],
        *,
        public_url: str | None = None,
        enable_validation: bool = False,
    ) -> None:
        super().__init__(
            enable_validation=enable_validation, serializer=lambda body: to_json(body).decode(), debug=False
        )
        self._backend, self._on_error = backend, on_error
        self._public_origin = "://".join(urlsplit(public_url)[:2]) if public_url else None
        self._building = threading.Lock()
        self.exception_handler([Exception, RequestValidationError])(self._failed)
        self.not_found(self._no_route)

    def resolve(self, event: Mapping[str, Any], context: Any) -> dict[str, Any]:
        began = time.perf_counter()
        this_request.backend, this_request.lambda_context = self._backend, context
        this_request.signed_in, this_request.context = None, {}
        this_request.event = _Event(dict(event))
        headers = this_request.event.headers
        host = headers.get("host") or this_request.event.request_context.get("domainName")
        this_request.origin = self._public_origin or f"{headers.get('x-forwarded-proto', 'https')}://{host}"
        reply = self._resolve().build(this_request.event)
        if not reply["isBase64Encoded"] and len(reply["body"] or "") > _PLAIN_REPLY_CHARS:
            reply.update(body=base64.b64encode(reply["body"].encode()).decode(), isBase64Encoded=True)
        log_request(reply["statusCode"], time.perf_counter() - began)
        return reply

    def _call_route(self, route: Route, route_arguments: dict[str, str]) -> ResponseBuilder[Any]:
        # Not a middleware: those come after validation, which would read a stranger's body.
        try:
            this_request.signed_in = self._sign_in()
            if not getattr(route.func, "public", False):
                current_caller().require(_role_needed(route))
        except Exception as error:
            return ResponseBuilder(self._failed(error), self._serializer)
        with self._building:
            if not route._middleware_stack_built:
                route._build_middleware_stack(self._router_middlewares, self)
        return super()._call_route(route, route_arguments)

    def _sign_in(self) -> SignedIn | None:
        event, origin = this_request.event, this_request.origin
        scheme, _, api_key = event.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return Accounts(self._backend).authenticate(api_key.strip())
        if not (token := cookie(SESSION_COOKIE)):
            return None
        if event.http_method not in ("GET", "HEAD") and event.headers.get("origin") != origin:
            raise errors.Forbidden(f"A change made with the sign-in cookie must come from a page of {origin}.")
        return Sessions(self._backend).resolve(token)

    def _no_route(self, _: Exception) -> Response[Any]:
        return self._on_error(errors.NotFound("There is nothing at this address, or it does not take this method."))

    def _failed(self, fault: Exception) -> Response[Any]:
        error = _explained(fault)
        if status_of(error) in (500, 503):
            log_fault(fault)
        elif isinstance(error, errors.TooManyRequests):
            count_quota_refusal()
        return self._on_error(error)


def _role_needed(route: Route) -> Role:
    return getattr(route.func, "role", "viewer" if route.method in ("GET", "HEAD") else "editor")


def _explained(fault: Exception) -> PromptgaugeError:
    match fault:
        case PromptgaugeError():
            return fault
        case RequestUnsupportedContentType():
            return errors.InvalidInput("Content-Type: send application/json.")
        case RequestValidationError() if fault.errors()[0]["loc"][0] != "response":
            return refusal((problem["loc"][1:], problem["msg"]) for problem in fault.errors())
    return PromptgaugeError("The fault is on our side, and has been logged.")
