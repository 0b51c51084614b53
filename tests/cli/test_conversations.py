"""Scripted turns and the simulated user, from a suite file."""

import json
import re

import pytest

from tests.support.cases import refusal, statuses, verdict

STOP = "###STOP###"


def turn(user, contains=None):
    return {"user": user, **({"assert": [{"type": "contains", "value": contains}]} if contains else {})}


def simulated(**config):
    config = {"instructions": "You want {{wish}}.", "userProvider": "acme/user", **config}
    return {"vars": {"wish": "a refund"}, "provider": {"id": "promptfoo:simulated-user", "config": config}}


def run(cli, tests, *flags, prompts=None, providers=("acme/small",), **more):
    return cli.evaluate(tests, *flags, prompts=prompts, providers=providers, **more)


def sent(fake, model="acme/small"):
    bodies = (request["body"] for request in fake.requests if request["body"]["model"] == model)
    return [[(message["role"], message["content"]) for message in body["messages"]] for body in bodies]


def test_each_reply_joins_the_history_and_is_checked_alone(cli, fake):
    fake.script("Hello Ada", "No idea", "Bye")
    turns = [turn("I am {{name}}", "{{name}}"), turn("Who am I?", "Ada"), turn("Thanks")]

    done, document = run(
        cli, [{"vars": {"name": "Ada"}, "turns": turns, "assert": [{"type": "equals", "value": "Bye"}]}]
    )

    [result] = document["results"]
    assert sent(fake)[1] == [("user", "I am Ada"), ("assistant", "Hello Ada"), ("user", "Who am I?")]
    assert [(check.get("turn"), check["passed"]) for check in result["checks"]] == [(1, True), (2, False), (None, True)]
    assert (done.exit_code, result["output"], result["caseName"]) == (100, "Bye", "I am Ada")
    assert "First failed at turn 2." in done.output
    assert [step["role"] for step in result["transcript"]] == ["user", "assistant"] * 3
    assert result["totalTokens"] == sum(each["totalTokens"] for each in result["turns"])


@pytest.mark.parametrize(
    ("prompt", "opening"),
    [
        ("Be {{tone}}.", [("system", "Be kind."), ("user", "Hi")]),
        ("Answer: {{input}}", [("user", "Answer: Hi")]),
        (
            '[{"role": "system", "content": "S"}, {"role": "user", "content": "{{input}}"}]',
            [("system", "S"), ("user", "Hi")],
        ),
    ],
)
def test_the_prompt_opens_the_conversation(cli, fake, prompt, opening):
    fake.script("Yes")

    run(cli, [{"vars": {"tone": "kind"}, "turns": ["Hi", "More"]}], prompts=[prompt])

    assert sent(fake) == [opening, [*opening, ("assistant", "Yes"), ("user", "More")]]


def test_a_judge_of_one_turn_sees_what_led_to_it_and_nothing_later(cli, fake):
    fake.script("r-one", "r-two", "r-three", model="acme/small")
    fake.script(verdict(True, 1), model="acme/judge")
    judged = {"user": "u-two", "assert": [{"type": "llm-rubric", "value": "Polite"}]}

    _, document = run(cli, [{"turns": ["u-one", judged, "u-three"]}], judge="acme/judge")

    [[_, (_, shown)]] = sent(fake, "acme/judge")
    assert statuses(document) == ["passed"]
    assert "User: u-one\n---\nAssistant: r-one\n---\nUser: u-two" in shown
    assert ("<output>\nr-two" in shown, "three" in shown) == (True, False)


def test_a_models_transform_shapes_what_joins_the_history(cli, fake):
    fake.script('{"say": "one"}', '{"say": "two"}')
    model = {"id": "acme/small", "transform": "JSON.parse(output).say"}
    first = {"user": "a", "assert": [{"type": "equals", "value": "one"}]}

    _, document = run(cli, [{"turns": [first, "b"]}], providers=[model])

    assert (sent(fake)[1][1], document["results"][0]["output"]) == (("assistant", "one"), "two")
    assert statuses(document) == ["passed"]


AGENT = """
def call_api(prompt, options, context):
    history = context["messages"]
    call = {"id": "1", "type": "function", "function": {"name": history[-1]["content"], "arguments": "{}"}}
    done = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "1", "content": "ok"}]
    return {"messages": [*history, *done, {"role": "assistant", "content": "Done"}]}
"""


