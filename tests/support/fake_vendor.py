"""A server on loopback that keeps each request as it was sent, and a Bedrock that checks signatures as AWS does."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials


class Request(NamedTuple):
    path: str
    headers: dict[str, str]
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)


class FakeVendor:
    """`answer` takes a Request, and returns a body, or a status, a body and headers. It is also an HTTP proxy."""

    def __init__(self, answer=None):
        self.answer, self.requests = answer, []
        vendor = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                headers = {name.lower(): value for name, value in self.headers.items()}
                request = Request(self.path, headers, self.rfile.read(int(headers["content-length"])))
                vendor.requests.append(request)
                answer = vendor.answer(request)
                status, body, headers = answer if isinstance(answer, tuple) else (200, answer, {})
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def signer_of(request, secret, region):
    """The id of the access key, if botocore makes the same signature of the request as it arrived."""
    given = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=([^/]+)/\S+, SignedHeaders=(\S+), Signature=(\w+)",
        request.headers.get("authorization", ""),
    )
    if not given:
        return None
    signed = {name: request.headers[name] for name in given[2].split(";")}
    again = AWSRequest("POST", f"http://{request.headers['host']}{request.path}", signed, request.raw)
    again.context["timestamp"] = request.headers["x-amz-date"]
    auth = SigV4Auth(Credentials(given[1], secret), "bedrock", region)
    expected = auth.signature(auth.string_to_sign(again, auth.canonical_request(again)), again)
    return given[1] if expected == given[3] else None


def bedrock_model(request):
    return unquote(request.path.split("/")[2])


def converse_reply(*content, stop="end_turn", **usage):
    return {
        "output": {"message": {"role": "assistant", "content": list(content)}},
        "stopReason": stop,
        "usage": {"inputTokens": 10, "outputTokens": 5, "totalTokens": 15, **usage},
        "metrics": {"latencyMs": 1},
    }


def bedrock_error(status, kind, message):
    return status, {"message": message}, {"x-amzn-ErrorType": kind}
