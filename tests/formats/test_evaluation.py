import json
from pathlib import Path

import jsonschema_rs
import pytest

from promptgauge.formats.environment import read_env
from promptgauge.formats.files import parse_yaml
from promptgauge.formats.suite.evaluation import load_evaluation
from promptgauge.formats.suite.init_template import STARTER
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.formats.suite.schema import suite_schema
from promptgauge.model.errors import InvalidInput

ECHO = "providers: [echo]\nprompts: ['{{q}}']\n"


def test_every_problem_is_listed_with_its_line_and_the_nearest_name(project):
    def check_model(model, local):
        if model.id != "echo":
            raise InvalidInput(f"no model {model.id}")

    problems = project.problems(
        """
        prompts: ['{{qestion}}']
        providers: [echo, nope]
        defaulTest: {}
        tets: [a]
        tests:
          - vars: {question: Why?}
            asserts: []
          - assert:
              - {type: contians, value: a}
              - {type: llm-rubric, value: Kind, provider: absent}
              - {type: regex, value: '(a'}
            threshold: high
        """,
        check_model=check_model,
    )

    by_line = {int(problem.split(":")[1]): problem.split(": ", 1)[1] for problem in problems}
    assert sorted(by_line) == [1, 2, 4, 7, 9, 10, 11, 12]
    assert by_line[1] == "no case defines the variable 'qestion'; did you mean 'question'?"
    assert by_line[7] == "unknown key 'asserts' in a test; did you mean 'assert'?"
    assert by_line[12] == "'threshold' must be a number, not text"
    assert (by_line[2], by_line[10]) == ("no model nope", "no model absent")
    assert "'tests'" in by_line[4]
    assert "contains" in by_line[9]


def test_keys_that_cannot_matter_pass(project):
    suite = ECHO + "sharing: false\nowner: Ann\ndefaults: &d {vars: {q: a}}\ntests: [*d]"

    assert [case.variables for case in project.cases(suite)] == [{"q": "a"}]


def test_only_variables_in_the_suite_file_are_templates(project, monkeypatch):
    monkeypatch.setenv("CANARY", "canary-5521")
    project.write("doc.txt", "{{env.CANARY}}\n")
    project.write("more.jsonl", '{"vars": {"doc": "{{env.CANARY}} {% x"}}')
    project.write("more.yaml", "- vars: {doc: '{{ 6 * 7 }}'}")
    suite = """
        providers: [echo]
        defaultTest: {vars: {prompt: '<{{inner}}>', inner: '{{doc}}'}}
        tests: [{vars: {doc: '{{env.CANARY}}'}}, {vars: {doc: 'file://doc.txt'}}, file://more.jsonl, file://more.yaml]
        """

    prompts = [case.variables["prompt"] for case in project.cases(suite)]

    assert prompts == ["<canary-5521>", "<{{env.CANARY}}>", "<{{env.CANARY}} {% x>", "<{{ 6 * 7 }}>"]


def test_a_cell_reads_a_file_only_as_a_suites_test_and_only_in_the_project(project):
    project.write("doc.txt", "text")
    project.write("a.csv", "q\nfile://doc.txt\n")
    project.write(".env", "KEY=1")
    project.write("b.csv", "q\nfile://.env\n")

    assert project.cases(ECHO + "tests: a.csv")[0].variables == {"q": "text"}
    assert project.cases(ECHO, datasets=["a.csv"])[0].variables == {"q": "file://doc.txt"}
    assert "b.csv:2: file://.env is hidden or outside" in project.problems(ECHO + "tests: b.csv")[0]


