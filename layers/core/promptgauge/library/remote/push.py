"""Sends a finished run to a deployment."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain

from pydantic_core import to_json

from promptgauge.library.remote.attachments import send_attachments
from promptgauge.library.remote.connection import Connection, received
from promptgauge.model.clock import new_id
from promptgauge.model.errors import Conflict, InvalidInput
from promptgauge.model.inputs.attachment import MAX_UPLOAD_BYTES, attachments_in, usable
from promptgauge.model.results.run import Run, RunView
from promptgauge.model.secrets import redacted
from promptgauge.model.shape import Shape
from promptgauge.model.wording import count, one_line
from promptgauge.runs.view import StoredRun

# As JSON within a Lambda's event, a character can take four bytes or more.
_PART_CHARS = 600_000
_POLL_S = (0.05, 2.0)


def check_push(api: Connection, cases: int, git: Shape | None) -> None:
    api.send("POST", "/api/push-checks", {"cases": cases, "git": git})


def pushable_cases(view: RunView) -> int:
    if not view.run.ended:
        raise Conflict(f"Run {view.run.id} is still going. Push it when it has ended.")
    return sum(1 for _ in view.cases())


def push_run(
    api: Connection, suite_id: str, view: RunView, cases: int, secrets: Collection[str], on_note: Callable[[str], None]
) -> Run:
    """Returns the run as it is there."""
    suite_route = f"/api/evaluations/{suite_id}"
    run = view.run.model_copy()
    if note := _send_files(api, suite_id, view):
        run.notes = [*run.notes, note]
        on_note(note)
    upload, sent = f"{suite_route}/uploads/{new_id()}", 0
    for text in _parts(chain([view.spec], view.cases(), view.results()), secrets):
        api.send("PUT", f"{upload}/parts/{sent}", {"text": text})
        sent += 1
    if run.summary:  # the deployment works out the rest for itself
        run.summary = run.summary.model_copy(update={"variants": []})
    request = redacted(to_json({"run": run, "cases": cases, "parts": sent}).decode(), secrets)
    push = api.send("POST", f"{upload}/pushes", request.encode())
    wait_s, longest_s = _POLL_S
    while push["status"] == "pending":
        api.sleep(wait_s)
        push, wait_s = api.get(f"{suite_route}/pushes/{push['id']}"), min(wait_s * 1.3, longest_s)
    if push["status"] != "completed":
        raise InvalidInput(push["error"])
    return received(Run, api.get(f"{suite_route}/runs/{push['runId']}"))


def _send_files(api: Connection, suite_id: str, view: RunView) -> str | None:
    """Says which stay here. They do not hold the run back: it has been paid for, and is whole without them."""
    cases = {each: case.name for case in view.cases() for each in usable(attachments_in(case.variables))}
    left_out: list[str] = []

    def if_it_fits(reference: str) -> bytes | None:
        content = view.attachments.content(reference) if isinstance(view, StoredRun) else None
        if content and len(content) <= MAX_UPLOAD_BYTES:
            return content
        left_out.append(reference)
        return None

    send_attachments(api, suite_id, cases, if_it_fits)
    if not left_out:
        return None
    limit = f"a deployment takes up to {MAX_UPLOAD_BYTES >> 20} MB"
    cause = limit if isinstance(view, StoredRun) else "a results file holds no images or PDFs"
    first = f"{'that' if len(left_out) == 1 else 'such as that'} of the case {one_line(cases[left_out[0]], 80)!r}"
    return f"The push left out {count(len(left_out), 'file')}, {first}, since {cause}."


def _parts(documents: Iterable[Shape], secrets: Collection[str]) -> Iterator[str]:
    for lines in _groups(document.model_dump_json() + "\n" for document in documents):
        text = redacted("".join(lines), secrets)
        yield from (text[start : start + _PART_CHARS] for start in range(0, len(text), _PART_CHARS))


def _groups(lines: Iterable[str]) -> Iterator[list[str]]:
    group: list[str] = []
    size = 0
    for line in lines:
        if group and size + len(line) > _PART_CHARS:
            yield group
            group, size = [], 0
        group.append(line)
        size += len(line)
    yield group
