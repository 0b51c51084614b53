"""The caller's own account: its plan, its exports, and enhancements."""

from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Query
from aws_lambda_powertools.event_handler.router import APIGatewayHttpRouter

from promptgauge.accounts.accounts import AccountStatus
from promptgauge.accounts.export import Export
from promptgauge.http import services
from promptgauge.http.request import needs
from promptgauge.suites.requests import Enhancement
from promptgauge_api.parameters import IdempotencyKey

router = APIGatewayHttpRouter()


@router.get("/api/account", summary="Read the plan, its limits, and what is left of this minute")
def read_account() -> AccountStatus:
    return services.account_status()


@router.delete("/api/account", summary="Delete the account, with its members and all that it holds", status_code=204)
@needs("admin")
def delete_account(confirm: Annotated[str, Query(description="The account's `email`.")]) -> None:
    services.delete_account(confirm)


@router.post("/api/account/exports", summary="Start an export of all that the account holds", status_code=202)
@needs("admin")
def start_export() -> Export:
    return services.exports().start()


@router.get("/api/account/exports/<export_id>", summary="Read an export, with a new link to its file")
@needs("admin")
def read_export(export_id: str) -> Export:
    return services.exports().get(export_id)


@router.post("/api/enhancements", summary="Rewrite a prompt with one AI request")
def enhance_prompt(request: Enhancement, key: IdempotencyKey = None) -> Enhancement:
    return Enhancement(prompt=services.enhanced(request.prompt, key))
