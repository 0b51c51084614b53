"""The core's services, for whoever is signed in."""

from typing import TYPE_CHECKING

from promptgauge.accounts.accounts import Accounts, AccountStatus, NewApiKey
from promptgauge.accounts.downloads import Downloads
from promptgauge.accounts.export import Exports
from promptgauge.accounts.members import Members
from promptgauge.accounts.sign_ins import SignIns
from promptgauge.http.request import current_account, current_backend, current_caller, current_origin
from promptgauge.improve.reader import SweepReader
from promptgauge.model.errors import Conflict, InvalidInput, NotFound, StorageError
from promptgauge.model.service.account import LOCAL_ACCOUNT_ID, Account
from promptgauge.model.service.member import Member, Role, lowest
from promptgauge.model.service.plan import Plan
from promptgauge.runs.branches import Branches
from promptgauge.runs.marks import Marks
from promptgauge.runs.reader import RunReader
from promptgauge.runs.review import ReviewQueue
from promptgauge.suites.attachments import Attachments
from promptgauge.suites.imports import Imports
from promptgauge.suites.suites import Suites

# The starters and enhancement bring in the checks and providers, which reading never needs.
if TYPE_CHECKING:
    from promptgauge.improve.starter import SweepStarter
    from promptgauge.runs.pairwise.reader import JudgingReader
    from promptgauge.runs.pairwise.starter import JudgingStarter
    from promptgauge.runs.pushes.starter import Pushes
    from promptgauge.runs.starter import RunStarter


def accounts() -> Accounts:
    return Accounts(current_backend())


def account_status() -> AccountStatus:
    return accounts().status(current_caller())


def delete_account(confirmation: str) -> None:
    account = current_account()
    if account.id == LOCAL_ACCOUNT_ID:
        raise Conflict("This is the computer's own account. To delete it, run: promptgauge account delete local")
    if confirmation.strip().lower() != account.email:
        raise InvalidInput(f"To delete this account and all that it holds, confirm with its email, {account.email}.")
    accounts().delete(account.id)


def members() -> Members:
    return Members(current_backend(), current_account())


def invited(email: str, role: str) -> Member:
    member = members().add(email, role)
    try:
        SignIns(current_backend()).invite(member.email)
    except StorageError as fault:
        advice = f"{member.email} is now a member, but got no invitation. Remove them, and add them again later."
        raise StorageError(f"{advice} {fault.detail}") from None
    return member


def workspaces() -> list[tuple[Account, Member]]:
    """Those that the caller can switch between. A key opens one, and learns nothing of the others."""
    caller = current_caller()
    return [] if caller.key_id else SignIns(current_backend()).workspaces(caller.member.email)


def new_key(name: str, role: Role | None, idempotency: str | None) -> NewApiKey:
    """A key cannot make one that may do more than itself."""
    caller = current_caller()
    caller.require(role or "viewer")
    role = role or (caller.role if caller.role != caller.member.role else None)
    return accounts().create_key(caller.account.id, name, idempotency, member_id=caller.member.id, role=role)


def revoke_key(key_id: str) -> None:
    """Nor can it revoke one that may."""
    caller = current_caller()
    key = next((key for key in accounts().keys(caller.account.id, caller.member.id) if key.id == key_id), None)
    if key is None:
        raise NotFound(f"You have no key with the id {key_id}.")
    caller.require(lowest(caller.member.role, key.role or "admin"))
    branches().protect_key(caller, key_id)
    accounts().revoke_key(caller.account.id, key_id)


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


def delete_suite(suite_id: str) -> None:
    branches().protect_suite(current_caller(), suite_id)
    suites().delete(suite_id)


def attachments(suite_id: str) -> Attachments:
    return Attachments(current_backend(), current_account(), suite_id)


def imports(suite_id: str) -> Imports:
    return Imports(current_backend(), current_account(), suite_id)


def marks(suite_id: str, run_id: str) -> Marks:
    return Marks(current_backend(), current_account(), suite_id, run_id, current_caller().member.email)


def review(suite_id: str, run_id: str) -> ReviewQueue:
    return ReviewQueue(marks(suite_id, run_id))


def runs() -> RunReader:
    return RunReader(current_backend(), current_account().id)


def run_starter() -> "RunStarter":
    from promptgauge.runs.starter import RunStarter

    return RunStarter(current_backend(), current_account(), current_caller())


def pushes() -> "Pushes":
    from promptgauge.runs.pushes.starter import Pushes

    return Pushes(current_backend(), current_caller())


def branches() -> Branches:
    return Branches(current_backend(), current_account().id)


def judgings(suite_id: str) -> "JudgingReader":
    from promptgauge.runs.pairwise.reader import JudgingReader

    return JudgingReader(current_backend(), current_account().id, suite_id)


def judging_starter(suite_id: str) -> "JudgingStarter":
    from promptgauge.runs.pairwise.starter import JudgingStarter

    return JudgingStarter(current_backend(), current_account(), suite_id)


def sweeps() -> SweepReader:
    return SweepReader(current_backend(), current_account().id)


def sweep_starter() -> "SweepStarter":
    from promptgauge.improve.starter import SweepStarter

    return SweepStarter(current_backend(), current_account())
