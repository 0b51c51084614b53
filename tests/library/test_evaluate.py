import asyncio

import pytest

import promptgauge

CASES = [{"input": word, "expected": word.upper()} for word in ["one", "two", "three", "four", "five", "six", "seven"]]


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shout(prompt):
    return prompt.upper()


async def whisper(prompt):
    return prompt.lower()


def test_plain_functions_serve_as_models_and_checks():
    outcome = promptgauge.evaluate(
        cases=CASES, models=[shout, whisper], checks=["equals", lambda output: len(output) > 2]
    )

    assert [(variant.name, variant.pass_rate) for variant in outcome.summary.variants] == [("shout", 1), ("whisper", 0)]
    assert [result.score for result in outcome.results[:2]] == [1, 0.5]
    assert not outcome
    assert promptgauge.compare(outcome).verdict == "worse"


def test_an_earlier_outcome_is_a_baseline():
    before = promptgauge.evaluate(cases=CASES, models=whisper, checks="equals")

    after = promptgauge.evaluate(cases=CASES, models=shout, checks="equals", baseline=before)

    assert (after.passed, after.comparison.verdict) == (True, "better")
    assert promptgauge.compare("latest", before.run.id).verdict == "worse"


def test_a_function_that_raises_costs_one_result():
    def fussy(prompt):
        if prompt == "two":
            raise RuntimeError("not that one")
        return prompt

    outcome = promptgauge.evaluate(cases=CASES, models=fussy, checks="exact")

    assert (outcome.summary.passed, outcome.summary.errors, outcome.gate.exit_code) == (6, 1, 101)
    assert "not that one" in outcome.results[1].error


def test_it_works_inside_a_running_event_loop_as_in_a_notebook():
    async def cell():
        return promptgauge.evaluate(cases=CASES, models=shout, checks="equals")

    assert asyncio.run(cell()).summary.passed == 7


def test_a_file_runs_and_writes_its_reports(tmp_path):
    (tmp_path / "s.yaml").write_text("prompts: [hello]\nproviders: [echo]\noutputPath: out.jsonl\n")

    outcome = promptgauge.evaluate("s.yaml")

    assert [(result.output, result.status) for result in outcome.results] == [("hello", "ungraded")]
    assert len((tmp_path / "out.jsonl").read_text().splitlines()) == 1


def test_bad_input_raises_before_the_model_is_called():
    prompts = []

    with pytest.raises(promptgauge.PromptgaugeError, match="'equals'"):
        promptgauge.evaluate(cases=CASES, models=prompts.append, checks="eqals")

    assert prompts == []


def test_text_that_is_not_unicode_is_refused():
    with pytest.raises(promptgauge.PromptgaugeError, match="surrogate"):
        promptgauge.evaluate(cases=["a\ud800"], models="echo")


@pytest.mark.parametrize("fault", [StopIteration, SystemExit, asyncio.CancelledError])
@pytest.mark.parametrize("is_async", [False, True])
def test_whatever_a_function_raises_costs_only_its_result(fault, is_async):
    def plain(text):
        if text == "two":
            raise fault
        return text

    async def awaited(text):
        return plain(text)

    fussy = awaited if is_async else plain

    as_model = promptgauge.evaluate(cases=CASES, models=fussy, checks="exact").summary
    as_check = promptgauge.evaluate(cases=CASES, models="echo", checks=lambda text: _holds(fussy, text)).summary

    assert (as_model.passed, as_model.errors, as_check.passed, as_check.failed) == (6, 1, 6, 1)


async def _holds(function, text):
    value = function(text)
    return bool(await value if asyncio.iscoroutine(value) else value)


def test_a_data_frames_empty_cells_are_empty_and_not_the_text_nan():
    row = {"input": "a", **dict.fromkeys(["note", "expected", "id", "name", "mustInclude"], float("nan"))}

    outcome = promptgauge.evaluate(cases=[row], prompts="{{input}}{{note}}", models="echo")

    (result,) = outcome.results
    assert (result.output, result.case_name, result.status, result.term_coverage) == ("a", "a", "ungraded", None)


ROWS = [{"input": f"q{n}", "expected": f"q{n}", "metadata": {"half": n % 2}} for n in range(8)]


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        ({"filter_first_n": 2}, ["q0", "q1"]),
        ({"filter_pattern": "[36]"}, ["q3", "q6"]),
        ({"filter_metadata": "half=1", "filter_first_n": 2}, ["q1", "q3"]),
        ({"filter_failing": "latest"}, ["q7"]),
    ],
)
def test_filters_choose_cases_and_make_the_run_partial(filters, names):
    promptgauge.evaluate(cases=ROWS, models=lambda text: text.replace("7", ""), checks="exact")

    outcome = promptgauge.evaluate(cases=ROWS, models="echo", checks="exact", **filters)

    assert ([result.case_name for result in outcome.results], bool(outcome.run.partial)) == (names, True)


def test_the_gate_can_compare_another_metric():
    def run(score, **gate):
        return promptgauge.evaluate(cases=ROWS, models="echo", checks=lambda output: score, **gate)

    before = run(0.9)

    assert run(0.6, baseline=before).passed
    assert run(0.6, baseline=before, metric="score").comparison.verdict == "worse"
    with pytest.raises(promptgauge.PromptgaugeError, match="Unknown metric"):
        run(0.6, baseline=before, metric="vibes")


@pytest.mark.parametrize("by_outcome", [True, False])
def test_a_run_of_functions_resumes_under_its_own_gate(by_outcome):
    asked = []

    def app(text):
        asked.append(text)
        if text == "q3" and asked.count(text) == 1:
            raise ConnectionError("Down")
        return text.replace("7", "")

    first = promptgauge.evaluate(cases=ROWS, models=app, checks="exact", min_pass_rate=0.8)
    resumed = promptgauge.evaluate(cases=ROWS, models=app, checks="exact", resume=first if by_outcome else "latest")

    assert (first.gate.exit_code, resumed.passed, resumed.run.id) == (101, True, first.run.id)
    assert asked[8:] == ["q3"]
