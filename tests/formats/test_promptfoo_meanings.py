"""Files that promptfoo also loads must mean the same here."""

import json
import shutil

import pytest

CONTAINS = [{"type": "contains", "value": "a"}]
TEST = {"vars": {"text": "a"}, "assert": CONTAINS}


def write(cli, **files):
    for name, text in files.items():
        (cli.path / name.replace("_", ".")).write_text(text if isinstance(text, str) else json.dumps(text))


def said(cli, command="validate"):
    done = cli(command)
    return done.exit_code, " ".join(done.output.split())


def outputs(run):
    return [result["output"] for result in run["results"]]


def sent(fake):
    return [request["body"] for request in fake.requests]


@pytest.mark.parametrize(
    ("key", "suite"),
    [
        ("ideal", {"tests": [TEST | {"ideal": "x"}] * 2}),
        ("expected", {"tests": [TEST | {"expected": {"topic": "x"}}]}),
        ("deployment", {"providers": [{"id": "acme/small", "config": {"deployment": "small"}}]}),
        ("apiKeyEnv", {"providers": [{"id": "acme/small", "config": {"apiKeyEnv": "KEY"}}]}),
        ("file", {"prompts": [{"raw": "{{text}}", "file": "old.txt"}]}),
        ("threshold", {"threshold": 0.8}),
        ("why", {"tests": [TEST | {"assert": [CONTAINS[0] | {"why": "x"}]}]}),
    ],
)
def test_a_key_that_cannot_matter_gets_one_note(cli, key, suite):
    cli.suite(**{"tests": [TEST]} | suite)
    code, text = said(cli)
    assert (code, text.count(f"{key!r} in "), said(cli, "eval")[0]) == (0, 1, 0)


@pytest.mark.parametrize(
    ("key", "suite"),
    [
        ("ideal", {"tests": [{"vars": {"text": "a"}, "ideal": "x"}]}),
        ("expected", {"tests": [{"vars": {"text": "a"}, "expected": {"topic": "x"}}]}),
        ("more", {"tests": [TEST | {"more": CONTAINS}]}),
        ("question", {"tests": [TEST, {"question": "x", "assert": CONTAINS}]}),
        ("negate", {"tests": [TEST | {"assert": [CONTAINS[0] | {"negate": True}]}]}),
        ("temperature", {"providers": [{"id": "acme/small", "temperature": 0}]}),
        ("max_tokens", {"max_tokens": 5}),
        (
            "apiKeyEnv",
            {"providers": [{"id": "openai:m", "config": {"apiKeyEnv": "K", "apiBaseUrl": "http://127.0.0.1:9"}}]},
        ),
        ("service_tier", {"tests": [TEST | {"options": {"service_tier": "priority"}}]}),
        ("seed", {"providers": ["anthropic:claude-haiku-4-5"], "tests": [TEST | {"options": {"seed": 1}}]}),
        ("out.pdf", {"outputPath": "out.pdf"}),
        ("promptgauge.yaml", {"providers": ["exec:no-such-program"]}),
    ],
)
def test_what_could_hide_a_check_or_change_a_call_stops_validate_and_eval(cli, key, suite):
    cli.suite(**{"tests": [TEST]} | suite)
    code, text = said(cli)
    assert (code, key in text, said(cli, "eval")[0]) == (1, True, 1)


def test_scripts_get_promptfoos_context(cli):
    write(
        cli,
        app_py="def call_api(prompt, options, context):\n"
        "    return {'output': context['test']['metadata']['topic'] + context['prompt']['label'],"
        " 'metadata': {'tools': ['book']}}",
    )
    never_books = "!(context.metadata?.tools ?? []).includes('book')"
    test = {
        "vars": {"text": "a"},
        "metadata": {"topic": "T"},
        "options": {"transform": "[output, context.prompt.label, context.metadata.tools, `${context.prompt}`].join()"},
        "assert": [{"type": "javascript", "value": each} for each in (never_books, "context.test.assert.length === 2")],
    }
    _, run = cli.evaluate([test], providers=["file://app.py"], prompts=[{"label": "L", "raw": "{{text}}"}])
    assert outputs(run) == ["TL,L,book,a"]
    assert [check["passed"] for check in run["results"][0]["checks"]] == [False, True]


