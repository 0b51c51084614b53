"""Results as JUnit XML: a test case for each, with its variant as the class name."""

import re
from collections.abc import Iterator
from html import escape

from promptgauge.analysis.standing import standing_of
from promptgauge.analysis.summary import summary_of
from promptgauge.model.results.result import Result
from promptgauge.model.wording import clipped, one_line
from promptgauge.reports.highlights import marked_output, reason_of, traceback_of
from promptgauge.reports.report import Report

# CI servers refuse very long text nodes.
MAX_TEXT_CHARS = 50_000
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_xml(report: Report) -> Iterator[bytes]:
    run, summary = report.view.run, summary_of(report.view)
    # A CI server reads only the test cases, so results that are missing must stand as one.
    standing = standing_of(run)
    unfinished = int(not standing.finished)
    # So must a gate that no result accounts for, as when the verdict is by preference or cost.
    gate, all_green = report.gate, not (summary.failed or summary.errors or summary.pending or unfinished)
    unheld = " ".join(gate.reasons) if gate and gate.exit_code and all_green else ""
    totals = (
        f'name="{_attribute(run.suite_name or "promptgauge")}" tests="{summary.total + unfinished + bool(unheld)}" '
        f'failures="{summary.failed + bool(unheld)}" errors="{summary.errors + summary.pending + unfinished}" '
        f'skipped="{summary.ungraded}"'
    )
    yield (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites {totals}>\n'
        f'<testsuite {totals} timestamp="{run.created_at:%Y-%m-%dT%H:%M:%S}">\n'
    ).encode()
    repeated = report.view.spec.repeat > 1
    for result in report.view.results():
        yield _test_case(result, repeated).encode()
    if unfinished:
        error = f'<error message="{_attribute(standing.gaps[0])}"/>'
        yield f'<testcase classname="promptgauge" name="The run finished">{error}</testcase>\n'.encode()
    if unheld:
        failure = f'<failure message="{_attribute(unheld)}"/>'
        yield f'<testcase classname="promptgauge" name="The gate held">{failure}</testcase>\n'.encode()
    if standing.caveats:
        yield f"<system-out>{_text(' '.join(standing.caveats))}</system-out>\n".encode()
    yield b"</testsuite>\n</testsuites>\n"


def _test_case(result: Result, repeated: bool) -> str:
    name = _attribute(result.case_name) + (f" (repeat {result.repeat + 1})" if repeated else "")
    output = f"<system-out>{_text(marked_output(result))}</system-out>" if result.output else ""
    return (
        f'<testcase classname="{_attribute(result.variant)}" name="{name}" time="{(result.latency_ms or 0) / 1000}">'
        f"{_outcome(result)}{output}</testcase>\n"
    )


def _outcome(result: Result) -> str:
    if result.status == "passed":
        return ""
    if result.status == "ungraded":
        return '<skipped message="This case has no checks."/>'
    tag = "failure" if result.status == "failed" else "error"
    unfinished = "this conversation did" if result.is_paused else "this output was judged"
    reason = f"The run ended before {unfinished}." if result.status == "pending" else reason_of(result)
    details = f"{reason}\n{traceback_of(result)}".rstrip("\n")
    return f'<{tag} message="{_attribute(reason)}">{_text(details)}</{tag}>'


def _attribute(text: str) -> str:
    return escape(one_line(text, 500))


def _text(text: str) -> str:
    return escape(_NOT_XML.sub("\ufffd", clipped(text, MAX_TEXT_CHARS))).replace("\r", "&#13;")
