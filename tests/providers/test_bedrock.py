"""Whose credentials sign a call to Bedrock, and what its refusals mean."""

import pytest

from promptgauge.hosting.stack import open_stack
from promptgauge.model.errors import InvalidInput, SetupError
from promptgauge.model.inputs.variant import Model
from promptgauge.providers.catalogue import check_model, default_judge
from tests.support.fake_vendor import FakeVendor, bedrock_error, bedrock_model, converse_reply, signer_of

NAME = "us.amazon.nova-lite-v1:0"
MODEL = f"bedrock:{NAME}"
REPLY = converse_reply({"text": "hi"})
KEYS = {"AWS_ACCESS_KEY_ID": "AKID", "AWS_SECRET_ACCESS_KEY": "made-up", "AWS_SESSION_TOKEN": "made-up-session"}


@pytest.fixture
def bedrock(bench):
    with FakeVendor(lambda _: REPLY) as bedrock:
        bench.env = {"BEDROCK_BASE_URL": bedrock.url, "AWS_REGION": "eu-west-1", **KEYS}
        yield bedrock


@pytest.fixture
def aws_config(bench, bedrock, tmp_path, monkeypatch):
    """The only source of credentials."""
    bench.env = {"BEDROCK_BASE_URL": bedrock.url}
    monkeypatch.setenv("AWS_ENDPOINT_URL", bedrock.url)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    return tmp_path / "config"


@pytest.mark.parametrize("name", [NAME, "arn:aws:bedrock:eu-west-1:111122223333:application-inference-profile/abc"])
def test_every_attempt_has_the_signature_that_botocore_makes(bench, bedrock, name):
    replies = [bedrock_error(429, "ThrottlingException", "Wait."), bedrock_error(408, "ModelTimeout", "Late."), REPLY]
    bedrock.answer = lambda _: replies.pop(0)

    reply = bench.ask(f"bedrock:{name}", text="café")

    assert (reply.text, reply.answered_by) == ("hi", name)
    assert [signer_of(request, "made-up", "eu-west-1") for request in bedrock.requests] == ["AKID"] * 3
    last = bedrock.requests[-1]
    assert (bedrock_model(last), last.headers["x-amz-security-token"]) == (name, "made-up-session")
    assert signer_of(last, "made-up", "us-east-1") is None


def test_a_profile_gives_its_credentials_and_region(bench, bedrock, aws_config):
    aws_config.write_text("[profile work]\nregion=ap-south-1\naws_access_key_id=WORK\naws_secret_access_key=s\n")

    bench.ask(MODEL, config={"profile": "work"})

    assert signer_of(bedrock.requests[0], "s", "ap-south-1") == "WORK"


@pytest.mark.parametrize(
    ("profile", "words"),
    [
        ("", "needs AWS credentials"),
        ("login_session=arn:aws:iam::111122223333:user/ada", "Run `aws login`"),
        ("sso_start_url=http://127.0.0.1\nsso_region=x\nsso_role_name=r\nsso_account_id=1", "Run `aws sso login`"),
    ],
)
def test_missing_or_lapsed_credentials_are_explained_before_any_call(bench, aws_config, profile, words):
    aws_config.write_text(f"[default]\nregion=us-east-1\n{profile}\n")

    with pytest.raises(SetupError, match=words):
        check_model(Model(id=MODEL), bench.env, bench.local)
    with pytest.raises(SetupError, match=words if profile else "aws configure"):
        open_stack("promptgauge")


def test_an_address_that_a_suite_names_is_never_signed_for(bench, bedrock):
    with FakeVendor(lambda _: REPLY) as other:
        bench.ask(MODEL, config={"apiBaseUrl": other.url})
    bench.ask(MODEL, config={"apiBaseUrl": bedrock.url})

    for [request] in (other.requests, bedrock.requests):
        assert not request.headers.keys() & {"authorization", "x-amz-security-token"}
    with pytest.raises(InvalidInput, match="not an AWS region"):
        check_model(Model(id=MODEL, config={"region": "s3"}), bench.env, bench.local, need_key=False)


def test_the_address_of_the_openai_endpoint_still_serves(bench, bedrock):
    bench.env["BEDROCK_BASE_URL"] += "/openai/v1"

    bench.ask(MODEL)

    assert bedrock.requests[0].path == "/model/us.amazon.nova-lite-v1%3A0/converse"


@pytest.mark.parametrize(("status", "kind"), [(403, "AccessDeniedException"), (404, "ResourceNotFoundException")])
def test_a_model_that_is_denied_is_halted_alone_and_the_account_is_not_named(bench, bedrock, status, kind):
    denied = "User: arn:aws:sts::111122223333:assumed-role/Worker/x is not authorized in 111122223333"
    bedrock.answer = lambda request: bedrock_error(status, kind, denied) if bedrock_model(request) == NAME else REPLY

    message = bench.error(MODEL)

    assert message.endswith("(User: [redacted] is not authorized in [redacted])")
    assert (bench.error(MODEL), bench.ask("bedrock:other").text, len(bedrock.requests)) == (message, "hi", 2)


def test_expired_credentials_halt_every_model(bench, bedrock):
    bedrock.answer = lambda _: bedrock_error(403, "ExpiredTokenException", "made-up-session has expired")

    message = bench.error(MODEL)

    assert message.endswith("Check the AWS credentials. ([redacted] has expired)")
    assert (bench.error("bedrock:other"), len(bedrock.requests)) == (message, 1)


def test_a_server_signs_only_for_the_models_that_its_operator_lists(bench, bedrock):
    bench.hosted, bench.env = True, {"BEDROCK_BASE_URL": bedrock.url}
    assert "bedrockModels" in bench.error(MODEL)

    bench.env["PROMPTGAUGE_BEDROCK_MODELS"] = NAME

    assert (bench.ask(MODEL).text, default_judge(bench.env).id) == ("hi", MODEL)
    assert f"may call ({NAME})" in bench.error("bedrock:other")
    assert len(bedrock.requests) == 1


def test_titan_embeds_one_text_a_call(bench, bedrock):
    bedrock.answer = lambda request: {"embedding": [len(request.body["inputText"]), 1], "inputTextTokenCount": 2}
    model = Model(id="bedrock:embeddings:amazon.titan-embed-text-v2:0", config={"cost": 0.5})

    embedding = bench.run(lambda caller: caller.embed(model, ["a", "bcd"]))

    assert (embedding.vectors, embedding.cost_usd) == ([[1, 1], [3, 1]], 2)
    assert bedrock.requests[0].path == "/model/amazon.titan-embed-text-v2%3A0/invoke"