def test_secrets_stay_out_of_what_is_stored_under_a_key_that_outlives_them(project, monkeypatch):
    monkeypatch.setenv("HOST", "s3cret-host")
    suite = """
        prompts: [Hi]
        providers:
          - {id: 'openai:a', config: {apiKey: s3cret, temperature: 0, headers: {X-Team: s3cret}}}
          - {id: 'https://{{env.HOST}}/chat', config: {body: {text: '{{prompt}}', via: '{{ env.HOST }}'}}}
        tests:
          - assert: [{type: llm-rubric, value: Kind, provider: {id: 'openai:j', config: {apiKey: s3cret}}}]
        """

    evaluation = project.load(suite)
    (case,) = evaluation.cases
    first, second = (variant.model for variant in evaluation.spec.variants)

    assert "s3cret" not in evaluation.spec.model_dump_json() + case.model_dump_json()
    assert first.config == {"temperature": 0}
    assert evaluation.local.bound[first.binding].settings == {"apiKey": "s3cret", "headers": {"X-Team": "s3cret"}}
    assert evaluation.local.bound[second.binding].settings == {
        "url": "https://s3cret-host/chat",
        "body": {"text": "{{prompt}}", "via": "s3cret-host"},
    }
    assert evaluation.local.bound[case.checks[0].judge.binding].settings == {"apiKey": "s3cret"}
    assert project.load(suite.replace("s3cret", "rotated")).spec == evaluation.spec


def test_the_judge_flag_beats_the_default_judge_but_not_a_tests_own(project):
    suite = """
        prompts: [Hi]
        providers: [echo]
        defaultTest:
          options: {provider: {text: 'openai:default', embedding: 'openai:embedding:e'}}
          assert: [{type: llm-rubric, value: Kind}, {type: similar, value: Hi}, {type: contains, value: H}]
        tests: [{}, {options: {provider: 'openai:own'}}]
        """

    evaluation = project.load(suite, judge="openai:flag")
    judges = [[check.judge and check.judge.id for check in case.checks] for case in evaluation.cases]

    assert (evaluation.spec.judge.id, project.load(suite).spec.judge.id) == ("openai:flag", "openai:default")
    assert judges == [[None, "openai:embedding:e", None], ["openai:own", "openai:embedding:e", None]]


def test_flags_override_the_file(project):
    suite = ECHO + "evaluateOptions: {repeat: 2, cache: false, timeoutMs: 1500}\noutputPath: out.json\n"
    suite += "defaultTest: {vars: {q: a}, assert: [{type: is-json}]}"
    flags = {"prompts": ["Say {{q}}"], "system": "Be kind", "checks": ["contains-any:a,b", "latency:500"]}

    evaluation = project.load(suite, models=["a/b", "a/b"], repeat=3, variables={"q": "{{z}}"}, **flags)
    (variant,), (case,) = evaluation.spec.variants, evaluation.cases

    assert (variant.name, variant.prompt.template, variant.prompt.system) == ("a/b", "Say {{q}}", "Be kind")
    assert (evaluation.spec.repeat, evaluation.spec.timeout_s, evaluation.use_cache) == (3, 1.5, False)
    assert evaluation.output_paths == [project.root / "out.json"]
    assert case.variables == {"q": "{{z}}"}
    assert [(check.value, check.threshold) for check in case.checks] == [("a,b", None), (None, 500)]


def test_native_fields_reach_the_case(project):
    test = "{id: one, vars: {q: a}, expected: 42, mustInclude: [4], mustNotInclude: [x], minChars: 1, maxChars: 9}"

    (case,) = project.cases(ECHO + f"tests: [{test}]")

    assert (case.id, case.expected, case.must_include, case.must_not_include) == ("one", "42", ["4"], ["x"])
    assert (case.min_chars, case.max_chars) == (1, 9)


def test_ids_outlive_a_change_of_defaults_and_of_files(project):
    suite = ECHO + "defaultTest: {vars: {tone: %s}}\ntests: [{vars: {q: 'file://doc.txt'}}]"
    project.write("doc.txt", "before")
    (before,) = project.cases(suite % "plain")
    project.write("doc.txt", "after")
    (after,) = project.cases(suite % "formal")

    assert (after.id, after.variables) == (before.id, {"tone": "formal", "q": "after"})


