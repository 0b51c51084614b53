"""Reaching a deployed stack by its name."""

import json

import pytest
from click.testing import CliRunner

from promptgauge.accounts.accounts import Accounts
from promptgauge.hosting.stack import open_stack
from promptgauge.model.errors import SetupError
from promptgauge_cli.commands.account import command
from tests.support.deployments import User


def account(*arguments):
    done = CliRunner().invoke(command, [*arguments, "--stack", "promptgauge"], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout or "null")


def people(stack):
    users = stack.clients["cognito-idp"].list_users(UserPoolId=stack.outputs["UserPool"])["Users"]
    found = ({entry["Name"]: entry["Value"] for entry in user["Attributes"]} for user in users)
    return [(attributes["email"], attributes["email_verified"]) for attributes in found]


def test_an_account_added_by_the_stacks_name_can_use_its_api(stack):
    accounts = Accounts(open_stack("promptgauge").backend)
    key = accounts.create_key(accounts.add("ada@example.com", "owner").id)

    account = stack.client(headers={"Authorization": f"Bearer {key.api_key}"}).get("/api/account").json()

    assert (account["email"], account["limits"]["requestsPerMinute"]) == ("ada@example.com", 600)


def test_an_invited_person_is_verified_and_can_be_removed_twice(stack):
    opened = open_stack("promptgauge").backend.user_pool

    opened.invite("ada@example.com")
    assert people(stack) == [("ada@example.com", "true")]

    for _ in range(2):
        opened.remove("ada@example.com")
    assert people(stack) == []


def test_an_unknown_stack_is_named_with_its_region(stack):
    with pytest.raises(SetupError, match="no promptgauge stack named 'staging' in us-east-1"):
        open_stack("staging")


def test_an_accounts_life_from_the_command_line(stack):
    key = account("add", "Ada@Example.com", "--plan", "free")["apiKey"]
    ada = User(stack.client(headers={"Authorization": f"Bearer {key}"}), None, key)
    account("revoke-key", "ada@example.com", account("create-key", "ada@example.com")["id"])
    account("plan", "ada@example.com", "team")
    ada.run(ada.suite_with(2))
    ada.export()
    stack.settle()  # the functions log to this process's output too
    assert [(each["plan"], len(each["keys"])) for each in account("list")] == [("team", 1)]
    assert people(stack) == [("ada@example.com", "true")]

    account("delete", "ada@example.com", "--yes")
    stack.settle()

    assert (ada.http.get("/api/account").status_code, people(stack), stack.stored()) == (401, [], [])


def test_a_member_is_invited_to_cognito_and_leaves_it_with_their_last_account(stack):
    ada = stack.user("team")
    bo = ada.http.post("/api/account/members", json={"email": "bo@example.com", "role": "viewer"}).json()
    assert people(stack) == [("bo@example.com", "true")]
    account("add", "cy@example.com", "--plan", "team", "--no-invite")
    key = account("member", "add", "cy@example.com", "bo@example.com", "--role", "editor", "--no-invite")["apiKey"]

    ada.http.delete(f"/api/account/members/{bo['id']}")
    assert people(stack) == [("bo@example.com", "true")]
    assert (
        stack.client(headers={"Authorization": f"Bearer {key}"}).get("/api/account").json()["member"]["role"]
        == "editor"
    )
    account("member", "remove", "cy@example.com", "bo@example.com")
    assert people(stack) == []


def test_a_second_invitation_sends_a_new_password_unless_one_has_been_chosen(stack):
    opened, actions = open_stack("promptgauge").backend.user_pool, []
    opened.clients["cognito-idp"].meta.events.register(
        "provide-client-params", lambda params, **_: actions.append(params.get("MessageAction"))
    )

    opened.invite("ada@example.com")
    assert actions == [None]
    opened.invite("ada@example.com")
    assert actions == [None, None, "RESEND"]

    for code in ("UsernameExistsException", "UnsupportedUserStateException"):
        stack.network.refuse("AdminCreateUser", code)
    opened.invite("ada@example.com")
    assert actions[3:] == [None, "RESEND"]
