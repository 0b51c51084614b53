"""Requests to a deployment's API. Each is safe to repeat, and is repeated through passing faults."""

import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json

from promptgauge.model import errors
from promptgauge.model.errors import InvalidInput, PromptgaugeError, SetupError
from promptgauge.providers.transport.certificates import trusted_certificates

S = TypeVar("S", bound=BaseModel)

_BACKOFF_S = (0.25, 0.5, 1, 2, 4, 8)
_ERRORS: dict[int, type[PromptgaugeError]] = {
    400: InvalidInput,
    401: errors.Unauthorized,
    403: errors.Forbidden,
    404: errors.NotFound,
    409: errors.Conflict,
    424: SetupError,
    502: errors.CallFailed,
    503: errors.StorageError,
}


class Connection:
    def __init__(
        self,
        url: str,
        api_key: str,
        transport: httpx.BaseTransport | None,
        sleep: Callable[[float], object] = time.sleep,
    ) -> None:
        api_key = api_key.strip()
        if not (api_key and api_key.isascii() and api_key.isprintable()):
            raise SetupError("A deployment needs an API key. Set PROMPTGAUGE_API_KEY to one of your account's.")
        self.url, self.sleep = _checked(url), sleep
        self._authorization = f"Bearer {api_key}"
        verify = trusted_certificates(os.environ)
        self._http = httpx.Client(transport=transport, verify=verify, timeout=httpx.Timeout(60, connect=10))

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, **query: str | None) -> Any:
        return self.send("GET", path, query={name: value for name, value in query.items() if value is not None})

    def pages(self, path: str) -> Iterator[Any]:
        page = self.get(path)
        yield page
        while page["nextCursor"]:
            page = self.get(path, cursor=page["nextCursor"])
            yield page

    def send(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: dict[str, str] | None = None,
        repeatable: bool = True,
    ) -> Any:
        """A request that is not `repeatable` is sent again only if it never reached the API."""
        content = body if body is None or isinstance(body, bytes) else to_json(body)
        headers = {
            "Authorization": self._authorization,
            "Content-Type": "application/json",
            "Idempotency-Key": secrets.token_hex(16),
        }
        waits = iter(_BACKOFF_S)
        while True:
            try:
                reply = self._http.request(method, self.url + path, content=content, params=query, headers=headers)
            except httpx.RequestError as fault:
                error: PromptgaugeError = SetupError(f"Cannot reach {self.url}: {fault or type(fault).__name__}")
                passing = repeatable or isinstance(fault, httpx.ConnectError)
            else:
                if reply.is_success:
                    return self._document(reply)
                error = self._error(reply)
                throttled = reply.status_code == 429 and not isinstance(error, errors.TooManyRequests)
                failed = reply.is_server_error and not isinstance(error, errors.CallFailed)
                passing = throttled or (failed and repeatable)
            if not passing or (wait_s := next(waits, None)) is None:
                raise error
            self.sleep(wait_s)

    def download(self, link: str) -> Iterator[bytes]:
        """The link is signed, and may lead to another host, so the API key stays behind."""
        try:
            with self._http.stream("GET", link) as reply:
                if not reply.is_success:
                    raise errors.StorageError(f"The download was refused, with status {reply.status_code}.")
                yield from reply.iter_bytes()
        except httpx.RequestError as fault:
            raise errors.StorageError(f"The download broke off: {type(fault).__name__}.") from None

    def _document(self, reply: httpx.Response) -> Any:
        try:
            return from_json(reply.content or b"null")
        except ValueError:
            raise SetupError(
                f"{self.url} did not answer as a promptgauge deployment does. Check the address."
            ) from None

    def _error(self, reply: httpx.Response) -> PromptgaugeError:
        with suppress(ValueError, KeyError, TypeError):
            problem = from_json(reply.content)
            title, detail = str(problem["title"]), str(problem["detail"])
            if reply.status_code == 429:
                return errors.TooManyRequests(detail, retry_after_s=int(reply.headers["retry-after"]))
            return _ERRORS.get(reply.status_code, PromptgaugeError)(detail, title=title)
        # The gateway's own replies, when it throttles or a function times out, come from the right address.
        advice = "Try again shortly." if reply.is_server_error or reply.status_code == 429 else "Check the address."
        return SetupError(f"{self.url} answered {reply.status_code} {reply.reason_phrase}. {advice}")


def received(shape: type[S], document: Any) -> S:
    """A deployment may be newer than this client, so fields that are unknown here are left out, at any depth."""
    validate = shape.model_validate_json if isinstance(document, bytes) else shape.model_validate
    try:
        return validate(document, extra="ignore")
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, [shape.__name__, *first["loc"]]))
        raise SetupError(
            f"Cannot read the deployment's reply ({place}: {first['msg']}). Upgrade promptgauge."
        ) from None


def _checked(url: str) -> str:
    try:
        address = httpx.URL(url.strip())
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise InvalidInput("A deployment's address starts with https://, as in https://evals.example.com.")
    if address.scheme == "http" and address.host not in ("127.0.0.1", "localhost", "::1"):
        raise InvalidInput(f"Use https://{address.host}: over http, your API key would travel unencrypted.")
    # People paste the address of the page that they are on.
    return f"{address.scheme}://{address.netloc.decode()}"