def test_a_turn_sees_its_own_steps_and_the_test_sees_each_once(cli):
    (cli.path / "agent.py").write_text(AGENT)
    only_refund = ["trajectory:tool-used: refund", "not-trajectory:tool-used: find"]
    checks = [dict(zip(("type", "value"), text.split(": "), strict=True)) for text in only_refund]
    in_order = {"type": "trajectory:tool-sequence", "value": {"mode": "exact", "steps": ["find", "refund"]}}

    test = {"turns": ["find", {"user": "refund", "assert": checks}], "assert": [in_order]}
    _, document = run(cli, [test], providers=["file://agent.py"])

    steps = [step.get("role") or step["name"] for step in document["results"][0]["transcript"]]
    assert (statuses(document), steps) == (["passed"], ["user", "find", "assistant", "user", "refund", "assistant"])


REACTING = """
def call_api(prompt, options, context):
    said, history = context["vars"]["input"], context["messages"]
    if options["config"].get("rewrites"):
        history = [message | {"content": "Q"} if message["role"] == "user" else message for message in history]
    done = [
        {"role": "assistant", "tool_calls": [{"name": said}]},
        {"role": "user", "content": f"Observation: {said} is done"},
        {"role": "assistant", "content": "Done"},
    ]
    return {"messages": history + done, "context": [{"id": said, "text": "A passage"}]}
"""


@pytest.mark.parametrize("rewrites", [False, True])
def test_a_turn_keeps_its_passages_and_the_calls_before_an_apps_own_user_message(cli, rewrites):
    (cli.path / "agent.py").write_text(REACTING)
    first = {"user": "find", "assert": [{"type": "retrieval", "value": ["find"]}]}
    second = {"user": "delete", "assert": [{"type": "not-trajectory:tool-used", "value": "delete"}]}
    whole = [
        {"type": "trajectory:tool-sequence", "value": {"mode": "exact", "steps": ["find", "delete", "find"]}},
        {"type": "retrieval", "value": ["find"], "config": {"k": 1}},
    ]
    tests = [{"turns": [first, second, "find"], "assert": whole}, {"turns": ["other", "find"], "assert": whole[1:]}]

    _, document = run(
        cli, tests, "-o", "r.html", providers=[{"id": "file://agent.py", "config": {"rewrites": rewrites}}]
    )

    verdicts = [[check["passed"] for check in result["checks"]] for result in document["results"]]
    assert verdicts == [[True, False, True, True], [True]]
    turns = re.findall(r'small">Turn (\d)</span>\s*(<span class="badge is-failed)?', (cli.path / "r.html").read_text())
    assert [(number, bool(failing)) for number, failing in turns[:3]] == [("1", False), ("2", True), ("3", False)]


def app(cli, **replies):
    """Gives each message's reply, with any `messages` after the history."""
    code = f"""
def call_api(prompt, options, context):
    reply = {replies!r}[context["vars"]["input"]]
    return reply | {{"messages": context["messages"] + reply["messages"]}} if "messages" in reply else reply
"""
    (cli.path / "agent.py").write_text(code)
    return ["file://agent.py"]


def test_an_earlier_reply_is_not_the_answer_to_a_later_turn(cli):
    calls = [{"role": "assistant", "tool_calls": [{"name": "find"}]}]
    providers = app(
        cli, a={"messages": [{"role": "assistant", "content": "Yes"}]}, b={"messages": calls}, c={"messages": []}
    )

    _, document = run(cli, [{"turns": ["a", turn(text, "Yes")]} for text in "abc"], providers=providers)

    assert statuses(document) == ["passed", "failed", "error"]


def test_a_turn_that_reports_no_calls_is_no_evidence_that_it_made_none(cli):
    providers = app(cli, a={"output": "A", "toolCalls": []}, b={"output": "B"}, c={"output": "C", "context": ["P"]})
    unused = [{"type": "not-trajectory:tool-used", "value": "refund"}]
    tests = [{"turns": ["a", text], "assert": unused} for text in "abc"]

    _, document = run(cli, [*tests, {"turns": ["b", {"user": "a", "assert": unused}]}], providers=providers)

    assert statuses(document) == ["passed", "error", "error", "passed"]
    assert "Turn 2 reports no steps." in document["results"][1]["error"]


