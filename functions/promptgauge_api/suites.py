"""Suites and their cases."""

from aws_lambda_powertools.event_handler.router import APIGatewayHttpRouter

from promptgauge.http import services
from promptgauge.model.inputs.suite import Suite
from promptgauge.model.shape import Page
from promptgauge.suites.requests import CaseChanges, CaseRequest, CasesRequest, SuiteChanges, SuiteRequest
from promptgauge.suites.suites import case_of
from promptgauge_api.parameters import SUITE, Cursor
from promptgauge_api.replies import CaseIds, SuiteCase, SuiteDetail, suite_case, suite_detail

_RECENT_RUNS = 10

router = APIGatewayHttpRouter()


@router.get("/api/evaluations", summary="List suites, newest first")
def list_suites(cursor: Cursor = None) -> Page[Suite]:
    return services.suites().page(cursor)


@router.post("/api/evaluations", summary="Create a suite", status_code=201)
def create_suite(request: SuiteRequest) -> Suite:
    return services.suites().create(request)


@router.get(SUITE, summary="Read a suite, with its first cases and its 10 latest runs")
def read_suite(suite_id: str) -> SuiteDetail:
    reader = services.runs()
    runs = reader.page(suite_id, None, _RECENT_RUNS)
    while runs.next_cursor and len(runs.items) < _RECENT_RUNS:  # large summaries fill a page early
        older = reader.page(suite_id, runs.next_cursor, _RECENT_RUNS - len(runs.items))
        runs = Page(items=runs.items + older.items, next_cursor=older.next_cursor)
    return suite_detail(services.suites().get(suite_id), services.suites().cases(suite_id), runs.items)


@router.patch(SUITE, summary="Change a suite")
def change_suite(suite_id: str, changes: SuiteChanges) -> Suite:
    return services.suites().update(suite_id, changes)


@router.delete(SUITE, summary="Delete a suite, with its cases and runs", status_code=204)
def delete_suite(suite_id: str) -> None:
    services.delete_suite(suite_id)


@router.get(f"{SUITE}/cases", summary="List cases, oldest first")
def list_cases(suite_id: str, cursor: Cursor = None) -> Page[SuiteCase]:
    page = services.suites().cases(suite_id, cursor)
    return Page(items=list(map(suite_case, page.items)), next_cursor=page.next_cursor)


@router.post(f"{SUITE}/cases", summary="Add a case", status_code=201)
def add_case(suite_id: str, request: CaseRequest) -> SuiteCase:
    return suite_case(services.suites().add_case(suite_id, request))


@router.post(f"{SUITE}/cases/batch", summary="Add up to 1,000 cases", status_code=201)
def add_cases(suite_id: str, request: CasesRequest) -> CaseIds:
    return CaseIds(ids=[case.id for case in services.suites().add_cases(suite_id, map(case_of, request.cases))])


@router.get(f"{SUITE}/cases/<case_id>", summary="Read a case")
def read_case(suite_id: str, case_id: str) -> SuiteCase:
    return suite_case(services.suites().case(suite_id, case_id))


@router.patch(f"{SUITE}/cases/<case_id>", summary="Change a case")
def change_case(suite_id: str, case_id: str, changes: CaseChanges) -> SuiteCase:
    return suite_case(services.suites().update_case(suite_id, case_id, changes))


@router.delete(f"{SUITE}/cases/<case_id>", summary="Delete a case, and its results in every run", status_code=204)
def delete_case(suite_id: str, case_id: str) -> None:
    services.suites().delete_case(suite_id, case_id)
