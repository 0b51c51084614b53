"""Static files, at addresses that change with their content."""

import hashlib
from functools import cache
from pathlib import Path

from aws_lambda_powertools.event_handler import Response
from aws_lambda_powertools.event_handler.api_gateway import Router

from promptgauge.http.request import public
from promptgauge.model.errors import NotFound
from promptgauge.reports.html.markup import stylesheet

router = Router()

_FOLDER = Path(__file__).parents[1] / "static"
_TYPES = {".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"}
_NAMES = ("app.css", "app.js", "forms.js", "rows.js", "review.js", "icon.svg")


@cache
def _content(name: str) -> bytes:
    if name == "app.css":  # one request for all the styles
        return b"\n".join([stylesheet(), *(path.read_bytes() for path in sorted(_FOLDER.glob("*.css")))])
    return (_FOLDER / name).read_bytes()


@cache
def asset_url(name: str) -> str:
    return f"/app/static/{hashlib.sha256(_content(name)).hexdigest()[:12]}/{name}"


@router.get("/app/static/<digest>/<name>")
@public
def asset(digest: str, name: str) -> Response[bytes]:
    if name not in _NAMES:
        raise NotFound("There is no such file.")
    # During a deployment, a page may ask for another version than this.
    current = asset_url(name) == f"/app/static/{digest}/{name}"
    caching = "public, max-age=31536000, immutable" if current else "no-store"
    return Response(200, _TYPES[Path(name).suffix], _content(name), {"Cache-Control": caching})
