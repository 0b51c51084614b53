"""Models and scripts that a test names for itself, and those that a dataset's row may not."""

import json
import shutil

import pytest

from promptgauge.formats.suite.upload import read_upload
from promptgauge.model.errors import InvalidInput

MARK = "require('fs').writeFileSync(__dirname + '/ran', ''); module.exports = () => true"
IN_NODE = {"type": "javascript", "value": "file://mark.js"}
CONTAINS = [{"type": "contains", "value": "a"}]
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")


def write(cli, **files):
    for name, text in files.items():
        (cli.path / name.replace("_", ".")).write_text(text if isinstance(text, str) else json.dumps(text))


def refusal(cli, *args):
    done = cli("eval", *args)
    assert done.exit_code == 1
    return " ".join(done.output.split())


def case(text, **keys):
    return {"vars": {"text": text}, **keys}


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("rows_csv", "text,__expected\na,file://mark.js\n"),
        ("rows_csv", "text,__expected\na,not-javascript: file://mark.js\n"),
        ("rows_yaml", [{"text": "a", "__expected": "file://mark.js"}]),
        ("rows_json", [case("a") | {"assert": [{"type": "assert-set", "assert": [IN_NODE]}]}]),
        ("rows_jsonl", case("a", options={"transform": "file://mark.js"})),
        ("rows_jsonl", case("a", options={"transformVars": "file://mark.js"})),
        ("rows_jsonl", case("a", options={"provider": "file://mark.js"})),
        ("rows_jsonl", case("a", options={"provider": {"id": "acme/small", "config": {"tools": "file://mark.js"}}})),
        ("rows_jsonl", case("a") | {"assert": [{"type": "context-recall", "contextTransform": "file://mark.js"}]}),
    ],
)
def test_a_listed_datasets_row_never_runs_in_node(cli, name, rows):
    write(cli, mark_js=MARK, **{name: rows})
    cli.suite(f"file://{name.replace('_', '.')}")
    assert "mark.js needs Node, so a dataset's row may not name it" in refusal(cli)
    assert not (cli.path / "ran").exists()


@needs_node
def test_a_yaml_file_of_tests_is_part_of_the_suite_only_when_it_is_listed(cli):
    write(cli, mark_js=MARK, more_yaml=[case("a") | {"assert": [IN_NODE]}])
    cli.suite([case("b")])
    assert "may not name it" in refusal(cli, "-t", "more.yaml")
    assert cli.evaluate("file://more.yaml")[1]["results"][0]["status"] == "passed"


@pytest.mark.parametrize(
    "row",
    [
        case("file://mark.py"),
        case("a", provider="file://mark.py"),
        case("a", options={"provider": {"id": "acme/small", "config": {"tools": "file://mark.py"}}}),
        case("a") | {"assert": [{"type": "context-faithfulness", "contextTransform": "file://mark.py"}]},
    ],
)
def test_an_unlisted_datasets_row_runs_no_python(cli, row):
    write(
        cli, mark_py="open('ran', 'w')\nget_var = get_tools = get_transform = call_api = lambda *a: []", rows_jsonl=row
    )
    cli.suite([case("b")])
    assert "rows.jsonl:1" in refusal(cli, "-t", "rows.jsonl")
    assert not (cli.path / "ran").exists()


@pytest.mark.parametrize("in_a_file", [False, True])
def test_a_tests_own_provider_runs_that_test_alone(cli, fake, in_a_file):
    own = {"id": "acme/large", "config": {"temperature": 0.5}}
    tests = [case("a"), case("b", provider=own), case("c", provider=own), case("d", provider="acme/small")]
    write(cli, more_yaml=tests)
    _, run = cli.evaluate("file://more.yaml" if in_a_file else tests, providers=["acme/small", "echo"])
    assert [result["model"] for result in run["results"]] == ["acme/small", "echo", *["acme/large"] * 2, "acme/small"]
    bodies = [request["body"] for request in fake.requests]
    sent = {body["messages"][0]["content"]: (body["model"], body.get("temperature")) for body in bodies}
    assert sent == dict.fromkeys("ad", ("acme/small", None)) | dict.fromkeys("bc", ("acme/large", 0.5))


def test_a_provider_that_every_test_replaces_is_no_variant(cli, fake):
    done, run = cli.evaluate([case("a", provider="echo") | {"assert": CONTAINS}], providers=["acme/small"])
    assert (done.exit_code, [result["variant"] for result in run["results"]], fake.requests) == (0, ["echo"], [])
    assert "acme/small" not in done.output


