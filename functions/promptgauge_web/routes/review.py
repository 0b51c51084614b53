"""The review queue: one output at a time, in a random order."""

from typing import Any

from aws_lambda_powertools.event_handler.api_gateway import Router

from promptgauge.http import services
from promptgauge.http.request import needs
from promptgauge.model.errors import InvalidInput
from promptgauge.reports.html.exact_prompt import exact_prompt
from promptgauge.runs.review import ReviewQueue
from promptgauge_web.forms.form import Form, query, sent_form, whole_number
from promptgauge_web.rendering.replies import HttpReply, link, page, redirect, suite_address
from promptgauge_web.routes.results import VERDICTS, position_in

router = Router()


@router.get("/app/evals/<suite_id>/runs/<run_id>/review")
def show_review(suite_id: str, run_id: str) -> HttpReply:
    return _review_page(suite_id, run_id, whole_number(query("at")))


@router.post("/app/evals/<suite_id>/runs/<run_id>/review/<position>")
@needs("viewer")
def review_result(suite_id: str, run_id: str, position: str) -> HttpReply:
    form, queue, at = sent_form("review"), services.review(suite_id, run_id), position_in(position)
    with form.attempt():
        if (passed := VERDICTS.get(form.text("mark"))) is None:
            raise InvalidInput("Choose Pass or Fail.")
        queue.mark(at, passed, form.typed.get("comment"))
        return redirect(link(f"{suite_address(suite_id)}/runs/{run_id}/review", unmarked=query("unmarked")))
    if form.error and not isinstance(form.error, InvalidInput):
        raise form.error
    return _review_page(suite_id, run_id, at, form)


def _review_page(suite_id: str, run_id: str, at: int | None, form: Form | None = None) -> HttpReply:
    marks, unmarked = services.marks(suite_id, run_id), query("unmarked")
    view, review = marks.view, ReviewQueue(marks).review(unmarked=bool(unmarked), at=at)
    shown: dict[str, Any] = {}
    if review.next is not None:
        case, result = view.one(review.next)
        prompt = view.spec.prompt_of(result)
        shown = {
            "case": case,
            "result": result.model_copy(update={"checks": []}),  # or its steps would show the turn that failed
            "prompt": exact_prompt(prompt, case, result, pushed=view.run.pushed),
            "own": marks.own(result.position),
        }
    others = any(mark.from_queue and mark.author != marks.author for mark in marks.set_here())
    return page("runs/review.html", sent=form, run=view.run, review=review, unmarked=unmarked, others=others, **shown)
