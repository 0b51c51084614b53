"""The request that this thread is answering, as the routes of the API and the web app see it."""

import base64
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2

from promptgauge.jobs.backend import Backend
from promptgauge.model import errors
from promptgauge.model.service.account import Account
from promptgauge.model.service.member import Member, Role, SignedIn

F = TypeVar("F", bound=Callable[..., Any])
Handler = Callable[[dict[str, Any], Any], dict[str, Any]]

SESSION_COOKIE = "promptgauge_session"


class _Request(threading.local):
    """Powertools keeps these on its classes, where one thread's request would replace another's."""

    def __init__(self) -> None:
        self.context: dict[str, Any] = {}
        self.frames: list[str] = []

    backend: Backend
    event: APIGatewayProxyEventV2
    lambda_context: Any = None
    origin: str
    signed_in: SignedIn | None


this_request = _Request()


def current_backend() -> Backend:
    return this_request.backend


def current_event() -> APIGatewayProxyEventV2:
    return this_request.event


def current_origin() -> str:
    """This server's scheme, host and port, as the caller reaches it."""
    return this_request.origin


def signed_in() -> SignedIn | None:
    """For public routes and error pages."""
    return this_request.signed_in


def current_caller() -> SignedIn:
    if this_request.signed_in is None:
        raise errors.Unauthorized("Send `Authorization: Bearer API_KEY`, or sign in to the web app.")
    return this_request.signed_in


def current_account() -> Account:
    return current_caller().account


def current_member() -> Member:
    return current_caller().member


def needs(role: Role) -> Callable[[F], F]:
    """The least role that may use a route. Without it, a GET needs `viewer` and any other method `editor`."""

    def mark(route: F) -> F:
        vars(route)["role"] = role
        return route

    return mark


def public(route: F) -> F:
    """Opens a route to callers who have not signed in. Every other route is closed."""
    vars(route)["public"] = True
    return route


def request_body() -> bytes:
    event = this_request.event
    return (
        base64.b64decode(event.body or "") if event.is_base64_encoded else (event.body or "").encode(errors="replace")
    )


def cookie(name: str) -> str:
    pairs = (each.strip().partition("=") for each in this_request.event.cookies)
    return next((value for key, _, value in pairs if key == name), "")