def test_settings_are_read_from_files_at_any_depth_and_filled_for_each_case(cli, fake):
    write(
        cli,
        f_json={"type": "json_schema", "json_schema": {"name": "r", "schema": "file://s.json"}},
        s_json={"type": "object", "description": "At the {{shop}}"},
        tools_py="def tools(): return [{'type': 'function', 'function': {'name': 'f', 'description': '{{shop}}'}}]",
    )
    config = {"response_format": "file://f.json", "tools": "file://tools.py:tools", "temperature": 1}
    tests = [
        {"vars": {"text": "a", "shop": "deli"}},
        {"vars": {"text": "a", "shop": "bar"}, "options": {"temperature": 0}},
    ]
    default = {"options": {"max_tokens": 7}}
    cli.evaluate(tests, "-j", 1, providers=[{"id": "acme/small", "config": config}], defaultTest=default)
    assert [
        (
            body["tools"][0]["function"]["description"],
            body["response_format"]["json_schema"]["schema"]["description"],
            body["temperature"],
            body["max_tokens"],
        )
        for body in sent(fake)
    ] == [("deli", "At the deli", 1, 7), ("bar", "At the bar", 0, 7)]


def test_files_are_read_inside_messages_and_variables_and_a_circle_is_refused(cli):
    write(cli, s_txt="Be brief.", d_txt="{{ not a template", loop_json={"schema": "file://loop.json"})
    prompts = [[{"role": "system", "content": "file://s.txt"}, {"role": "user", "content": "{{doc.text}}"}]]
    _, run = cli.evaluate([{"vars": {"doc": {"text": "file://d.txt"}}}], prompts=prompts)
    assert [message["content"] for message in json.loads(outputs(run)[0])] == ["Be brief.", "{{ not a template"]

    cli.suite([TEST], providers=[{"id": "acme/small", "config": {"response_format": "file://loop.json"}}])
    assert "in a circle" in said(cli)[1]


def test_a_file_that_names_a_variable_gets_a_note_whose_advice_works(cli):
    write(cli, system_txt="Answer in {{lang}}.")
    tests = [{"vars": {"text": "file://system.txt", "lang": "French"}}]
    done, run = cli.evaluate(tests)
    advice = " ".join(done.output.split()).partition("To fill it in, write ")[2].partition(" in the prompt")[0]
    assert outputs(run) == ["Answer in {{lang}}."]
    done, run = cli.evaluate(tests, prompts=[advice])
    assert outputs(run) == ["Answer in French."]
    assert "sent as it is" not in done.output


def test_a_rubric_prompt_file_is_filled_and_then_parsed(cli, fake):
    write(
        cli,
        r_json='{% set who = "judge" %}\n[{"role": "system", "content": "{{who}}"},\n'
        ' {"role": "user", "content": {{ output | dump }}}]',
    )
    check = {"type": "llm-rubric", "value": "x", "rubricPrompt": "file://r.json", "provider": "acme/judge"}
    cli.evaluate([{"vars": {"text": 'say "hi"\nnow'}, "assert": [check]}])
    assert [message["content"] for message in sent(fake)[0]["messages"]] == ["judge", 'say "hi"\nnow']


@pytest.mark.parametrize(
    "script",
    [
        "{ ...vars, text: vars.word.toUpperCase() }",
        "const text = vars.word.toUpperCase();\nreturn {text};",
        "file://v.py",
    ],
)
def test_transform_vars_adds_variables_for_prompts_and_checks(cli, script):
    write(cli, v_py="def get_transform(vars, context):\n    return {'text': vars['word'].upper()}")
    default = {"options": {"transformVars": script}, "assert": [{"type": "equals", "value": "{{text}}"}]}
    done, run = cli.evaluate([{"vars": {"word": "hi"}}], defaultTest=default)
    assert (done.exit_code, outputs(run)) == (0, ["HI"])


