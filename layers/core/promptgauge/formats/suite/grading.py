"""Checks and a judge for outputs that already exist, where no suite file gives them."""

from collections.abc import Iterable
from dataclasses import replace

from promptgauge.formats.problems import Problems
from promptgauge.formats.suite.cases.drafts import CaseDraft
from promptgauge.formats.suite.cases.maker import CaseMaker
from promptgauge.formats.suite.evaluation import default_test, evaluation_of, parse_context
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.formats.suite.suite_file import read_suite_file
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.evaluation import Evaluation


def load_grading(request: EvalRequest, cases: Iterable[Case]) -> Evaluation:
    """These cases under the request's checks, rubric and judge. With no checks in it, they keep their own.

    Its spec has no variants.
    """
    cases, problems, request = list(cases), Problems(), replace(request, find_config=False)
    suite = read_suite_file(request, problems)
    parsing = parse_context(suite, request, None, problems)
    default, judge = default_test(suite, request, parsing)
    evaluation = evaluation_of(suite, request, parsing, cases, judge)
    if request.checks:
        maker = CaseMaker(default, parsing)
        for n, case in enumerate(cases, 1):
            fields = {} if case.expected is None else {"expected": case.expected}
            for filled in maker.cases([CaseDraft(f"rows:{n}", case.variables, fields)]):
                case.checks = filled.checks
        maker.note_undefined({})
    problems.raise_any()
    return evaluation
