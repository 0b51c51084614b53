"""The core's services, for whoever is signed in."""

from typing import TYPE_CHECKING

from promptgauge.accounts.accounts import Accounts, AccountStatus
from promptgauge.accounts.downloads import Downloads
from promptgauge.accounts.export import Exports
from promptgauge.http.request import current_account, current_backend, current_origin
from promptgauge.improve.reader import SweepReader
from promptgauge.model.service.plan import Plan
from promptgauge.runs.marks import Marks
from promptgauge.runs.reader import RunReader
from promptgauge.suites.imports import Imports
from promptgauge.suites.suites import Suites

# The starters and enhancement bring in the checks and providers, which reading never needs.
if TYPE_CHECKING:
    from promptgauge.improve.starter import SweepStarter
    from promptgauge.runs.starter import RunStarter


def accounts() -> Accounts:
    return Accounts(current_backend())


def account_status() -> AccountStatus:
    return accounts().status(current_account())


def plan() -> Plan:
    return current_backend().plan_of(current_account())


def enhanced(prompt: str, key: str | None) -> str:
    from promptgauge.suites.enhancement import enhance

    return enhance(current_backend(), current_account(), prompt, key)


def exports() -> Exports:
    return Exports(current_backend(), current_account(), current_origin())


def downloads() -> Downloads:
    return Downloads(current_backend(), current_account().id)


def suites() -> Suites:
    return Suites(current_backend(), current_account())


def imports(suite_id: str) -> Imports:
    return Imports(current_backend(), current_account(), suite_id)


def marks(suite_id: str, run_id: str) -> Marks:
    return Marks(current_backend(), current_account(), suite_id, run_id)


def runs() -> RunReader:
    return RunReader(current_backend(), current_account().id)


def run_starter() -> "RunStarter":
    from promptgauge.runs.starter import RunStarter

    return RunStarter(current_backend(), current_account())


def sweeps() -> SweepReader:
    return SweepReader(current_backend(), current_account().id)


def sweep_starter() -> "SweepStarter":
    from promptgauge.improve.starter import SweepStarter

    return SweepStarter(current_backend(), current_account())
