from pathlib import Path

import pytest

from promptgauge.model.errors import InvalidInput, SetupError
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Model
from promptgauge.providers.catalogue import check_model, default_judge, estimate, local_only
from promptgauge.providers.vendors.endpoint import endpoint_of

LOCAL = LocalAccess({}, Path())


@pytest.mark.parametrize(
    ("model_id", "env", "url", "name"),
    [
        ("meta/llama-4:free", {}, "https://openrouter.ai/api/v1", "meta/llama-4:free"),
        ("openai:org/model", {}, "https://api.openai.com/v1", "org/model"),
        ("openai:chat:ft:gpt-4o:acme", {}, "https://api.openai.com/v1", "ft:gpt-4o:acme"),
        ("anthropic:messages:claude-5", {}, "https://api.anthropic.com/v1", "claude-5"),
        ("huggingface:chat:org/model:groq", {}, "https://router.huggingface.co/v1", "org/model:groq"),
        ("ollama:chat:llama3:8b", {"OLLAMA_BASE_URL": "http://box:11434/"}, "http://box:11434/v1", "llama3:8b"),
        ("azure:chat:mine", {"AZURE_API_HOST": "a.openai.azure.com"}, "https://a.openai.azure.com/openai/v1", "mine"),
        (
            "bedrock:chat:m:0",
            {"AWS_REGION": "eu-west-1"},
            "https://bedrock-runtime.eu-west-1.amazonaws.com/openai/v1",
            "m:0",
        ),
    ],
)
def test_an_id_names_an_address_and_a_model(model_id, env, url, name):
    endpoint = endpoint_of(Model(id=model_id), env, LOCAL)

    assert (endpoint.url("chat/completions"), endpoint.target.name) == (f"{url}/chat/completions", name)


@pytest.mark.parametrize(
    ("model_id", "config", "words"),
    [
        ("gpt-4o", {}, "vendor/model"),
        ("antropic:claude", {}, "Did you mean 'anthropic'"),
        ("openai:", {}, "needs a model's name"),
        ("openai:image:dall-e-3", {}, "not supported"),
        ("openai:m", {"temprature": 0}, "Did you mean 'temperature'"),
        ("openai:m", {"temperature": "hot"}, "must be a number"),
        ("openai:m", {"apiBaseUrl": "localhost:8000"}, "not an address"),
        ("openai:m", {"headers": {"x-a": "b\r\nx-c: d"}}, "line break"),
        ("a/b", {"passthrough": {"models": ["c/d"]}}, "never replaced"),
        ("exec:a | b", {}, "without a shell"),
        ("file://provider.rb", {}, "must be .py"),
        ("https://example.test", {"sessionParser": "x"}, "unknown setting 'sessionParser'"),
    ],
)
def test_a_bad_id_or_setting_is_refused_with_its_cause(model_id, config, words):
    with pytest.raises(InvalidInput, match=words):
        check_model(Model(id=model_id, config=config), {}, LOCAL, need_key=False)


@pytest.mark.parametrize(
    ("model_id", "local", "variable"),
    [
        ("a/b", LOCAL, "OPENROUTER_API_KEY"),
        ("openai:m", None, "OPENAI_API_KEY"),
        ("azure:chat:m", LOCAL, "AZURE_OPENAI_ENDPOINT"),
        ("ollama:m", None, "OLLAMA_BASE_URL"),
    ],
)
def test_what_is_missing_is_named_unless_nothing_will_be_called(model_id, local, variable):
    check_model(Model(id=model_id), {}, local, need_key=False)

    with pytest.raises(SetupError, match=variable):
        check_model(Model(id=model_id), {}, local)


def test_a_server_of_ones_own_needs_no_key():
    assert endpoint_of(Model(id="openai:m"), {"OPENAI_BASE_URL": "http://127.0.0.1:8000/v1"}, LOCAL).lacks is None
    assert endpoint_of(Model(id="ollama:m"), {}, LOCAL).lacks is None


def test_only_vendors_with_harmless_settings_can_be_hosted():
    allowed = [Model(id="echo"), Model(id="a/b", config={"temperature": 0, "maxTokens": 5, "cost": 1})]
    refused = [Model(id=name) for name in ("codex", "exec:ls", "file:///a.py", "python:a.py", "https://a.test", "http")]
    refused += [Model(id="a/b", config={name: "x"}) for name in ("apiBaseUrl", "apiKeyEnvar", "headers", "plugins")]

    assert [local_only(model) for model in allowed] == [[], []]
    assert [len(local_only(model)) for model in refused] == [1] * 10


def test_the_default_judge_follows_the_keys():
    assert default_judge({"OPENROUTER_API_KEY": "k"}).id == "openai/gpt-5.6-terra"
    assert default_judge({"OPENROUTER_API_KEY": "k", "OPENAI_API_KEY": "k"}).id == "openai:gpt-5.6-terra"
    assert default_judge({"PROMPTGAUGE_JUDGE": "a/b", "OPENAI_API_KEY": "k"}).id == "a/b"


def test_prices_come_from_settings_or_the_list_and_are_otherwise_unknown():
    assert estimate(Model(id="openai:gpt-4o-mini"), 1_000_000, 1_000_000) == pytest.approx(0.75)
    assert estimate(Model(id="anthropic/claude-sonnet-4.5"), 1_000_000, 0) == pytest.approx(6)
    assert estimate(Model(id="a/b", config={"inputCost": 1, "outputCost": 2}), 3, 4) == 11
    assert estimate(Model(id="a/b:free"), 3, 4) == 0
    assert estimate(Model(id="acme/unheard-of"), 3, 4) is None
    assert estimate(Model(id="openai:gpt-4o-mini"), 3, 4, {"OPENAI_BASE_URL": "http://localhost:1/v1"}) is None


def test_a_bare_model_name_is_told_the_form_of_an_id_even_if_it_resembles_a_prefix():
    with pytest.raises(InvalidInput, match="Write it as vendor/model"):
        check_model(Model(id="nope"), {}, LOCAL)
