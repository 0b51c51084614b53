"""A run's reports, as files to save."""

from itertools import chain

from aws_lambda_powertools.event_handler import Response
from aws_lambda_powertools.event_handler.api_gateway import Router

from promptgauge.http import services
from promptgauge.reports.files.write import report_format
from promptgauge.reports.report import Report
from promptgauge_web.rendering.replies import HttpReply, redirect

router = Router()

# As base64, this is well under the 6 MB that a Lambda can return.
_DIRECT_BYTES = 2 << 20


@router.get("/app/evals/<suite_id>/runs/<run_id>/report/<extension>")
def download_report(suite_id: str, run_id: str, extension: str) -> HttpReply:
    view, suffix = services.runs().view(suite_id, run_id), f".{extension}"
    (media_type, render), file_name = report_format(suffix), f"promptgauge-{view.run.id}{suffix}"
    chunks, body = render(Report(view)), bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > _DIRECT_BYTES:
            return redirect(services.downloads().offer(chain([bytes(body)], chunks), file_name, media_type))
    return Response(200, media_type, bytes(body), {"Content-Disposition": f'attachment; filename="{file_name}"'})