def test_a_model_in_default_test_is_not_taken_for_the_judge(cli):
    cli.suite([case("a")], defaultTest={"provider": "acme/small"})
    assert "a judge under 'options'" in refusal(cli)


@pytest.mark.parametrize(
    "script",
    ["find.py", "find.js", pytest.param("find.cjs", marks=needs_node)],
)
def test_a_script_makes_a_variable_for_each_case(cli, script):
    made = "module.exports = (name, prompt, vars) => ({output: `${name} ${prompt} ${vars.ask}`})"
    python = "def get_var(name, prompt, vars):\n    return {'output': f\"{name} {prompt} {vars['ask']}\\n\"}"
    write(cli, find_py=python, find_js=made, find_cjs=f"require('fs'); {made}")
    default = {"vars": {"found": f"file://{script}", "text": "<{{found}}>"}}
    _, run = cli.evaluate([{"vars": {"ask": ["a", "b"]}}], defaultTest=default, prompts=["{{text}}"])
    assert [result["output"] for result in run["results"]] == ["<found {{text}} a>", "<found {{text}} b>"]


@pytest.mark.parametrize(
    ("body", "cause"), [("{'error': 'no index'}", "no index"), ("'a'", "whose 'output' is text"), ("1 / 0", "by zero")]
)
def test_a_variables_script_that_fails_stops_the_run(cli, body, cause):
    write(cli, find_py=f"def get_var(*args):\n    return {body}")
    cli.suite([case("file://find.py")])
    assert cause in refusal(cli)


def test_a_prompts_file_is_read_whole(cli):
    write(cli, p_txt="One\n---\n{{text}}\n")
    done, run = cli.evaluate([case("a")], prompts=[{"id": "long", "file": "p.txt"}])
    assert [result["output"] for result in run["results"]] == ["One\n---\na"]
    assert "promptfoo ignores 'file'" in " ".join(done.output.split())


def test_false_is_no_schema(cli):
    check = {"assert": [{"type": "is-json", "value": False}]}
    done, run = cli.evaluate([case("[]") | check, case("a") | check])
    assert [result["status"] for result in run["results"]] == ["passed", "failed"]
    assert "not-is-json" in done.output


def test_a_function_call_is_checked_against_its_tests_own_functions(cli):
    functions = [{"name": "sky", "parameters": {"required": ["city"]}}]
    tests = [
        case(str(given), providerOutput={"toolCalls": [{"name": "sky", "arguments": given}], "output": ""})
        for given in ({"city": "Oslo"}, {})
    ]
    default = {"options": {"functions": functions}, "assert": [{"type": "is-valid-openai-function-call"}]}
    _, run = cli.evaluate(tests, defaultTest=default)
    assert [result["status"] for result in run["results"]] == ["passed", "failed"]


def test_a_judge_may_pass_on_a_whole_chat_completion(cli):
    reply = {"choices": [{"message": {"content": '{"pass": false, "score": 0, "reason": "rude"}'}}]}
    write(cli, judge_py=f"def call_api(*args):\n    return {{'output': {reply!r}}}")
    check = {"type": "llm-rubric", "value": "Polite", "provider": "file://judge.py"}
    assert cli.evaluate([case("a") | {"assert": [check]}])[1]["results"][0]["status"] == "failed"


@pytest.mark.parametrize(
    ("suite", "code", "words"),
    [
        ({"providers": [{"id": "acme/small", "config": {"maxConcurrency": 1}}]}, 0, "'maxConcurrency' in"),
        ({"redteam": {"plugins": ["pii"]}}, 0, "only those listed are run"),
        ({"providers": [{"id": "acme/small", "config": {"url": "http://127.0.0.1:9"}}]}, 1, "id: http"),
        ({"prompts": ["{{#each text}}{{this}}{{/each}}"]}, 1, "is Handlebars"),
        ({"prompts": ["{% for turn in _conversation %}{{turn}}{% endfor %}{{text}}"]}, 1, "as 'turns'"),
    ],
)
def test_what_promptfoo_means_otherwise_is_named(cli, suite, code, words):
    cli.suite([case("a")], **suite)
    done = cli("validate")
    assert (done.exit_code, words in " ".join(done.output.split())) == (code, True)


def test_an_upload_learns_nothing_of_the_servers_scripts(tmp_path):
    (tmp_path / "mark.js").write_text(MARK)
    row = case(f"file://{tmp_path}/mark.js") | {"assert": [{"type": "javascript", "value": "{{text}}"}]}
    with pytest.raises(InvalidInput, match="only a suite on your own machine"):
        read_upload("a.jsonl", json.dumps(row).encode())