def test_a_datasets_transform_vars_never_runs_python(cli):
    write(cli, v_py="open('ran', 'w')\ndef get_transform(vars, context):\n    return {}")
    cli.lines("rows.jsonl", [{"vars": {"input": "a"}, "options": {"transformVars": "file://v.py"}}])
    assert cli("eval", "--dataset", "rows.jsonl", "--model", "echo").exit_code == 1
    assert not (cli.path / "ran").exists()


PYTHON_HOOKS = """
seen = []
def hook(name, context):
    seen.append(name)
    if name == "beforeAll":
        context["suite"]["tests"].append({"vars": {"text": "added"}})
    if name == "beforeEach":
        context["test"]["vars"]["session"] = len(seen)
    if name == "afterEach":
        context["result"]["namedScores"]["chars"] = len(context["result"]["response"]["output"])
    if name == "afterAll":
        open("seen", "w").write(" ".join([*seen, str(len(context["results"]))]))
    return context
"""
JAVASCRIPT_HOOKS = """
const seen = [];
exports.hook = (name, context) => {
  seen.push(name);
  if (name === "beforeAll") context.suite.tests.push({vars: {text: "added"}});
  if (name === "beforeEach") context.test.vars.session = seen.length;
  if (name === "afterEach") context.result.namedScores.chars = context.result.response.output.length;
  if (name === "afterAll") require("fs").writeFileSync("seen", [...seen, context.results.length].join(" "));
};
"""


@pytest.mark.parametrize(
    "file", ["h.py", pytest.param("h.js", marks=pytest.mark.skipif(not shutil.which("node"), reason="needs Node"))]
)
def test_extensions_are_called_in_order_in_one_process_and_not_by_validate(cli, file):
    write(cli, h_py=PYTHON_HOOKS, h_js=JAVASCRIPT_HOOKS)
    suite = {"prompts": ["{{text}} {{session}}"], "extensions": [f"file://{file}:hook"]}
    cli.suite([TEST], **suite)
    assert (said(cli)[0], (cli.path / "seen").exists()) == (0, False)
    _, run = cli.evaluate([TEST], "-j", 1, **suite)
    assert outputs(run) == ["a 2", "added 4"]
    assert [result["metrics"]["chars"] for result in run["results"]] == [3, 7]
    assert (cli.path / "seen").read_text() == "beforeAll beforeEach afterEach beforeEach afterEach afterAll 2"


@pytest.mark.parametrize("hook", ["beforeEach", "afterEach"])
def test_a_hook_that_fails_is_an_error_that_a_resume_retries(cli, hook):
    write(cli, h_py=f"def {hook}(context, more):\n    open('ready')")
    _, run = cli.evaluate([TEST], extensions=[f"file://h.py:{hook}"])
    assert (run["results"][0]["status"], run["results"][0].get("score")) == ("error", None)
    assert f"h.py failed in {hook}" in run["results"][0]["error"]
    write(cli, ready="")
    assert cli("eval", "--resume", "latest").exit_code == 0


def test_a_service_that_is_sent_the_variables_needs_no_prompt_and_its_timeouts_are_noted(cli, fake):
    body = {"model": "m", "messages": [{"role": "user", "content": "{{question}}"}]}
    config = {"url": f"{fake.url}/chat/completions", "body": body, "responseTimeout": 5}
    suite = {"prompts": None, "defaultTest": {"options": {"provider": {"config": {"timeout": 5}}}}}
    tests = [{"vars": {"question": "a riddle"}, "assert": [{"type": "contains", "value": "a riddle"}]}]
    done, _ = cli.evaluate(tests, providers=[{"id": "http", "config": config}], **suite)
    assert done.exit_code == 0
    assert "'responseTimeout' in a provider's config has no effect" in done.output
