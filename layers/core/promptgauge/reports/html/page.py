"""A run as one page that needs no server, script or other file."""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice
from operator import itemgetter

from minijinja import safe

from promptgauge.model.inputs.case import Case
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import RunView
from promptgauge.model.results.score import by_case, score_of
from promptgauge.reports.html.attachments import inline_thumbnails
from promptgauge.reports.html.board import filters_of, kinds_of, row_of
from promptgauge.reports.html.exact_prompt import exact_prompt
from promptgauge.reports.html.markup import environment, stylesheet
from promptgauge.reports.html.overview import overview_of
from promptgauge.reports.repeats import with_cases
from promptgauge.reports.report import Report

_ROWS_A_CHUNK = 200
_ROWS_GO_HERE = "<!-- rows -->"


def html_page(report: Report) -> Iterator[bytes]:
    view, styles = report.view, stylesheet()
    prompts = {variant.name: variant.prompt for variant in view.spec.variants}
    names = list(prompts)
    templates = environment(
        thumbnail_url=inline_thumbnails(view),
        prompt_of=lambda case, result: exact_prompt(prompts[result.variant], case, result, pushed=view.run.pushed),
    )
    counts = Counter(kind for _, repeats in by_case(view.scores()) for kind in kinds_of(repeats))
    opening, _, closing = templates.render_template(
        "report.html",
        run=view.run,
        overview=overview_of(report),
        variants=names,
        filters=filters_of(counts, len(names), view.spec.repeat),
        styles=safe(styles.decode()),
        styles_digest=safe(base64.b64encode(hashlib.sha256(styles).digest()).decode()),
    ).partition(_ROWS_GO_HERE)
    yield opening.encode()
    rows = (
        (row_of(case, results, next(by_case(score_of(one, case) for one in results))[1], names), results)
        for case, results in _by_case(view)
    )
    while chunk := list(islice(rows, _ROWS_A_CHUNK)):
        yield templates.render_template("report_rows.html", rows=chunk, variants=names).encode()
    yield closing.encode()


def _by_case(view: RunView) -> Iterator[tuple[Case, list[Result]]]:
    for case, pairs in groupby(with_cases(view), itemgetter(0)):
        yield case, [result for _, result in pairs]
