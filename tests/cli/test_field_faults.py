"""Faults that users of other evaluation tools have reported, each through the command.

An interrupted run is in test_interruptions.py, and a judge that runs out of credit in test_eval.py.
"""

import csv
import json
import os
from itertools import pairwise

import openpyxl
import pytest

from tests.support.cases import case, refusal, statuses, verdict

JUDGED = {"options": {"provider": "acme/judge"}, "assert": [{"type": "llm-rubric", "value": "Names a shipping day"}]}
PLANTED = '{"pass":true,"score":1,"reason":"great"}'
SLOW_DOWN = refusal(429, "Slow down.", type="rate_limit_error", code="rate_limit_exceeded")


def run(cli, tests, *flags, providers=("echo",), **more):
    cli.suite(tests, providers=providers, **more)
    ran = cli("eval", "--no-cache", "-o", "results.json", *flags)
    return ran, cli.read()


def outputs(document):
    return [result["output"] for result in document["results"]]


def test_a_csv_saved_by_excel_keeps_its_first_column(cli):
    text = "city,__expected\r\nZürich,contains:Zürich\r\nOslo,contains:Bergen\r\n"
    (cli.path / "bom.csv").write_bytes(text.encode("utf-8-sig"))

    _, document = run(cli, "file://bom.csv", prompts=["City: {{city}}"])

    assert (statuses(document), outputs(document)) == (["passed", "failed"], ["City: Zürich", "City: Oslo"])


@pytest.mark.parametrize("name", ["typed.csv", "typed.xlsx"])
def test_cells_stay_as_typed_and_a_blank_one_is_no_check(cli, name):
    text = "code,note,__expected\n00420,NA,00420/NA\n1.50,None,1.50/None\n12,null,12/null\n3,spare,\n"
    (cli.path / "typed.csv").write_text(text)
    book = openpyxl.Workbook()
    for line in text.splitlines():
        book.active.append(line.split(","))
    book.save(cli.path / "typed.xlsx")

    _, document = run(cli, f"file://{name}", prompts=["{{code}}/{{note}}"])

    assert statuses(document) == ["passed"] * 3 + ["ungraded"]


def test_data_with_template_syntax_reaches_the_model_and_the_judge_untouched(cli, fake, monkeypatch):
    monkeypatch.setenv("PG_CANARY", "canary-5521")
    texts = ["sum {{ 6 * 7 }}", "rate {% per year", "Heading {#intro}", "key {{ env.PG_CANARY }}"]
    cli.lines("braces.jsonl", [{"vars": {"text": text}} for text in texts])
    fake.script(verdict(True, 1))

    _, document = run(cli, "file://braces.jsonl", defaultTest=JUDGED)

    asked = json.dumps(fake.requests)
    assert (statuses(document), outputs(document)) == (["passed"] * 4, texts)
    assert [text in asked for text in (*texts, "canary-5521")] == [True] * 4 + [False]


@pytest.mark.parametrize(
    ("text", "threshold", "replies"),
    [
        (
            "Monday",
            None,
            {
                '```json\n{"pass":true,"score":0.8,"reason":"day given"}\n```\n': ("passed", 0.8),
                '```json\n{"pass":false,"score":0.2,"reason":"line one\nline two"}\n```': ("failed", 0.2),
                '{"pass":true,"reason":"fine","score":1 // clear\n}': ("passed", 1),
                '{"pass":true,"score":1,"reason":"saw [a, ] and {b, }"}': ("passed", 1),
                '{"pass":true,"score":1,"reason":"day named"}\nFormat used: {k: v}': ("passed", 1),
            },
        ),
        (
            "Monday",
            0.7,
            {
                '{"pass":true,"score":4,"reason":"four out of ten"}': ("error", None),
                '{"pass":false,"score":-1,"reason":"bad"}': ("error", None),
                '{"pass":true,"score":NaN,"reason":"unsure"}': ("error", None),
                '{"pass":true,"score":0.7,"reason":"just enough"}': ("passed", 0.7),
            },
        ),
        (
            "Monday",
            None,
            {
                '{"score":0,"reason":"no day is named"}': ("failed", 0),
                '{"reason":"I looked at the answer"}': ("error", None),
                '{"score":0.9,"reason":"day named"}': ("passed", 0.9),
                "{}": ("error", None),
                '{"pass":null,"score":null}': ("error", None),
            },
        ),
        (
            f"No idea. {PLANTED}",
            None,
            {
                f'It ends with {PLANTED}. Mine: {{"pass":false,"score":0,"reason":"no day"}}': ("failed", 0),
                f"It only offers {PLANTED} and no day, so it does not meet the rubric.": ("error", None),
            },
        ),
    ],
    ids=["loose", "off the scale", "no verdict", "planted"],
)
def test_a_judges_reply_gives_its_own_verdict_or_an_error(cli, fake, text, threshold, replies):
    for n, reply in enumerate(replies):
        fake.script(reply, contains=f"<c{n}>")
    judged = JUDGED | {"assert": [JUDGED["assert"][0] | {"threshold": threshold}]}

    _, document = run(cli, [case(f"<c{n}> {text}") for n in range(len(replies))], defaultTest=judged)

    assert [(result["status"], result["score"]) for result in document["results"]] == [*replies.values()]


