import json
from collections import Counter

import pytest


def sample(cli, name, *flags):
    done = cli("dataset", "sample", name, "-o", "cases.jsonl", *flags)
    assert done.exit_code == 0, done.output
    return done.stdout, [json.loads(line) for line in (cli.path / "cases.jsonl").read_text().splitlines()]


def test_raw_logs_give_distinct_inputs_and_no_expected_answer(cli):
    cli.lines("logs.jsonl", [{"prompt": f"q{n % 3}{' ' * n}", "response": "old", "output": "old"} for n in range(30)])

    said, cases = sample(cli, "logs.jsonl", "-n", 10)

    assert cases == [{"input": f"q{n}{' ' * n}", "metadata": {"source": "logs.jsonl"}} for n in range(3)]
    assert "Skipped 27 repeats" in said
    assert cli("eval", "-t", "cases.jsonl", "--model", "echo", "--check", "contains:q").exit_code == 0


def test_a_common_input_is_no_likelier_than_a_rare_one(cli):
    cli.lines("logs.jsonl", [{"prompt": "common"}] * 50 + [{"prompt": "rare"}])

    drawn = Counter(sample(cli, "logs.jsonl", "-n", 1, "--seed", seed)[1][0]["input"] for seed in range(60))

    assert 18 < drawn["rare"] < 42


def test_one_validated_row_at_the_end_makes_the_logs_validated(cli):
    cli.lines("logs.jsonl", [{"prompt": "a"}, {"prompt": "b"}, {"prompt": "c", "validated_response": "C"}])

    assert [(case["input"], case["expected"]) for case in sample(cli, "logs.jsonl", "-n", 5)[1]] == [("c", "C")]


@pytest.mark.parametrize("column", ["request.messages[-1].content", "Request.messages.1.content"])
@pytest.mark.parametrize("name", ["logs.jsonl", "logs.csv"])
def test_a_column_may_be_nested(cli, name, column):
    request = {"messages": [{"role": "system", "content": "Help."}, {"role": "user", "content": "Hi"}]}
    cli.lines("logs.jsonl", [{"request": request}, {"request": {"messages": []}}])
    (cli.path / "logs.csv").write_text('id,request\n1,"{}"\n2,\n'.format(json.dumps(request).replace('"', '""')))

    said, cases = sample(cli, name, "-n", 5, "--input-column", column)

    assert ([case["input"] for case in cases], "1 with no input" in said) == (["Hi"], True)


def test_a_logged_chat_loses_the_reply_that_ends_it(cli):
    asked = [{"role": "user", "content": "Hi"}]
    cli.lines("logs.jsonl", [{"messages": [*asked, {"role": "assistant", "content": reply}]} for reply in "ab"])

    assert [case["input"] for case in sample(cli, "logs.jsonl", "-n", 5, "--input-column", "messages")[1]] == [asked]


@pytest.mark.parametrize("more", [{}, {"validated_response": "a"}])
def test_strata_keep_their_shares_and_a_rare_one_is_not_lost(cli, more):
    kinds = ["big"] * 600 + ["half"] * 300 + ["rare"]
    cli.lines("logs.jsonl", [{"prompt": f"q{n}", "meta": {"kind": kind}, **more} for n, kind in enumerate(kinds)])

    _, cases = sample(cli, "logs.jsonl", "-n", 10, "--stratify", "meta.kind")

    assert Counter(case["metadata"]["meta.kind"] for case in cases) == {"big": 6, "half": 3, "rare": 1}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--expected-column", "reviewed"], "has no column 'reviewed'"),
        (["--input-column", "meta.knid"], "did you mean 'meta.kind'"),
        (["--stratify", "meta.kind"], "has 3 values, so the sample needs at least that many"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(cli, flags, message):
    cli.lines("logs.jsonl", [{"prompt": f"q{n}", "meta": {"kind": n}} for n in range(3)])

    done = cli("dataset", "sample", "logs.jsonl", "-n", 2, "-o", "cases.jsonl", *flags)

    assert (done.exit_code, message in done.stderr, (cli.path / "cases.jsonl").exists()) == (1, True, False)


def test_a_chat_in_a_spreadsheets_cell_loses_its_reply_too(cli):
    asked = [{"role": "user", "content": "Hi"}]
    cell = json.dumps([*asked, {"role": "assistant", "content": "old"}]).replace('"', '""')
    (cli.path / "logs.csv").write_text(f'id,prompt\n1,"{cell}"\n2,[urgent] help\n')

    assert [case["input"] for case in sample(cli, "logs.csv", "-n", 5)[1]] == [asked, "[urgent] help"]


@pytest.mark.parametrize("header", ["Validated Response", "validatedResponse"])
def test_reviewed_answers_are_found_however_their_header_is_spaced(cli, header):
    (cli.path / "logs.csv").write_text(f"Prompt,{header}\na,A\nb,\n")

    assert [(case["input"], case["expected"]) for case in sample(cli, "logs.csv", "-n", 5)[1]] == [("a", "A")]
