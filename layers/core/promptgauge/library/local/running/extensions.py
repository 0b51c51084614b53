"""Calls a suite's `beforeAll` and `afterAll` around its run."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic_core import from_json

from promptgauge.engine.extensions import Extensions, as_row
from promptgauge.formats.suite.evaluation import load_evaluation
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.formats.suite.suite_file import read_suite_file
from promptgauge.formats.suite.syntax.layout import listed
from promptgauge.model.evaluation import Evaluation
from promptgauge.model.inputs.local_access import EXTENSIONS
from promptgauge.runs.view import StoredRun
from promptgauge.sandbox.errors import ScriptFailed
from promptgauge.templates.render import as_json

_MAY_CHANGE = ("prompts", "tests", "scenarios", "defaultTest")


def run_extended(
    evaluation: Evaluation,
    request: EvalRequest,
    run: Callable[[Evaluation], StoredRun],
    *,
    resuming: bool = False,
) -> StoredRun:
    """A run that is resumed has its cases, so what `beforeAll` changes no longer applies."""
    hooks, document = Extensions(evaluation.extensions, evaluation.local), read_suite_file(request, None)[0].document
    given = {"description": evaluation.description, "tests": listed(document.get("tests"))}
    given = from_json(as_json({key: document[key] for key in _MAY_CHANGE if key in document} | given))
    suite = hooks.call("beforeAll", {"suite": given})["suite"]
    try:
        changes = {key: suite[key] for key in _MAY_CHANGE if key in suite and suite[key] != given.get(key)}
        if changes and not resuming:
            evaluation = load_evaluation(replace(request, changes=changes), extensions=True)
        evaluation.local.bound[EXTENSIONS] = hooks
        view = run(evaluation)
    except BaseException:
        with suppress(ScriptFailed):  # what was set up is still taken down
            hooks.call("afterAll", {"suite": suite, "results": []})
        raise
    try:
        hooks.call("afterAll", {"suite": suite, "results": _rows(view), "evalId": view.run.id})
    except ScriptFailed as error:
        raise ScriptFailed(f"{error.detail} Run {view.run.id} is stored.") from None
    return view


def _rows(view: StoredRun) -> list[dict[str, Any]]:
    cases = {case.id: case for case in view.cases()}
    return [as_row(cases[result.case_id], result) for result in view.results()]
