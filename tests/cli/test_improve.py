import json
import signal
from hashlib import blake2b

import pytest

from promptgauge import PromptgaugeError, improve_prompt
from tests.support.waiting import until

PROMPT = "Sort this: {{input}}"
BETTER = "Think hard, and sort this: {{input}}"


def rows(size):
    return [{"input": f"ticket <{n}>", "expected": "odd" if n % 2 else "even"} for n in range(size)]


def obedient(prompt):
    number = int(prompt.rpartition("<")[2].partition(">")[0])
    return ["even", "odd"][number % 2] if "Think hard" in prompt else "unsure"


def writes(text):
    return lambda request: f"Try this.\n```text\n{text}\n```"


def improved(**options):
    given = {"cases": rows(40), "prompt": PROMPT, "model": obedient, "writer": writes(BETTER), "checks": "exact"}
    return improve_prompt(**given | options)


@pytest.fixture
def project(cli, fake):
    """The model is right only when it is told to think hard, and the writer tells it to."""
    (cli.path / "prompt.txt").write_text(PROMPT)
    tests = [{"vars": {"input": f"ticket <{n}>"}, "assert": [{"type": "equals", "value": "yes"}]} for n in range(40)]
    cli.suite(tests, prompts=["file://prompt.txt"], providers=[{"id": "acme/small", "config": {"cost": 1e-4}}])
    fake.script("no", model="acme/small")
    fake.script("yes", model="acme/small", contains="Think hard")
    fake.script(f"```\n{BETTER}\n```", model="acme/writer")
    return cli


def test_a_better_prompt_is_found_tested_and_stored_and_no_file_changes(project, fake):
    done = project("improve", "--writer", "acme/writer", "--json")

    found = json.loads(done.stdout)
    assert (done.exit_code, found["verdict"], found["prompt"]) == (0, "better", BETTER)
    assert found["calls"] == len(fake.requests) == 20 + 1 + 20 + 40
    assert project("show", found["runId"]).stdout.startswith("Better: improved is better than original; 20 cases")
    assert (project.path / "prompt.txt").read_text() == PROMPT


def test_the_users_own_file_is_replaced_when_asked_and_then_passes(project):
    done = project("improve", "--writer", "acme/writer", "--out", "prompt.txt")

    assert f"  - {PROMPT}\n  + {BETTER}\n" in done.stdout
    assert project("eval").exit_code == 0


