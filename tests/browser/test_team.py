"""Three people share a workspace, each signed in through a real OpenID Connect server."""

import re

import pytest
from oidc_provider_mock import User, run_server_in_thread
from playwright.sync_api import expect

from promptgauge.accounts.accounts import Accounts
from tests.browser.test_authoring import pick
from tests.browser.test_journey import fill, press
from tests.browser.test_oidc import is_elsewhere
from tests.browser.test_review import comment, press_key
from tests.support.repositories import clone, repository
from tests.support.sites import serving

PEOPLE = [
    User(sub=name, claims={"email": f"{name}@example.com", "email_verified": True}) for name in ("ada", "bo", "cy")
]


@pytest.fixture
def site(tmp_path, fake):
    with run_server_in_thread(user_claims=PEOPLE, require_nonce=True) as issuer:
        env = {"ISSUER": f"http://localhost:{issuer.server_port}", "CLIENT_ID": "web", "CLIENT_SECRET": "s"}
        settings = fake.env | {f"PROMPTGAUGE_OIDC_{name}": value for name, value in env.items()}
        with serving(tmp_path / "deployment", settings) as served:
            Accounts(served.backend).add("ada@example.com", "team")
            yield served


@pytest.fixture
def sign_in(site, open_page):
    def sign_in(name, address="/app/evals"):
        page = open_page()
        page.route(is_elsewhere, lambda one: one.abort())
        page.goto(site.url + address)
        page.locator(f'button[value="{name}"]').click()
        expect(page.get_by_role("banner")).to_contain_text(f"{name}@example.com")
        return page

    return sign_in


def invite(page, name, role):
    page.get_by_label("Email").fill(f"{name}@example.com")
    page.get_by_label("Role", exact=True).select_option(role)
    page.get_by_role("button", name="Invite").click()
    expect(page.get_by_label(f"Role of {name}@example.com")).to_have_value(role)


def test_an_admin_invites_two_people_and_all_three_see_a_pushed_run(site, sign_in, cli, tmp_path, monkeypatch):
    ada = sign_in("ada", "/app/members")
    invite(ada, "bo", "editor")
    invite(ada, "cy", "viewer")
    bo, cy = sign_in("bo", "/app/account"), sign_in("cy")
    bo.get_by_label("Key name").fill("Main")
    bo.get_by_role("button", name="Create key").click()
    monkeypatch.setenv("PROMPTGAUGE_API_KEY", bo.locator("#new-key").inner_text())
    ada.reload()
    ada.get_by_label("Main (bo@example.com)").check()
    ada.get_by_role("button", name="Reserve for these keys").click()
    expect(ada.get_by_role("button", name="Release main")).to_be_visible()
    monkeypatch.chdir(clone(repository(tmp_path / "app"), tmp_path / "clone"))

    assert cli("eval", "--push", site.url, "--label", "As <b>released</b>").exit_code == 0

    for page in (ada, bo, cy):
        page.goto(f"{site.url}/app/evals")
        page.get_by_role("navigation", name="Branches").get_by_role("link", name="main").click()
        expect(page.locator("#history tbody")).to_contain_text(
            re.compile(r"As <b>released</b>\s*main@\w{7}\s*bo@example")
        )
    assert [page.get_by_role("button", name="Create suite").count() for page in (ada, bo, cy)] == [1, 1, 0]

    ada.goto(f"{site.url}/app/members")
    ada.get_by_text("Remove cy@example.com").click()
    ada.get_by_role("button", name="Remove member").click()
    expect(ada.get_by_role("heading", name="2 members")).to_be_visible()
    cy.reload()
    cy.locator('button[value="cy"]').click()
    expect(cy.get_by_role("main")).to_contain_text("has not been invited")


def test_one_invited_person_builds_and_runs_a_judged_suite_and_the_other_reviews_it(site, sign_in, fake):
    fake.script('{"pass": true, "score": 1, "reason": "Polite."}', model="acme/judge")
    ada = sign_in("ada", "/app/members")
    invite(ada, "bo", "editor")
    invite(ada, "cy", "viewer")
    bo, cy = sign_in("bo"), sign_in("cy")

    bo.locator('form[action="/app/evals"] [name=name]').fill("Replies")
    press(bo, "Create suite")
    for number, question in enumerate(["Where is my order?", "Can I have a refund?"], 1):
        fill(bo, Case_name=f"Case {number}", Input=question)
        pick(bo.locator("#cases"), "llm-rubric", "Is polite")
        press(bo, "Add case")
        expect(bo.get_by_role("link", name=f"Edit Case {number}")).to_be_visible()
    bo.get_by_label("Model IDs").fill("acme/small")
    bo.get_by_label("Judge model").fill("acme/judge")
    bo.locator("#run-form button.primary").click()
    expect(bo.locator("#latest")).to_contain_text("2 of 2")

    cy.reload()
    cy.locator("#history tbody a").first.click()
    cy.get_by_role("link", name="Review", exact=True).click()
    comment(cy, "It never says sorry.")
    for key in "fp":
        press_key(cy, key)

    expect(cy.locator("#reviewed")).to_contain_text("The judge says 100%. Corrected by your 2 marks: 50% (")
    ada.goto(cy.url.removesuffix("/review"))
    expect(ada.locator("#reviewed")).to_contain_text("Corrected by your team's 2 marks: 50% (")
    ada.get_by_role("link", name="Marked fail").press("Enter")
    expect(ada.locator("#marks")).to_contain_text(re.compile(r"cy@example.com.*It never says sorry", re.S))


def test_a_colleagues_link_leads_to_the_other_workspace(site, sign_in):
    Accounts(site.backend).add("bo@example.com", "pro")
    ada = sign_in("ada", "/app/members")
    invite(ada, "bo", "viewer")
    suite = ada.request.post(f"{site.url}/api/evaluations", data={"name": "Ours"}, headers={"Origin": site.url}).json()

    bo = sign_in("bo", f"/app/evals/{suite['id']}")
    bo.get_by_role("button", name="Switch to ada@example.com").click()

    expect(bo.get_by_role("heading", level=1)).to_have_text("Ours")
    bo.get_by_role("button", name="Sign out").click()
    bo.goto(f"{site.url}/app/evals")
    bo.locator('button[value="bo"]').click()
    expect(bo.get_by_role("heading", level=1)).to_have_text("Ours")