def test_a_fault_is_that_of_the_first_failing_turn(cli):
    providers = app(cli, a={"output": "A", "context": [{"id": "a"}]}, b={"output": "B", "context": []})
    found = {"type": "retrieval", "value": ["a"]}
    tests = [
        {"turns": [{"user": "a", "assert": [found]}, turn("b", "Z")]},
        {"turns": [{"user": "a", "assert": [found, *turn("a", "Z")["assert"]]}, {"user": "b", "assert": [found]}]},
    ]

    _, document = run(cli, tests, providers=providers)

    assert [(one["status"], one.get("fault")) for one in document["results"]] == [
        ("failed", None),
        ("failed", "generation"),
    ]


def test_a_conversation_that_breaks_off_is_not_cheaper(cli, fake):
    paid = {"content": "ok", "cost": 1.0}
    fake.script(refusal(400, "No."), model="acme/broken", contains="second")
    fake.script(paid)
    tests = [{"turns": [f"first {n}", "second"]} for n in range(12)]
    tests.append({"turns": ["only"]})
    run(cli, tests, providers=["acme/small", "acme/broken"])

    [compared] = json.loads(cli("compare", "latest", "--metric", "cost", "--json").stdout)["comparisons"]

    assert (compared["verdict"], compared["improved"]) == ("inconclusive", [])


def test_a_conversations_messages_are_no_evidence_that_no_tool_was_used(cli):
    unused = [{"type": "not-trajectory:tool-used", "value": "refund"}]

    _, document = run(cli, [{"turns": ["a", "b"], "assert": unused}, {"turns": [{"user": "a", "assert": unused}]}])

    assert statuses(document) == ["error", "error"]


def test_a_resume_goes_on_from_the_turn_that_failed(cli, fake):
    fake.script("one", refusal(400, "No."), "two", "three")
    _, document = run(cli, [{"turns": [turn("a", "one"), turn("b", "two"), turn("c", "three")]}])
    assert document["results"][0]["error"] == "Turn 2: No."

    resumed = cli("eval", "--resume")

    assert (resumed.exit_code, statuses(cli.read()), fake.stats.requests) == (0, ["passed"], 4)


def test_the_cost_cap_stops_between_turns_and_a_resume_pays_only_for_the_rest(cli, fake):
    fake.script({"content": "ok", "cost": 1.0})
    model = {"id": "acme/small", "config": {"inputCost": 1e-9, "outputCost": 1e-9}}
    done, document = run(cli, [{"turns": [turn(text, "ok") for text in "abcd"]}], "--max-cost", 2, providers=[model])
    assert (done.exit_code, statuses(document), fake.stats.requests) == (100, ["pending"], 2)
    cli("show", "latest", "-o", "r.xml", "-o", "r.html")
    assert "1 conversation stopped between turns." in done.output
    assert "The run ended before this conversation did." in (cli.path / "r.xml").read_text()
    assert "2 turns so far." in (cli.path / "r.html").read_text()

    resumed = cli("eval", "--resume", "--max-cost", 10)

    assert (resumed.exit_code, fake.stats.requests, cli.read()["results"][0]["costUsd"]) == (0, 4, 4.0)


def test_a_regrade_applies_todays_checks_to_each_turn_without_a_call(cli, fake):
    fake.script("one", "two")
    run(cli, [{"turns": [turn("a", "uno"), turn("b", "two")]}])
    cli.suite([{"turns": [turn("a", "one"), turn("b", "two")]}], prompts=None)

    regraded = cli("regrade", "latest", "-o", "results.json")

    assert (regraded.exit_code, statuses(cli.read()), fake.stats.requests) == (0, ["passed"], 2)


def test_conversations_keep_their_ids_when_reordered_and_are_not_duplicates(cli, fake):
    tests = [{"turns": ["Hi", f"question {n}"], "assert": [{"type": "contains", "value": "yes"}]} for n in range(12)]
    fake.script("no")
    _, before = run(cli, tests)
    fake.script("yes")

    done, after = run(cli, tests[::-1], "--baseline", "latest")

    assert [one["caseId"] for one in before["results"]] == [one["caseId"] for one in after["results"]][::-1]
    assert "Better" in done.output


