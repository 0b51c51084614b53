"""`promptgauge account`"""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from promptgauge.accounts.members import Members
    from promptgauge.hosting.stack import Stack
    from promptgauge.jobs.backend import Backend
    from promptgauge.model.service.account import Account
    from promptgauge.model.service.member import Role

stack_option = click.option("--stack", metavar="NAME", help="Act on a deployment, with your own AWS credentials.")
who_argument = click.argument("who", metavar="EMAIL_OR_ID")
no_invite_option = click.option(
    "--no-invite", is_flag=True, help="With --stack, send no email to sign in with: for CI."
)
ROLE = click.Choice(["viewer", "editor", "admin"])


@click.group("account")
def command() -> None:
    """Add, list, change and delete accounts, their members and their API keys."""


@command.command()
@click.argument("email")
@click.option("--plan", required=True, help="free, pro, team, owner, or one of the operator's own.")
@no_invite_option
@stack_option
def add(email: str, plan: str, no_invite: bool, stack: str | None) -> None:
    """Add an account, and print its id and API key."""
    from promptgauge.accounts.accounts import Accounts

    backend = _open(stack)[0]
    accounts = Accounts(backend)
    account = accounts.add(email, plan)
    # First, so that the key is not lost if the invitation fails.
    _print({"id": account.id, "apiKey": accounts.create_key(account.id).api_key})
    if backend.user_pool and not no_invite:
        backend.user_pool.invite(account.email)


@command.command()
@who_argument
@click.option("--stack", metavar="NAME", required=True, help="The deployment.")
def invite(who: str, stack: str) -> None:
    """Email a person a way to sign in to a deployment."""
    from promptgauge.accounts.sign_ins import SignIns
    from promptgauge.hosting.stack import open_stack
    from promptgauge.model.errors import SetupError

    deployment = open_stack(stack)
    if not deployment.backend.user_pool:
        raise SetupError(f"This stack has your own issuer, and sends no email. Sign in at {deployment.url}/app/evals.")
    deployment.backend.user_pool.invite(SignIns(deployment.backend).person(who))


@command.command("reset-sign-in")
@who_argument
@stack_option
def reset_sign_in(who: str, stack: str | None) -> None:
    """Sign a person out, and let a new identity with their email sign in."""
    from promptgauge.accounts.sign_ins import SignIns

    sign_ins = SignIns(_open(stack)[0])
    sign_ins.reset(sign_ins.person(who))


@command.command("list")
@stack_option
def list_(stack: str | None) -> None:
    """Print every account, with its keys' ids."""
    from promptgauge.accounts.accounts import Accounts

    accounts = Accounts(_open(stack)[0])
    _print([account.model_dump() | {"keys": accounts.keys(account.id)} for account in accounts.all()])


@command.command("plan")
@who_argument
@click.argument("plan")
@stack_option
def change_plan(who: str, plan: str, stack: str | None) -> None:
    """Move an account to another plan."""
    from promptgauge.accounts.accounts import Accounts

    accounts = Accounts(_open(stack)[0])
    _print(accounts.change_plan(accounts.named(who).id, plan))


@command.command("create-key")
@who_argument
@click.option("--name", default="", help="What the key is for.")
@click.option("--member", metavar="EMAIL", help="Whose key it is. Default: the account's first person.")
@click.option("--role", type=ROLE, help="Let it do no more than this role may.")
@stack_option
def create_key(who: str, name: str, member: str | None, role: "Role | None", stack: str | None) -> None:
    """Make another API key, and print it this once."""
    from promptgauge.accounts.accounts import Accounts
    from promptgauge.accounts.members import Members

    backend, account = _account(who, stack)
    member_id = Members(backend, account).named(member).id if member else None
    _print(Accounts(backend).create_key(account.id, name, member_id=member_id, role=role))


@command.command("revoke-key")
@who_argument
@click.argument("key_id")
@stack_option
def revoke_key(who: str, key_id: str, stack: str | None) -> None:
    """Stop an API key from working. `account list` shows the ids."""
    from promptgauge.accounts.accounts import Accounts

    accounts = Accounts(_open(stack)[0])
    accounts.revoke_key(accounts.named(who).id, key_id)


