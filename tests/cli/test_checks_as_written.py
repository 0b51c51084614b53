"""A check works as it is written, or is refused before any call, or is an error."""

import json
from pathlib import Path

import pytest

import promptgauge
from promptgauge.model.errors import InvalidInput


def run(cli, *flags):
    ran = cli("eval", "-o", "results.json", *flags)
    assert Path("results.json").exists(), ran.output
    return [(result["status"], result.get("score")) for result in cli.read()["results"]]


def echoing(output, check):
    suite = f"providers: [echo]\ntests:\n- vars: {{input: {json.dumps(output)}}}\n  {check}\n"
    Path("promptgauge.yaml").write_text(suite, encoding="utf-8")


def refusal(cli, *flags):
    ran = cli("eval", *flags)
    assert ran.exit_code == 1, ran.output
    return " ".join(ran.output.split())


@pytest.mark.parametrize(
    ("pattern", "advice"),
    [
        ("'/password/i'", "write (?i:password)"),
        ("'/password/'", "write password"),
        (r"'\Amy'", "write ^"),
        (r"'[[:alpha:]]'", "list the characters"),
        (r'"\bmy\b"', "use single quotes"),
    ],
)
def test_a_pattern_in_another_dialect_is_refused_with_the_right_spelling(cli, pattern, advice):
    echoing("my Password", f"assert: [{{type: not-regex, value: {pattern}}}]")

    assert advice in refusal(cli)


@pytest.mark.parametrize("pattern", ["/api/users/", r"\/api/", "/api/users", r"\\A|api", "(?i:API)"])
def test_a_pattern_for_a_path_is_not_taken_for_one_in_slashes(cli, pattern):
    echoing("/api/users/7", f"assert: [{{type: regex, value: '{pattern}'}}]")

    assert run(cli) == [("passed", 1)]


@pytest.mark.parametrize(
    ("key", "value", "advice"),
    [
        ("checks", ["contains:x"], "under 'defaultTest', as 'assert'"),
        ("graders", [{"type": "contains", "value": "x"}], "unknown key 'graders'"),
        ("judgeRubric", "Is it kind?", "did you mean 'rubric'?"),
        ("min_pass_rate", 0.9, "give --min-pass-rate"),
        ("must_include", ["x"], "belongs in a test"),
        ("system", "Be brief.", "give --system"),
    ],
)
def test_the_librarys_words_at_the_top_of_a_suite_are_refused(cli, key, value, advice):
    cli.suite([{"vars": {"text": "a"}}], **{key: value})

    checked = cli("validate")

    assert checked.exit_code == 1
    assert advice in checked.output


def test_checks_on_a_test_is_refused_with_the_right_word(cli):
    cli.suite([{"vars": {"text": "a"}, "checks": ["contains:x"]}])

    assert "unknown key 'checks' in a test; did you mean 'assert'?" in refusal(cli)


@pytest.mark.parametrize(
    "template",
    ["{{item.qestion}}", "{{ item['qestion'] | trim }}", "{% if item.question %}{{item.qestion}}{% endif %}"],
)
def test_a_key_that_no_case_has_is_refused(cli, fake, template):
    cli.lines("rows.jsonl", [{"item": {"question": "Why?"}}])

    said = refusal(cli, "-t", "rows.jsonl", "-p", template, "-r", "acme/small")

    assert "no case defines the variable 'item.qestion'; did you mean 'item.question'?" in said
    assert fake.requests == []