@pytest.mark.parametrize(
    ("filters", "kept"),
    [
        ({"filter_first_n": 2}, "ab"),
        ({"filter_pattern": "^[bc]", "filter_first_n": 1}, "b"),
        ({"filter_metadata": ["tags=x"]}, "ac"),
        ({"filter_case_ids": {"3"}}, "c"),
    ],
)
def test_filters_choose_cases(project, filters, kept):
    cases = project.dataset("a.csv", 'id,input,__metadata:tags[]\n1,a,x\n2,b,xy\n3,c,"y,x"\n', **filters)

    assert "".join(case.name for case in cases) == kept


def test_python_objects_take_the_same_path(project):
    def model(prompt):
        return prompt

    def prompt(variables):
        return variables["input"]

    checks = [lambda output: True, lambda output: False]
    rows = (row for row in ["a", {"input": "b", "expected": "c"}])

    evaluation = project.load(models=[model], prompts=[prompt], checks=checks, rows=rows, find_config=False)
    (variant,), bound, (first, second) = evaluation.spec.variants, evaluation.local.bound, evaluation.cases

    assert (variant.model.id, bound[variant.model.binding]) == ("function:model", model)
    assert bound[variant.prompt.function.removeprefix("bound:")] is prompt
    assert [bound[check.value] for check in first.checks] == checks
    assert list(evaluation.cases) == [first, second]
    assert second.expected == "c"


def test_scripts_are_found_from_the_suites_folder(project):
    project.write(
        "sub/code.py", "def make(config):\n  return [{'vars': {'q': config['q']}}]\ndef ok(output, context): ..."
    )
    project.write(
        "sub/suite.yaml",
        ECHO + "defaultTest: {assert: [{type: python, value: 'file://code.py:ok'}]}\n"
        "tests: {path: 'file://code.py:make', config: {q: made}}",
    )

    (case,) = project.cases(config="sub/suite.yaml")

    assert (case.variables, case.checks[0].value) == ({"q": "made"}, f"file://{project.root / 'sub' / 'code.py'}:ok")


def test_a_schemas_own_refs_are_left_to_it(project):
    schema = {"$ref": "#/definitions/n", "definitions": {"n": {"type": "number"}}}

    (case,) = project.cases(ECHO + f"tests: [{{vars: {{q: a}}, assert: [{{type: is-json, value: {schema}}}]}}]")

    assert case.checks[0].value == schema


REF_BOMB = "r0: [x]\n" + "".join(f"r{n}: {[{'$ref': f'#/r{n - 1}'}] * 9}\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("tests: []", "There are no cases."),
        ("tests: file://test.csv", ":3: there is no file test.csv"),
        ("tests: file://*.csv", ":3: no file matches *.csv"),
        ("tests: [{id: a, vars: {q: a}}, {id: a}]", "another test has the id 'a'"),
        ("tests: [{vars: {q: '{{r}}', r: '{{q}}'}}]", "name each other in a circle"),
        ("tests: [{vars: {q: a, r: '{{env.UNSET_NAME}}'}}]", "UNSET_NAME is not set"),
        ("tests: [{vars: {q: a}, providers: [ecko]}]", "no provider is called 'ecko'; did you mean 'echo'?"),
        ("tests: [{vars: {q: a}, minChars: 5, maxChars: 4}]", "'minChars' is above 'maxChars'"),
        ("tests: [{vars: {q: a}, transform: x}]", "it belongs in a provider or a test's options or a check"),
        ("tests: [{vars: {q: a}, assert: [{type: not-equals, value: 'x{{nope}}'}]}]", "the variable 'nope'"),
        ("tests: [{vars: {q: a}, options: {transform: 'output.('}}]", "promptgauge.yaml:3: "),
        ("tests: [{$ref: '#/tests/0'}]", "$ref leads back to itself"),
        ("tests: [{vars: {q: a}}]\nassert: [{type: is-json}]", ":4: 'assert' belongs in a test"),
        ("tests: [{vars: {q: a}}]\nevaluateOptions: {repeat: 0}", ":4: repeat: input should be greater than"),
        pytest.param(REF_BOMB, "$ref expands to more than", id="ref bomb"),
        pytest.param(
            f"tests: [{{vars: { {name: list('abcdefghij') for name in 'qrstuv'} }}}]", "1,000,000 cases", id="lists"
        ),
    ],
)
def test_a_bad_suite_is_refused_with_its_cause(project, rest, message):
    (problem,) = project.problems(ECHO + rest)

    assert message in problem


