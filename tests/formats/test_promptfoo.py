"""Each folder under promptfoo/ holds a suite, and the outputs and verdicts that promptfoo 0.126.0 gave for it."""

import asyncio
import json
from pathlib import Path

import pytest

from promptgauge.checks.scoring import grade, is_unfinished
from promptgauge.formats.suite.evaluation import load_evaluation
from promptgauge.formats.suite.init_template import STARTER
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.model.errors import InvalidInput
from promptgauge.model.results.result import Result
from promptgauge.templates.prompts import render_prompt

SUITES = Path(__file__).parent / "promptfoo"
DIFFERENT_ON_PURPOSE = {"no-tests", "vars-nested-objects"}


async def echoed(evaluation):
    results = []
    for case in evaluation.cases:
        for variant in evaluation.spec.variants * evaluation.spec.repeat:
            if case.variants is None or variant.name in case.variants:
                text, _ = await render_prompt(variant.prompt, case, evaluation.local)
                result = Result(case_id=case.id, case_name=case.name, variant=variant.name, model="echo", output=text)
                await grade(result, case, variant, evaluation.local, None, None)
                if is_unfinished(result, None):
                    await grade(result, case, variant, evaluation.local, judge=object(), rubric=None)
                results.append(result)
    return results


def run(name):
    return asyncio.run(echoed(load_evaluation(EvalRequest(config=SUITES / name))))


@pytest.mark.parametrize("name", sorted({path.name for path in SUITES.iterdir()} - DIFFERENT_ON_PURPOSE))
def test_a_suite_gives_promptfoos_outputs_and_verdicts(name):
    recorded = json.loads((SUITES / name / "expected.json").read_bytes())["results"]

    found = [(result.output, result.status in ("passed", "ungraded")) for result in run(name)]

    assert sorted(found) == sorted((each["output"], each["pass"]) for each in recorded)


def test_a_variable_that_nothing_defines_is_refused_by_name():
    with pytest.raises(InvalidInput, match=r"promptfooconfig.yaml:2: no case defines the variable 'missing'"):
        run("no-tests")


def test_a_key_that_no_case_has_is_refused_by_name():
    with pytest.raises(InvalidInput, match=r"no case defines the variable 'user.nope'"):
        run("vars-nested-objects")


def test_a_whole_object_prints_as_json(project):
    suite = (SUITES / "vars-nested-objects/promptfooconfig.yaml").read_text("utf-8")
    parts, whole = asyncio.run(echoed(project.load(suite.replace("user.nope", "user.nope or ''"))))

    assert (parts.output, parts.status) == ("Ann / b / Oslo / ", "passed")
    assert json.loads(whole.output.removeprefix("whole: "))["address"] == {"city": "Oslo"}


def test_the_starter_suite_passes_with_no_key(project):
    assert [result.status for result in asyncio.run(echoed(project.load(STARTER)))] == ["passed"] * 4
