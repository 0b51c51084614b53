"""The model gets the prompt that was written, and the run keeps it without the environment's values."""

import json
from pathlib import Path

import pytest

import promptgauge
from promptgauge.formats.suite.evaluation import load_evaluation
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.variant import Prompt
from promptgauge.model.results.result import Result
from promptgauge.reports.html.exact_prompt import exact_prompt

TURNS = [{"role": role, "content": text} for role, text in (("user", "Hi"), ("assistant", "{{x}}"), ("user", "Why?"))]
SYSTEM = {"role": "system", "content": "Be brief."}
CHAT = [SYSTEM, {"role": "user", "content": "{{input}}"}]


def sent(fake):
    return [request["body"]["messages"] for request in fake.requests]


def results(cli, *flags):
    cli("eval", "-o", "results.json", *flags)
    return cli.read()["results"]


@pytest.mark.parametrize("prompt", [CHAT, json.dumps(CHAT)])
def test_an_input_of_messages_follows_the_prompts_own(cli, fake, prompt):
    cli.lines("rows.jsonl", [{"input": TURNS}])
    cli.suite("file://rows.jsonl", prompts=[prompt])

    (result,) = results(cli)

    assert sent(fake) == [[SYSTEM, *TURNS]] == [result["prompt"]]


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{% if x %}{{order}}{% endif %}", "1234567890123456789"),
        ("{{ all[0].id | trim }}", "-9007199254740993"),
        ("{{ all | dump }} {{ all | first }}", '[{"id":-9007199254740993}] {"id":-9007199254740993}'),
        ("{{ order == 1234567890123456789 }} {{ order == 1234567890123456788 }}", "true false"),
    ],
)
def test_a_long_number_keeps_its_digits(cli, template, text):
    variables = {"x": True, "order": 1234567890123456789, "all": [{"id": -9007199254740993}]}
    cli.suite([{"vars": variables}], prompts=[template], providers=["echo"])

    assert results(cli)[0]["output"] == text


def test_single_braces_are_refused_before_any_call(cli, fake):
    cli.suite([{"vars": {"input": "a"}}], prompts=["Answer: {input}"])

    ran = cli("eval")

    assert (ran.exit_code, fake.requests) == (1, [])
    assert "uses none of the cases' variables; write {{input}}, not {input}" in ran.output


@pytest.mark.parametrize(
    ("prompt", "model", "rows", "notes"),
    [
        ("Answer.", "echo", ["a", "b"], ["Every case sends the same text, because the prompt uses none of their"]),
        ("{{input}} {tone}", "echo", [{"input": "a", "tone": "dry"}], ["{tone} in the prompt is sent as it is."]),
        ("{{input}} {{tone}}", "echo", ["a", {"input": "b", "tone": "dry"}], ["1 of 2 cases does not set {{tone}}"]),
        ("Answer: {input}", "exec:cat", ["a", "b"], ["{input} in the prompt is sent as it is."]),
        ("Answer.", "exec:cat", ["a", "b"], []),
        ("Answer.", "echo", ["a"], []),
        ("Answer: {input}", "echo", [{"input": text, "providerOutput": "x"} for text in "ab"], []),
        ("Answer.", "echo", [{"input": text, "__suffix": "{{input}}"} for text in "ab"], []),
        ("{{ input | default('') }} as {json}", "echo", ["a", "b"], []),
    ],
)
def test_a_prompt_that_may_not_carry_its_cases_is_noted(cli, prompt, model, rows, notes):
    evaluation = load_evaluation(EvalRequest(rows=rows, prompts=[prompt], models=[model]))

    assert len(list(evaluation.cases)) == len(rows)
    for note, start in zip(evaluation.local.notes, notes, strict=True):
        assert note.startswith(start)


def test_the_stored_prompt_and_a_scripts_are_the_one_that_was_sent(cli, fake):
    same = {"type": "javascript", "value": "context.prompt === output"}
    cli.suite([{"vars": {"n": 100_000}, "assert": [same]}], prompts=["Pick {{ range(n) | random }}"])

    (result,) = results(cli, "--system", "Be brief.")

    assert (result["status"], [result["prompt"]]) == ("passed", sent(fake))