def test_a_gain_that_does_not_hold_leaves_the_users_file_alone(project, fake):
    fake.script(*["yes"] * 20, *["no"] * 20, model="acme/small", contains="Think hard")

    done = project("improve", "--writer", "acme/writer", "--out", "prompt.txt")

    assert (done.exit_code, "No real gain" in done.stdout) == (100, True)
    assert (project.path / "prompt.txt").read_text() == PROMPT


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-n", 19], "Too few cases"),
        (["--max-calls", 40], "It takes 41"),
        (["--out", "promptgauge.yaml"], "one of the files that this run uses"),
        (["-p", "a {{input}}", "-p", "b {{input}}"], "Choose with --variant: 'prompt 1', 'prompt 2'"),
        (["--max-cost", 1], "price of acme/writer is unknown"),
        (["--metric", "judge"], "Add --rubric"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(project, fake, flags, message):
    done = project("improve", "--writer", "acme/writer", *flags)

    assert (done.exit_code, fake.requests) == (1, [])
    assert message in done.stderr


def test_cases_chosen_for_having_failed_are_refused(project):
    assert project("improve", "--writer", "acme/writer", "--filter-failing", "latest").exit_code == 2


@pytest.mark.parametrize("most", [41, 60, 75])
def test_the_calls_stay_within_the_limit_and_the_test_still_runs(project, fake, most):
    found = json.loads(project("improve", "--writer", "acme/writer", "--max-calls", most, "--json").stdout)

    assert found["calls"] == len(fake.requests) <= most
    assert found["verdict"] == "better"


def test_retries_count_against_the_limit(project, fake):
    fake.script(*[{"status": 503, "headers": {"retry-after": "0"}}] * 6, "no", model="acme/small")

    done = project("improve", "--writer", "acme/writer", "--max-calls", 45, "--json")

    assert json.loads(done.stdout)["calls"] == len(fake.requests) <= 45


def test_a_cost_cap_covers_the_search_and_the_test(cli, fake):
    fake.script({"content": "no", "cost": 0.01})
    fake.script({"content": "yes", "cost": 0.01}, contains="Think hard")
    fake.script({"content": f"```{BETTER}```", "cost": 0.01}, model="acme/writer")
    model, writer = ({"id": name, "config": {"cost": 1e-6}} for name in ("acme/small", "acme/writer"))

    made = improved(cases=rows(400), model=model, writer=writer, checks="equals:yes", max_cost=1)

    assert made.verdict == "better"
    assert made.spent_usd == pytest.approx(len(fake.requests) / 100)
    assert len(fake.requests) <= 100


def test_a_recording_replays_the_search_and_the_test(project, fake):
    first = project("improve", "--writer", "acme/writer", "--record", "r.jsonl", "--json")
    again = project("improve", "--writer", "acme/writer", "--replay", "r.jsonl", "--json")

    assert [json.loads(done.stdout)["verdict"] for done in (first, again)] == ["better", "better"]
    assert len(fake.requests) == 81


def test_a_writer_that_fails_is_an_error_and_not_a_finding(project, fake):
    fake.script({"status": 400}, model="acme/writer")

    done = project("improve", "--writer", "acme/writer")

    assert (done.exit_code, "No real gain" in done.stdout) == (101, False)


def test_ctrl_c_keeps_the_best_prompt_so_far(project, fake):
    fake.options.latency_ms = 20
    process = project.start("improve", "--writer", "acme/writer", "-j", 1, "--out", "best.txt", "--json")
    until(lambda: len(fake.requests) > 42)

    process.send_signal(signal.SIGINT)

    found = json.loads(process.communicate()[0])
    assert (process.returncode, found["verdict"], found["prompt"]) == (130, "inconclusive", BETTER)
    assert (project.path / "best.txt").read_text() == f"{BETTER}\n"


@pytest.mark.parametrize(
    "text", ["Think hard.", f"{BETTER} {{{{expected}}}}", f"{BETTER} {{{{env.HOME}}}}", f"{BETTER} {{% if %}}"]
)
def test_a_prompt_with_other_placeholders_is_never_sent(text):
    sent = []

    made = improved(model=lambda prompt: sent.append(prompt) or "unsure", writer=writes(text))

    assert (made.verdict, made.run_id, made.prompt) == ("inconclusive", None, PROMPT)
    assert not [prompt for prompt in sent if "Think hard" in prompt]


@pytest.mark.parametrize(
    "prompt", [PROMPT, [{"role": "system", "content": "Sort."}, {"role": "user", "content": PROMPT}]]
)
def test_no_held_out_case_or_duplicate_of_one_reaches_the_writer_or_the_prompt(prompt):
    twins = [{**row, "input": f"  {row['input'].upper()}! ", "source": "chat"} for row in rows(60)]
    requests, sent = [], []

    def imitative(text):
        sent.append(text)
        return obedient(f"Think hard {text}") if text.count("<") > 1 and "7>" not in text[-20:] else "unsure"

    made = improved(
        cases=rows(60) + twins, prompt=prompt, model=imitative, writer=lambda text: requests.append(text) or "No idea."
    )

    held_out = {case.variables["input"].lower().strip(" !") for case in made.outcome.view.cases()}
    seen = " ".join([*requests, *sent[: -2 * len(held_out)], made.prompt]).lower()
    assert (made.verdict, len(held_out), "ticket <" in made.prompt, bool(requests)) == ("better", 30, True, True)
    assert not [text for text in held_out if text in seen]


def test_a_case_that_the_prompt_quotes_is_not_held_out():
    quoted = " ".join(row["input"] for row in rows(25))

    made = improved(prompt=f"{quoted} {PROMPT}")

    assert {case.variables["input"] for case in made.outcome.view.cases()} == {row["input"] for row in rows(40)[25:]}


def test_a_weak_candidate_is_dropped_early():
    sent = []

    def model(prompt):
        sent.append(prompt)
        return "unsure" if "Guess" in prompt or "3>" in prompt else obedient(f"Think hard {prompt}")

    improved(cases=rows(200), model=model, writer=writes("Guess: {{input}}"))

    assert len([prompt for prompt in sent if "Guess" in prompt]) == 8


def test_a_model_that_only_fails_is_an_error():
    with pytest.raises(PromptgaugeError, match="20 of 20 cases ended in an error"):
        improved(model=lambda prompt: 1 / 0)


@pytest.mark.parametrize("seeds", [20, pytest.param(300, marks=pytest.mark.slow)])
def test_noise_is_seldom_called_better(seeds):
    def verdict(seed):
        def noise(prompt):
            return ["even", "odd"][blake2b(f"{seed}{prompt}".encode()).digest()[0] % 2]

        def writer(request):
            return writes(f"{blake2b(request.encode(), digest_size=4).hexdigest()} {PROMPT}")(request)

        made = improved(cases=rows(60), model=noise, writer=writer, seed=seed, max_calls=200)
        return made.verdict if made.run_id else "untested"

    verdicts = [verdict(seed) for seed in range(seeds)]

    print({name: verdicts.count(name) for name in set(verdicts)})
    assert verdicts.count("better") <= 0.05 * seeds
    assert verdicts.count("untested") < seeds / 2


def test_a_chat_keeps_its_turns_and_is_written_so_that_it_reads_back(project, fake):
    (project.path / "chat.yaml").write_text("- {role: system, content: Sort.}\n- {role: user, content: '{{input}}'}\n")
    fake.script("```\nThink hard.\n```", model="acme/writer")

    project("improve", "-p", "chat.yaml", "--writer", "acme/writer", "--out", "chat.yaml")

    assert project("eval", "-p", "chat.yaml", "-n", 1, "--no-cache").exit_code == 0
    assert [message["content"] for message in fake.requests[-1]["body"]["messages"]] == ["Think hard.", "ticket <0>"]


def test_with_only_a_rubric_the_judges_score_is_raised_and_its_calls_are_counted(cli, fake):
    fake.script('{"score": 20, "reason": "Weak"}', model="acme/judge")
    fake.script('{"score": 90, "reason": "Good"}', model="acme/judge", contains="Think hard")

    made = improved(model="echo", checks=(), judge="acme/judge", rubric="Is careful", max_calls=120)

    assert (made.verdict, made.comparison.metric) == ("better", "judge")
    assert len(fake.requests) < made.calls <= 120


def test_one_question_in_several_tones_stays_on_one_side():
    cases = [{**row, "tone": tone} for row in rows(30) for tone in ("warm", "dry", "brisk")]
    sent = []

    made = improved(
        cases=cases,
        prompt=f"{{{{tone}}}}. {PROMPT}",
        model=lambda prompt: sent.append(prompt) or obedient(prompt),
        writer=writes(f"{{{{tone}}}}. {BETTER}"),
    )

    held_out = [case.variables["input"] for case in made.outcome.view.cases()]
    searched = " ".join(sent[: -2 * len(held_out)])
    assert (made.verdict, len(held_out)) == ("better", 45)
    assert not [text for text in held_out if text in searched]


def test_a_quoted_case_is_not_held_out_beside_a_long_shared_variable():
    cases = [{**row, "policy": "Be fair to every customer, whatever they ask."} for row in rows(40)]
    quoted = " ".join(row["input"] for row in rows(25))

    made = improved(cases=cases, prompt=f"{{{{policy}}}} {quoted} {PROMPT}", writer=writes(f"{{{{policy}}}} {BETTER}"))

    assert {case.variables["input"] for case in made.outcome.view.cases()} == {row["input"] for row in rows(40)[25:]}


def test_an_edit_made_during_the_search_is_not_lost(project, fake):
    fake.options.latency_ms = 10
    process = project.start("improve", "--writer", "acme/writer", "-j", 1, "--out", "prompt.txt")
    until(lambda: fake.requests)

    (project.path / "prompt.txt").write_text("Mine: {{input}}")

    process.communicate()
    assert (project.path / "prompt.txt").read_text() == "Mine: {{input}}"
    assert (project.path / "prompt.improved.txt").read_text() == f"{BETTER}\n"


@pytest.fixture
def judged(project, fake):
    """No result passes its check, so only the judge tells the prompts apart."""
    fake.script('{"score": 20, "reason": "Weak"}', model="acme/judge")
    fake.script('{"score": 90, "reason": "Good"}', model="acme/judge", contains="Think hard")
    flags = ["--model", "echo", "--judge", "acme/judge", "--rubric", "Is careful", "--metric", "judge"]
    return lambda: project("improve", "--writer", "acme/writer", "--json", *flags)


def test_the_stored_run_gives_the_verdict_by_the_metric_that_was_raised(project, judged):
    found = json.loads(judged().stdout)

    assert (found["verdict"], project("show", found["runId"]).stdout[:6]) == ("better", "Better")


def test_scores_that_the_judge_did_not_give_leave_the_test_incomplete(judged, fake):
    good = '{"score": 100, "reason": "Good"}'
    fake.script(*[good] * 20, *[{"status": 400}] * 3, good, model="acme/judge", contains="Think hard")

    assert judged().exit_code == 101