@command.command()
@who_argument
@click.option("--yes", is_flag=True, help="Do not ask first.")
@stack_option
def delete(who: str, yes: bool, stack: str | None) -> None:
    """Delete an account and all that it holds."""
    from promptgauge.accounts.accounts import Accounts

    backend, account = _account(who, stack)
    if not yes:
        click.confirm(f"Delete {account.email}, with all of its suites, runs and exports?", abort=True, err=True)
    Accounts(backend).delete(account.id)
    if not stack:
        _wait_for_purge(backend, account.id)


@command.command()
@click.argument("account_id")
@stack_option
def purge(account_id: str, stack: str | None) -> None:
    """Finish removing deleted data, after a purge has failed."""
    from promptgauge.jobs.purge_request import request_purge
    from promptgauge.model.errors import NotFound
    from promptgauge.storage.repositories.tombstones import Tombstones

    backend, deployment = _open(stack)
    if not any(Tombstones(backend.table, account_id).all()):
        raise NotFound(f"No deleted data is waiting under the account id {account_id}.")
    request_purge(backend, account_id)
    if not deployment:
        _wait_for_purge(backend, account_id)


@command.group()
def member() -> None:
    """Add, list, change and remove an account's members."""


@member.command("add")
@who_argument
@click.argument("email")
@click.option("--role", type=ROLE, required=True, help="What they may do.")
@no_invite_option
@stack_option
def add_member(who: str, email: str, role: str, no_invite: bool, stack: str | None) -> None:
    """Add a member, and print their id and API key."""
    from promptgauge.accounts.accounts import Accounts
    from promptgauge.accounts.members import Members

    backend, account = _account(who, stack)
    added = Members(backend, account).add(email, role)
    _print({"id": added.id, "apiKey": Accounts(backend).create_key(account.id, member_id=added.id).api_key})
    if backend.user_pool and not no_invite:
        backend.user_pool.invite(added.email)


@member.command("list")
@who_argument
@stack_option
def list_members(who: str, stack: str | None) -> None:
    """Print an account's members."""
    _print(_members(who, stack).all())


@member.command("role")
@who_argument
@click.argument("email")
@click.argument("role", type=ROLE, required=False)
@click.option("--role", "role_option", type=ROLE, hidden=True)
@stack_option
def change_role(who: str, email: str, role: str | None, role_option: str | None, stack: str | None) -> None:
    """Give a member another role."""
    _print(_members(who, stack).set_role(email, role or role_option or ""))


@member.command("remove")
@who_argument
@click.argument("email")
@stack_option
def remove_member(who: str, email: str, stack: str | None) -> None:
    """Remove a member, with their keys and sessions."""
    _members(who, stack).remove(email)


def _members(who: str, stack: str | None) -> "Members":
    from promptgauge.accounts.members import Members

    return Members(*_account(who, stack))


def _account(who: str, stack: str | None) -> "tuple[Backend, Account]":
    from promptgauge.accounts.accounts import Accounts
    from promptgauge.model.service.account import LOCAL_ACCOUNT_ID

    backend = _open(stack)[0]
    accounts = Accounts(backend)
    return backend, accounts.local() if who == LOCAL_ACCOUNT_ID and not stack else accounts.named(who)


def _wait_for_purge(backend: "Backend", account_id: str) -> None:
    """On this machine the purge is a thread, which would end with the command."""
    import time

    from promptgauge.jobs.purge_request import purge_records
    from promptgauge.model.errors import StorageError

    while (record := purge_records(backend, account_id).find(account_id)) and not record.ended:
        if record.failures:
            raise StorageError(f"The data is hidden but still stored. Run: promptgauge account purge {account_id}")
        time.sleep(0.05)


def _open(stack: str | None) -> "tuple[Backend, Stack | None]":
    from promptgauge.formats.environment import read_env
    from promptgauge.hosting.local import open_backend
    from promptgauge.hosting.stack import open_stack

    if stack is None:
        return open_backend(read_env()), None
    deployment = open_stack(stack)
    return deployment.backend, deployment


def _print(value: object) -> None:
    from pydantic_core import to_json

    click.echo(to_json(value).decode())