@pytest.mark.parametrize(("template", "may_differ"), [("{{input}}", False), ("{{ [input] | random }}", True)])
def test_a_prompt_that_was_not_stored_is_made_again_and_says_when_it_may_differ(template, may_differ):
    result = Result(case_id="c", case_name="c", variant="echo", model="echo")

    shown = exact_prompt(Prompt(template=template), Case(id="c", name="c", variables={"input": "a"}), result)

    assert (shown.messages, "may differ" in shown.note) == ([("user", "a")], may_differ)


def test_a_key_in_a_prompts_config_is_refused(cli):
    cli.suite([{"vars": {"text": "a"}}], prompts=[{"raw": "{{text}}", "config": {"apiKey": "hunter2-hunter2"}}])

    assert "put 'apiKey' in the provider's config" in cli("eval").output


def test_a_failed_call_keeps_its_prompt(cli, fake):
    fake.script({"status": 400, "body": {"error": {"message": "No."}}})
    cli.suite([{"vars": {"text": "Why?"}}])

    (result,) = results(cli)

    assert (result["status"], result["prompt"]) == ("error", [{"role": "user", "content": "Why?"}])


def test_a_prompt_function_is_called_once_and_its_keys_are_not_stored(cli, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2-hunter2")
    calls = []

    def prompt(variables):
        calls.append(variables)
        return "Use hunter2-hunter2"

    outcome = promptgauge.evaluate(
        cases=["a"], prompts=prompt, models="echo", checks=lambda _, seen: bool(seen["prompt"])
    )

    (result,) = outcome.view.results()
    assert (len(calls), result.status, result.prompt[0]["content"]) == (1, "passed", "Use {{env.SHOP_TOKEN}}")


def test_a_prompt_that_alters_a_value_from_the_environment_is_not_stored(cli, fake, monkeypatch):
    monkeypatch.setenv("WORD", "swordfish")
    fake.script("Done")
    cli.suite([{"vars": {"text": "a"}}], prompts=["{{text}} {{ env.WORD | upper }}"])

    (result,) = results(cli)

    assert (sent(fake)[0][0]["content"], result.get("prompt")) == ("a SWORDFISH", None)


PLACES = ("PROMPT", "SYSTEM", "PREFIX", "SUFFIX", "VALUE", "LIST", "METRIC", "RUBRIC", "JUDGE", "CONFIG")


def secret(place):
    return f"s3cr3t-{place.lower()}-" + "x" * 150


def plant(cli, monkeypatch):
    for place in PLACES:
        monkeypatch.setenv(place, secret(place))
    lengths = f"context.config.apiKey.length + context.config.from.length == {len(secret('KEY') + secret('CONFIG'))}"
    checks = [
        {"type": "not-contains", "value": "{{text}}{{env.VALUE}}", "metric": "{{env.METRIC}}"},
        {"type": "not-icontains-any", "value": ["{{ env.LIST | upper }}"]},
        {"type": "llm-rubric", "value": "{{env.RUBRIC}}", "rubricPrompt": "Judge {{output}} {{rubric}} {{env.JUDGE}}"},
        {
            "type": "javascript",
            "value": f"({{pass: {lengths}, reason: JSON.stringify(context.config) + context.prompt}})",
            "config": {"apiKey": secret("KEY"), "from": "{{env.CONFIG}}"},
        },
    ]
    test = {
        "vars": {"text": "a"},
        "assert": checks,
        "options": {"prefix": "{{env.PREFIX}} ", "suffix": " {{env.SUFFIX}}"},
    }
    cli.suite([test], prompts=["{{text}} {{env.PROMPT}}"], judge="acme/judge")


def test_no_secret_of_a_check_or_prompt_is_stored_and_each_still_works(cli, fake, monkeypatch, tmp_path):
    plant(cli, monkeypatch)
    fake.script({"status": 400, "body": {"error": {"message": f"Bad: {secret('PROMPT')}"}}}, "Done")
    fake.script(json.dumps({"pass": True, "reason": secret("RUBRIC") + secret("JUDGE")}), model="acme/judge")

    said = cli("eval", "--no-cache", "--system", "{{env.SYSTEM}}", "-o", "failed.json").output
    said += cli("eval", "--resume", "-o", "results.json").output
    said += cli("regrade", "latest", "--no-cache", "-o", "regraded.json", "-o", "report.html").output

    for name in ("results.json", "regraded.json"):
        (result,) = cli.read(name)["results"]
        assert (result["status"], result["metrics"]) == ("passed", {"{{env.METRIC}}": 1})
        stored = [message["content"] for message in result["prompt"]]
        assert stored == ["{{env.SYSTEM}}", "{{env.PREFIX}} a {{env.PROMPT}} {{env.SUFFIX}}"]
    asked, judged = ([message["content"] for message in messages] for messages in sent(fake)[1:3])
    assert asked == [secret("SYSTEM"), f"{secret('PREFIX')} a {secret('PROMPT')} {secret('SUFFIX')}"]
    assert judged == [f"Judge Done {secret('RUBRIC')} {secret('JUDGE')}"]
    files = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != "promptgauge.yaml"]
    assert any(path.suffix == ".sqlite" for path in files)
    assert [path.name for path in files if b"s3cr3t" in path.read_bytes().lower()] == []
    assert "s3cr3t" not in said.lower()


