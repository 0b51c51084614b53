"""The local server: the API's and the web app's own handlers, behind a WSGI stand-in for API Gateway."""

import base64
import logging
import re
import secrets
import socket
from collections.abc import Iterable
from functools import cached_property
from http import HTTPStatus
from itertools import chain
from typing import Any
from urllib.parse import parse_qs, urlencode
from wsgiref.types import StartResponse, WSGIEnvironment

from waitress import wasyncore
from waitress.server import create_server

from promptgauge.accounts.accounts import Accounts
from promptgauge.accounts.downloads import DOWNLOAD_PATH, Downloads, signed_file
from promptgauge.accounts.export import Exports
from promptgauge.accounts.sessions import Sessions
from promptgauge.hosting.local import pick_up
from promptgauge.http.request import Handler
from promptgauge.jobs.backend import Backend
from promptgauge.model.errors import Forbidden, PromptgaugeError, SetupError
from promptgauge.model.service.account import LOCAL_ACCOUNT_ID
from promptgauge_api import app as api

HOST = "127.0.0.1"
USUAL_PORT = 8642
# Any other name could be a stranger's, pointed at loopback so that their page can read this server.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?", re.IGNORECASE)
_MAX_UPLOAD_BYTES = 64 << 20


class Server:
    """Listens from the moment it is made. With no `port`, it takes the usual one or else any that is free."""

    def __init__(self, backend: Backend, port: int | None = None) -> None:
        self._backend, self._token = backend, secrets.token_urlsafe(32)
        self._api = api.create_handler(backend)
        listener = _listen(port)
        # An earlier link's sessions end here and not in `stop`, which a killed server never reaches.
        Sessions(backend).close_all(LOCAL_ACCOUNT_ID)
        self.url = f"http://{HOST}:{listener.getsockname()[1]}"
        logging.getLogger("waitress").setLevel(logging.ERROR)
        self._channels: dict[int, Any] = {}
        self._server: Any = create_server(
            self._answer,
            map=self._channels,
            sockets=[listener],
            threads=16,
            connection_limit=400,
            asyncore_use_poll=True,
            max_request_body_size=_MAX_UPLOAD_BYTES,
            ident="promptgauge",
        )

    def sign_in_link(self, page: str | None = None) -> str:
        return f"{self.url}/app/sign-in?" + urlencode(
            {"token": self._token} | ({"next": page} if page else {}), safe="/"
        )

    def run(self) -> None:
        """Until `stop` or Ctrl-C."""
        pick_up(self._backend)
        for account in Accounts(self._backend).all():
            Exports(self._backend, account).remove_expired()
            Downloads(self._backend, account.id).remove_expired()
        self._server.run()

    def stop(self) -> None:
        self._server.task_dispatcher.shutdown()
        trigger = self._server.trigger
        # Without the lock, a loop that is already awake could close the trigger's own pipe before the pull.
        with trigger.lock:
            trigger.thunks.append(lambda: wasyncore.close_all(self._channels))
            trigger.pull_trigger()

    @cached_property
    def _web(self) -> Handler:
        from promptgauge_web.app import create_handler  # the link is printed sooner, and API callers never wait for it

        return create_handler(self._backend, sign_in_token=self._token)

    def _answer(self, environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        try:
            if not _OWN_HOST.fullmatch(environ.get("HTTP_HOST", "")):
                raise Forbidden(f"This server answers only at {self.url}.")
            if path.startswith(DOWNLOAD_PATH):
                return self._download(path.removeprefix(DOWNLOAD_PATH), start)
        except PromptgaugeError as error:
            refusal = api.problem(error)
            return _send({"statusCode": refusal.status_code, "headers": refusal.headers, "body": refusal.body}, start)
        handler = self._api if path in ("/health", "/api") or path.startswith("/api/") else self._web
        return _send(handler(_event(environ), None), start)

    def _download(self, token: str, start: StartResponse) -> Iterable[bytes]:
        file = signed_file(self._backend, token)
        parts = self._backend.blobs.stream(file.blob)
        first = next(parts, b"")  # so that a missing file is an error, and not an empty download
        attachment = ("Content-Disposition", f'attachment; filename="{file.name}"')
        start("200 OK", [("Content-Type", file.media_type), attachment, ("Cache-Control", "no-store")])
        return chain([first], parts)


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as fault:
        if port is None:
            return _listen(0)
        raise SetupError(f"Cannot listen on port {port}: {fault.strerror}. Choose another with --port.") from None


def _event(environ: WSGIEnvironment) -> dict[str, Any]:
    """As an HTTP API would send it, in payload format 2.0."""
    headers = {
        name.removeprefix("HTTP_").replace("_", "-").lower(): value
        for name, value in environ.items()
        if name.startswith(("HTTP_", "CONTENT_"))
    }
    path, query = environ["PATH_INFO"], environ["QUERY_STRING"]
    return {
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": path,
        "rawQueryString": query,
        "queryStringParameters": {
            name: ",".join(all_) for name, all_ in parse_qs(query, keep_blank_values=True).items()
        },
        "headers": headers | {"x-forwarded-proto": "http"},
        "requestContext": {
            "stage": "$default",
            "domainName": headers["host"],
            "http": {"method": environ["REQUEST_METHOD"], "path": path, "sourceIp": environ["REMOTE_ADDR"]},
        },
        "body": base64.b64encode(environ["wsgi.input"].read()).decode(),
        "isBase64Encoded": True,
    }


def _send(reply: dict[str, Any], start: StartResponse) -> list[bytes]:
    status, text = HTTPStatus(reply["statusCode"]), reply.get("body") or ""
    cookies = [("Set-Cookie", cookie) for cookie in reply.get("cookies", ())]
    start(f"{status.value} {status.phrase}", [*reply["headers"].items(), *cookies])
    return [base64.b64decode(text) if reply.get("isBase64Encoded") else text.encode()]
