"""One result in full, people's marks on it, and the judge measured against those marks."""

from collections.abc import Sequence
from contextlib import suppress

from aws_lambda_powertools.event_handler.api_gateway import Router

from promptgauge.analysis.calibration import JUDGE_THRESHOLD
from promptgauge.analysis.marks import majorities
from promptgauge.http import services
from promptgauge.http.request import needs
from promptgauge.model.errors import InvalidInput, NotFound
from promptgauge.model.results.result import Result
from promptgauge.reports.html.exact_prompt import exact_prompt
from promptgauge.runs.review import ReviewQueue
from promptgauge.runs.view import StoredRun
from promptgauge_web.forms.form import Form, query, sent_form, whole_number
from promptgauge_web.rendering.replies import HttpReply, link, page, redirect, suite_address
from promptgauge_web.views.result_lists import list_parameters, listed_positions

router = Router()

VERDICTS = {"pass": True, "fail": False}
_REPEATS_LISTED = 50
_DISAGREEMENTS_LISTED = 100
# How far to look for a neighbour, past cases that were deleted or skipped.
_NEIGHBOURS = 20


@router.get("/app/evals/<suite_id>/runs/<run_id>/results/<position>")
def show_result(suite_id: str, run_id: str, position: str) -> HttpReply:

    view = services.runs().view(suite_id, run_id)
    case, result = view.one(position_in(position))
    prompt = view.spec.prompt_of(result)
    first, marks = result.position - result.repeat, services.marks(suite_id, run_id)
    start = max(first, result.position - _REPEATS_LISTED // 2)
    nearby = range(start, min(first + view.spec.repeat, start + _REPEATS_LISTED))
    of_case = marks.all([result.position // view.frozen.manifest.results_a_case])
    return page(
        "runs/result.html",
        run=view.run,
        case=case,
        result=result,
        prompt=exact_prompt(prompt, case, result, pushed=view.run.pushed),
        repeats=[other for _, other in view.at(nearby)] if view.spec.repeat > 1 else [],
        neighbours=[_first_of(view, positions) for positions in _either_side(view, result)],
        in_list=list_parameters(),
        marks=majorities(of_case),
        marked=[mark for mark in of_case if mark.position == result.position],
        has_judge=marks.has_judge(),
    )


@router.post("/app/evals/<suite_id>/runs/<run_id>/results/<position>/mark")
@needs("viewer")
def mark_result(suite_id: str, run_id: str, position: str) -> HttpReply:
    form = sent_form("mark")
    services.marks(suite_id, run_id).set(
        position_in(position), VERDICTS.get(form.text("mark")), form.typed.get("comment")
    )
    return redirect(link(f"{suite_address(suite_id)}/runs/{run_id}/results/{position}", **list_parameters()))


@router.get("/app/evals/<suite_id>/runs/<run_id>/calibration")
def show_calibration(suite_id: str, run_id: str) -> HttpReply:
    view, marks = services.runs().view(suite_id, run_id), services.marks(suite_id, run_id)
    form = Form("threshold", {"threshold": query("threshold") or f"{JUDGE_THRESHOLD * 100:g}"})
    threshold, calibration, obstacle = JUDGE_THRESHOLD, None, None
    with form.attempt():
        threshold = _share(form.text("threshold"))
    try:
        calibration = marks.calibration(threshold) if marks.all() else None
    except InvalidInput as error:
        obstacle = error.detail
    listed = [int(one.id) for one in calibration.disagreements[:_DISAGREEMENTS_LISTED]] if calibration else []
    return page(
        "runs/calibration.html",
        sent=form,
        run=view.run,
        rubric=view.spec.rubric,
        calibration=calibration,
        obstacle=obstacle,
        found=ReviewQueue(marks).findings(threshold),
        listed=listed,
        cut_off=[result.position for _, result in view.at(sorted(listed)) if result.truncated],
    )


def position_in(text: str) -> int:
    if (position := whole_number(text)) is None:
        raise NotFound("This run has no such result.")
    return position


def _either_side(view: StoredRun, result: Result) -> tuple[Sequence[int], Sequence[int]]:
    """The positions before and after it in the reader's list, nearest first."""
    listed = listed_positions(view, result)
    if listed is None:
        manifest, position = view.frozen.manifest, result.position
        step = manifest.results_a_case
        return range(position - step, -1, -step), range(position + step, manifest.cases * step, step)
    listed = list(dict.fromkeys(listed))
    repeats = range(result.position - result.repeat, result.position - result.repeat + view.spec.repeat)
    standing_for_it = [result.position] if result.position in listed else repeats
    for place, position in enumerate(listed):
        if position in standing_for_it:
            return listed[:place][::-1], listed[place + 1 :]
    return [], []


def _first_of(view: StoredRun, positions: Sequence[int]) -> int | None:
    return next((result.position for _, result in view.at(positions[:_NEIGHBOURS])), None)


def _share(percentage: str) -> float:
    with suppress(ValueError):
        if 0 <= (number := float(percentage.strip().removesuffix("%").replace(",", "."))) <= 100:
            return number / 100
    raise InvalidInput("The pass threshold must be a number from 0 to 100.")