@pytest.mark.parametrize(
    "template",
    [
        "{{item.hint}} {{item.question.length}}",
        "{{item.question.toUpperCase()}} {{item.nope | default('')}}",
        "{% if item.more %}{{item.more.text}}{% endif %}",
        "{% for one in item.tags %}{{one.name}}{% endfor %} {{item.tags[0].name}} {{item.tags.0.name}}",
    ],
)
def test_a_key_that_some_case_has_or_that_is_guarded_is_accepted(cli, template):
    rows = [{"question": "Why?"}, {"question": "How?", "hint": None, "tags": [{"name": "a"}]}]
    cli.lines("rows.jsonl", [{"item": row} for row in rows])

    assert cli("validate", "-t", "rows.jsonl", "-p", template, "-r", "echo").exit_code == 0


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [("{{output}} {{contexts}}", "'contexts'; did you mean 'context'?"), ("{{context}}", "has no {{output}}")],
)
@pytest.mark.parametrize("where", ["check", "options"])
def test_a_judges_prompt_that_cannot_work_is_refused(cli, fake, prompt, cause, where):
    own = {"rubricPrompt": prompt}
    check = {"type": "llm-rubric", "value": "Grounded"} | (own if where == "check" else {})
    cli.suite(
        [{"vars": {"text": "a", "context": "b"}, "assert": [check], "options": own if where == "options" else {}}]
    )

    assert cause in refusal(cli)
    assert fake.requests == []


@pytest.mark.parametrize(
    ("kind", "script"),
    [
        ("python", "lenn(output) > 3"),
        ("python", "{'score': 'high'}"),
        ("python", "float('nan')"),
        ("javascript", "outptu.length > 3"),
        ("javascript", "({pass: true, score: 0 / 0})"),
        ("not-javascript", "output.lenght / 2"),
    ],
)
def test_a_scripts_own_fault_is_an_error(cli, kind, script):
    echoing("Hello", f"assert: [{json.dumps({'type': kind, 'value': script})}]")

    assert run(cli) == [("error", None)]


@pytest.mark.parametrize(
    ("check", "right", "wrong"),
    [
        ("assert: [{type: equals, value: 1.10}]", "1.10", "1.11"),
        ("assert: [{type: equals, value: '1.10'}]", "1.10", "1.1"),
        ("assert: [{type: equals, value: 007}]", "007", "07"),
        ("assert: [{type: equals, value: True}]", "True", "true"),
        ("assert: [{<<: {value: 007}, type: contains}]", "007", "7"),
        ("assert: [{type: contains-all, value: [1.50, 0x1F]}]", "1.50 0x1F", "1.5 31"),
        ("expected: 1.10\n  assert: [equals]", "1.10", "1.1"),
        ("mustInclude: [00420]", "00420", "420"),
        ("assert: [{type: equals, value: [1.10]}]", "[1.1]", '["1.10"]'),
        ("assert: [{type: contains-all, value: '\"1,000\", euro'}]", "1,000 euro", "1 euro or 5000"),
    ],
)
def test_an_unquoted_value_keeps_its_spelling(cli, check, right, wrong):
    for output, wanted in ((right, ("passed", 1)), (wrong, ("failed", 0))):
        echoing(output, check)

        assert run(cli) == [wanted]


@pytest.mark.parametrize("kind", ["equals", "exact"])
@pytest.mark.parametrize(("written", "number"), [("1.0", "1"), ("2.50", "2.5"), ("0.0", "0"), ("007", "7")])
def test_an_unquoted_number_is_met_by_its_spelling_and_by_its_value(cli, kind, written, number):
    for output in (written, number):
        for negation, wanted in (("", ("passed", 1)), ("not-", ("failed", 0))):
            echoing(output, f"assert: [{{type: {negation}{kind}, value: {written}}}]")

            assert run(cli) == [wanted]


def test_only_must_include_keeps_a_grouped_number_whole(cli):
    rows = ['"1 or 5000","1,000",', '"Error 500",,"404,500"', '"1,000","1,000",']
    Path("rows.csv").write_text("\n".join(["input,mustInclude,mustNotInclude", *rows]), encoding="utf-8")

    assert [status for status, _ in run(cli, "-t", "rows.csv", "-r", "echo")] == ["failed", "failed", "passed"]


