"""Checks and a judge for outputs that already exist, where no suite file gives them."""

from collections.abc import Iterable
from dataclasses import replace

from promptgauge.formats.suite.cases.drafts import CaseDraft
from promptgauge.formats.suite.cases.maker import CaseMaker
from promptgauge.formats.suite.evaluation import defaults_of, evaluation_of
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.formats.suite.suite_file import read_suite_file
from promptgauge.model.evaluation import Evaluation
from promptgauge.model.inputs.case import Case


def load_grading(request: EvalRequest, cases: Iterable[Case]) -> Evaluation:
    """These cases under the request's checks, rubric and judge. With no checks in it, they keep their own.

    Its spec has no variants.
    """
    cases = list(cases)
    suite, parsing = read_suite_file(replace(request, find_config=False), None)
    default, judge = defaults_of(suite, parsing)
    evaluation = evaluation_of(suite, parsing, cases, judge)
    if request.checks:
        maker = CaseMaker(default, parsing)
        for n, case in enumerate(cases, 1):
            fields = {} if case.expected is None else {"expected": case.expected}
            for filled in maker.cases([CaseDraft(f"rows:{n}", case.variables, fields)]):
                case.checks = filled.checks
        maker.note_undefined()
    parsing.problems.raise_any()
    return evaluation