def test_a_simulated_user_talks_until_it_is_done(cli, fake):
    fake.script("Refund me", "Order 7", STOP, model="acme/user")
    fake.script("Which order?", "Refunded", model="acme/small")

    _, document = run(cli, [simulated()], prompts=["You are a clerk."])

    dialogue = "User: Refund me\n---\nAssistant: Which order?\n---\nUser: Order 7\n---\nAssistant: Refunded"
    assert document["results"][0]["output"] == dialogue
    assert sent(fake)[0] == [("system", "You are a clerk."), ("user", "Refund me")]
    brief, _, *history = sent(fake, "acme/user")[1]
    assert ("You want a refund." in brief[1], history) == (True, [("assistant", "Refund me"), ("user", "Which order?")])


def test_variants_meet_the_same_user_until_they_differ(cli, fake):
    fake.options.latency_ms = 20
    fake.script(*(f"u{n}" for n in range(9)), model="acme/user")
    fake.script("same", "this", "end", model="acme/a")
    fake.script("same", "that", "end", model="acme/b")

    _, document = run(cli, [simulated(maxTurns=3)], providers=["acme/a", "acme/b"])

    a, b = ([each["user"] for each in result["turns"]] for result in document["results"])
    assert (a[:2], b[:2], {a[2], b[2]}) == (["u0", "u1"], ["u0", "u1"], {"u2", "u3"})


def test_a_resumed_variant_meets_the_user_that_the_other_met(cli, fake):
    fake.script("u0", "u1", "other", model="acme/user")
    fake.script("same", model="acme/a")
    fake.script(refusal(400, "No."), "same", model="acme/b")
    run(cli, [simulated(maxTurns=2)], providers=["acme/a", "acme/b"])

    cli("eval", "--resume")

    assert len({result["output"] for result in cli.read()["results"]}) == 1
    assert len(sent(fake, "acme/user")) == 2


def test_a_user_who_says_nothing_is_an_error_and_no_pass(cli, fake):
    fake.script(STOP, model="acme/user")

    _, document = run(cli, [{**simulated(), "assert": [{"type": "not-contains", "value": "rude"}]}])

    assert statuses(document) == ["error"]
    assert "before saying anything" in document["results"][0]["error"]


def test_a_dry_run_counts_every_call(cli, fake):
    judged = {"user": "b", "assert": [{"type": "llm-rubric", "value": "Polite"}]}
    cli.suite([{"turns": ["a", judged, "c"]}, simulated(maxTurns=4)], prompts=None, judge="acme/judge")

    printed = cli("eval", "--dry-run").output

    assert "12 calls for 2 cases: 11 to models and 1 to judges" in printed
    assert ("acme/small: 7 calls" in printed, "acme/user: 4 calls" in printed, fake.stats.requests) == (True, True, 0)


def test_a_datasets_turns_are_data_and_a_list_of_texts_stays_a_variable(cli, fake):
    cli.lines("rows.jsonl", [{"topic": "x", "turns": [{"user": "{{topic}}"}]}, {"turns": ["a"], "input": "plain"}])

    cli("eval", "-t", "rows.jsonl", "--model", "acme/small", "-j", 1)

    assert sent(fake) == [[("user", "{{topic}}")], [("user", "plain")]]


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        ({"turns": []}, "from 1 to 100 turns"),
        ({"turns": [{"usr": "a"}]}, "did you mean 'user'?"),
        ({"turns": ["{{env.HOME}}"]}, "may not name env"),
        ({"turns": [{"user": "a", "assert": [{"type": "regex", "value": "("}]}]}, "regex"),
        ({"turns": ["a"], "providerOutput": "b"}, "cannot have a 'providerOutput'"),
        (simulated(maxTurns=0), "max turns"),
        (simulated(instructions=None), "needs 'instructions'"),
        (simulated(stateful=True), "'stateful: true' is not supported"),
    ],
)
def test_a_faulty_conversation_is_refused_before_any_call(cli, fake, test, cause):
    cli.suite([test], prompts=None)

    done = cli("eval")

    assert (done.exit_code, fake.stats.requests) == (1, 0)
    assert cause in done.stderr
    assert "promptgauge.yaml:" in done.stderr