def test_a_variable_that_loses_its_spelling_is_noted(cli):
    Path("rows.yaml").write_text("- {input: 00420}\n", encoding="utf-8")

    assert "input is read as 420. To keep 00420" in cli("eval", "-t", "rows.yaml", "-r", "echo").output


@pytest.mark.parametrize("check", ["equals", "exact", "equals:{{answer}}"])
def test_expected_data_is_compared_as_data(cli, check):
    rows = [('{ "b": 2,\n"a": 1}', '{"a": 1, "b": 2}'), ("1.10", "1.10"), ('{"a": 1}', '{"a": true}')]
    lines = [f'{{"input": {json.dumps(output)}, "expected": {data}, "answer": {data}}}\n' for output, data in rows]
    Path("rows.jsonl").write_text("".join(lines), encoding="utf-8")

    assert run(cli, "-t", "rows.jsonl", "-r", "echo", "--check", check) == [("passed", 1), ("passed", 1), ("failed", 0)]


@pytest.mark.parametrize("check", ["equals", "exact", "starts-with", "regex", "levenshtein(0)", "bleu", "contains-any"])
def test_the_best_of_several_answers_counts(cli, check):
    cli.lines("rows.jsonl", [{"input": output, "ideal": ["red", "tan", "blue", "jade"]} for output in ("blue", "pink")])
    flags = ("-t", "rows.jsonl", "-r", "echo", "--check")

    assert run(cli, *flags, check) == [("passed", 1), ("failed", pytest.approx(0, abs=1e-6))]
    assert run(cli, *flags, f"not-{check}") == [("failed", 0), ("passed", pytest.approx(1, abs=1e-6))]


def test_bleu_clips_across_its_references(cli):
    echoing("p q r s t u", "assert: [{type: bleu, value: [p q r s t Z, Y q r s t u]}]")

    assert run(cli) == [("passed", 1)]


def test_a_case_with_a_latency_check_is_not_answered_from_the_cache(cli, fake):
    timed = {"type": "assert-set", "assert": [{"type": "latency", "threshold": 60_000}]}
    cli.suite([{"vars": {"text": "timed"}, "assert": [timed]}, {"vars": {"text": "untimed"}}])

    run(cli)
    run(cli)

    assert [result.get("cached", False) for result in cli.read()["results"]] == [False, True]
    assert len(fake.requests) == 3


CODE = [
    {"input": "a", "__expected": "python: open('ran', 'w') is not None"},
    {"input": "a", "__expected": "file://code.py"},
    {"input": "a", "assert": [{"type": "assert-set", "assert": [{"type": "not-python", "value": "file://code.py"}]}]},
    {"input": "a", "assert": [{"type": "contains", "value": "a", "transform": "file://code.py"}]},
    {"vars": {"input": "a"}, "options": {"transform": "file://code.py"}},
    {"input": "a", "assert": [{"type": "llm-rubric", "value": "Kind", "provider": "exec:touch ran"}]},
    {"vars": {"input": "a"}, "assert": ["llm-rubric:Kind"], "options": {"provider": "file://code.py"}},
]


@pytest.mark.parametrize("row", CODE)
def test_a_row_runs_code_only_when_a_suite_lists_its_dataset(cli, row):
    code = "open('ran', 'w')\nget_assert = get_transform = call_api = lambda *args: 'a'\n"
    Path("code.py").write_text(code, encoding="utf-8")
    cli.lines("rows.jsonl", [row])

    assert "rows.jsonl:1: a row may use" in refusal(cli, "-t", "rows.jsonl", "-r", "echo")
    with pytest.raises(InvalidInput, match="only when a suite file lists its dataset"):
        promptgauge.evaluate(cases=[row], models="echo")
    assert not Path("ran").exists()

    cli.suite("file://*.jsonl", prompts=["{{input}}"], providers=["echo"])
    run(cli, "-t", "rows.jsonl")
    assert Path("ran").exists()