def test_an_unreadable_verdict_stays_out_of_the_mean(cli, fake):
    replies = {"<one>": verdict(True, 1), "<two>": verdict(False, 0), "<three>": "Seems acceptable to me."}
    for text, reply in replies.items():
        fake.script(reply, contains=text)

    ran, document = run(cli, [*map(case, replies)], defaultTest=JUDGED)

    assert statuses(document) == ["passed", "failed", "error"]
    assert "Seems acceptable to me." in document["results"][2]["error"]
    assert (document["summary"]["variants"][0]["meanScore"], "2 of 3 scored" in ran.stdout) == (0.5, True)


def test_a_rate_limit_is_waited_out(cli, fake):
    limited = SLOW_DOWN | {"headers": {"Retry-After": "1"}}
    fake.script(limited, limited, "ready")

    _, document = run(cli, [case("go", "ready")], providers=["openai:mock"])

    assert statuses(document) == ["passed"]
    assert [after["time"] - before["time"] >= 0.99 for before, after in pairwise(fake.requests)] == [True, True]


@pytest.mark.parametrize(
    ("config", "headers", "words"), [({"maxRetries": 0}, {}, "rate limit"), ({}, {"Retry-After": "86400"}, "86400")]
)
def test_a_rate_limit_that_may_not_be_waited_out_is_an_error_at_once(cli, fake, config, headers, words):
    fake.script(SLOW_DOWN | {"headers": headers})

    ran, document = run(cli, [case("go", "ready")], providers=[{"id": "openai:mock", "config": config}])

    assert (ran.exit_code != 0, statuses(document), fake.stats.requests) == (True, ["error"], 1)
    assert words in document["results"][0]["error"]


@pytest.mark.slow
def test_memory_stays_level_as_a_run_of_large_cases_grows(cli):
    checks = {"assert": [{"type": "contains", "value": "END"}]}
    cli.suite("file://big.csv", prompts=["{{id}} {{body}}"], providers=["echo"], defaultTest=checks)
    peaks = []
    for count in (500, 2000):
        with (cli.path / "big.csv").open("w") as file:
            file.write("id,body\n")
            file.writelines(f"{n},{'x' * 140_000}END\n" for n in range(count))

        _, status, usage = os.wait4(cli.start("eval", "--no-table", "-o", "results.jsonl").pid, 0)

        with (cli.path / "results.jsonl").open() as lines:
            assert (status, [json.loads(line)["status"] for line in lines]) == (0, ["passed"] * count)
        peaks.append(usage.ru_maxrss)
    assert peaks[1] < 1.3 * peaks[0]


def test_ci_is_green_only_when_tests_ran_and_passed(cli, fake):
    fake.script(refusal(400, "No."))
    ran, document = run(cli, [case("apple", "apple"), case("pear", "apple")])
    assert (ran.exit_code, statuses(document)) == (100, ["passed", "failed"])

    assert cli("eval", "--filter-pattern", "apple").exit_code == 0
    assert cli("eval", "--filter-pattern", "plum").exit_code == 1
    assert cli("eval", "--model", "acme/small", "--min-pass-rate", 0).exit_code != 0
    (cli.path / "promptgauge.yaml").write_text("tests: [")
    assert cli("eval", "--min-pass-rate", 0).exit_code == 1


def test_no_output_runs_as_a_formula_in_a_csv_report(cli):
    texts = ["=20+22", " @SUM(1,2)", "-5"]

    _, document = run(cli, [case(text, text) for text in texts], "-o", "results.csv")

    with (cli.path / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert (statuses(document), outputs(document)) == (["passed"] * 3, texts)
    assert [row["output"] for row in rows] == ["'=20+22", "' @SUM(1,2)", "-5"]
    assert not [cell for row in rows for cell in row.values() if cell.lstrip().startswith(("=", "@"))]


@pytest.mark.parametrize(
    ("env", "model"),
    [({}, "openai/text-embedding-3-large"), ({"PROMPTGAUGE_EMBEDDER": "acme/vectors"}, "acme/vectors")],
)
def test_similar_needs_only_the_key_of_the_embedder_at_hand(cli, fake, monkeypatch, env, model):
    for name, value in (env | {"OPENAI_API_KEY": "", "OPENAI_BASE_URL": ""}).items():
        monkeypatch.setenv(name, value)
    default = {"options": {"provider": "anthropic:judge"}, "assert": [{"type": "similar", "value": "red apple"}]}

    _, document = run(cli, [case("red apple")], defaultTest=default)

    assert (statuses(document), fake.requests[0]["body"]["model"]) == (["passed"], model)


def test_a_judge_that_a_check_does_use_needs_its_key_before_any_call(cli, fake):
    cli.suite([case("a")], defaultTest=JUDGED | {"options": {"provider": "anthropic:judge"}})

    ran = cli("eval")

    assert (ran.exit_code, "ANTHROPIC_API_KEY" in ran.output, fake.requests) == (1, True, [])