def test_a_filter_that_leaves_nothing_is_bad_input(project):
    assert project.problems(ECHO + "tests: [{vars: {q: a}}]", filter_pattern="z") == [
        "The filters leave none of the 1 cases."
    ]


def test_an_env_file_that_is_asked_for_overrides_the_environment(project, monkeypatch):
    monkeypatch.setenv("SET", "process")
    path = project.write(".env", b"\xef\xbb\xbfSET=file\r\nexport OTHER='a b'\r\n")

    assert (read_env()["SET"], read_env()["OTHER"], read_env(path)["SET"]) == ("process", "a b", "file")


def test_the_published_schema_is_current():
    published = Path(__file__).parents[2] / "docs" / "suite.schema.json"

    assert json.loads(published.read_bytes()) == suite_schema(), "run `make generated`"


def test_the_schema_takes_real_suites_and_flags_a_misspelt_key():
    validator = jsonschema_rs.validator_for(suite_schema())
    suites = [path.read_text("utf-8") for path in Path(__file__).parent.glob("promptfoo/*/promptfooconfig.yaml")]

    for suite in [STARTER, *suites]:
        validator.validate(json.loads(json.dumps(parse_yaml(suite, "suite"))))
    assert not validator.is_valid({"tests": [{"asserts": []}]})


def test_a_prompt_written_as_yaml_messages_is_a_chat(project):
    project.write("p.txt", "- role: system\n  content: Be {{tone}}\n- role: user\n  content: {{ q | dump }}\n")

    evaluation = project.load("{providers: [echo], prompts: [p.txt], tests: [{vars: {q: a, tone: b}}]}")

    assert evaluation.spec.variants[0].prompt.messages == [
        {"role": "system", "content": "Be {{tone}}"},
        {"role": "user", "content": "{{ q }}"},
    ]


def test_yaml_messages_made_by_a_loop_are_refused(project):
    project.write("p.txt", "- role: system\n  content: a\n{% for m in q %}\n- role: user\n{% endfor %}")

    assert "is a YAML list of messages" in project.problems("{providers: [echo], prompts: [p.txt]}")[0]


def test_notes_and_time_limits_pass_anywhere_but_settings_do_not(project):
    test = "tests: [{vars: {q: a}, category: c, options: {timeout: 9}, assert: [{type: is-json, x-by: me, %s: 1}]}]"

    assert len(project.cases(ECHO + "evaluateOptions: {maxEvalTimeMs: 9}\n" + test % "severity")) == 1
    assert "unknown key 'ignoreCase'" in project.problems(ECHO + test % "ignoreCase")[0]


def test_a_request_reads_its_paths_from_its_own_folder(project):
    project.write("app/.env", "GREETING=hello")
    project.write("app/cases.csv", "input\nfile://note.txt\n")
    project.write("app/note.txt", "from a file")
    project.write("app/prompt.txt", "{{env.GREETING}} {{input}} {{tone}}")
    suite = project.write("app/promptgauge.yaml", "{providers: [echo], tests: file://cases.csv}")
    request = EvalRequest(folder=suite.parent, prompts=["prompt.txt"], variables=["tone=a=b"], filter_first_n=1)
    evaluation = load_evaluation(request)
    assert [case.variables for case in evaluation.cases] == [{"tone": "a=b", "input": "from a file"}]
    assert (evaluation.source, evaluation.local.env["GREETING"]) == (str(suite), "hello")
    assert evaluation.subset.description == "the first case"