def test_a_check_finds_the_environments_value_and_never_one_that_data_names(cli, monkeypatch):
    monkeypatch.setenv("WORD", "swordfish")
    cli.lines(
        "rows.jsonl", [{"input": text, "also": "{{env.WORD}}"} for text in ("swordfish {{env.WORD}}", "swordfish")]
    )

    found = results(cli, "-t", "rows.jsonl", "-r", "echo", "--check", "equals:{{env.WORD}} {{also}}")

    assert [result["status"] for result in found] == ["passed", "failed"]


def test_a_refusal_does_not_quote_the_start_of_a_long_secret(cli, monkeypatch):
    monkeypatch.setenv("VALUE", secret("VALUE"))
    cli.suite([{"vars": {"text": "a"}, "assert": ["max-chars:{{env.VALUE}}"]}])

    assert "and got '{{env.VALUE}}'" in cli("eval").output


def test_a_regrade_without_the_secret_is_refused(cli, monkeypatch):
    monkeypatch.setenv("WORD", "swordfish")
    cli.suite([{"vars": {"text": "a"}, "assert": ["not-contains:is {{env.WORD}}"]}], providers=["echo"])
    results(cli)
    monkeypatch.delenv("WORD")

    assert "WORD is not set" in cli("regrade", "latest").output


def test_a_datasets_prompt_for_its_judge_cannot_read_the_environment(cli, fake):
    check = {"type": "llm-rubric", "value": "Kind", "rubricPrompt": "{{output}} {{ env.HOME or '' }}"}
    cli.lines("rows.jsonl", [{"input": "a", "assert": [check]}])

    assert "may not name env" in cli("eval", "-t", "rows.jsonl", "-r", "echo").output
    assert fake.requests == []


def test_every_file_that_a_suite_reads_is_among_its_inputs(cli):
    files = {".env": "", "p.txt": "{{a}}", "a.txt": "a", "v.txt": "a", "t.js": "module.exports = text => text"}
    files |= {"rows.csv": "a\n1\n", "shared.json": '{"type": "contains", "value": "file://v.txt"}'}
    for name, text in files.items():
        Path(name).write_text(text, encoding="utf-8")
    test = {"vars": {"a": "file://a.txt"}, "assert": [{"$ref": "shared.json"}], "options": {"transform": "file://t.js"}}
    cli.suite([test, "file://*.csv"], prompts=["file://p.txt"])

    evaluation = load_evaluation(EvalRequest())
    list(evaluation.cases)

    assert {path.name for path in evaluation.local.inputs} == {*files, "promptgauge.yaml"}
