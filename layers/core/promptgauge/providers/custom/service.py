"""A model that is any HTTP service: promptfoo's `http` provider."""

import codecs
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.call import Call, Reply
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.reply_keys import PROMPTFOO_KEYS, is_reply
from promptgauge.model.inputs.variant import Model
from promptgauge.model.secrets import secrets_in
from promptgauge.providers.encoding import decode, encode, well_formed
from promptgauge.providers.failures import Failure, failure_of
from promptgauge.providers.provider import Provider
from promptgauge.providers.reply_fields import reply_of
from promptgauge.providers.settings import check_types, refuse_unknown, settings_of
from promptgauge.providers.transport.addresses import checked_headers, split_address
from promptgauge.sandbox.javascript import call_javascript, validate_javascript
from promptgauge.sandbox.python import call_python, validate_python
from promptgauge.sandbox.references import FILE, is_python_file
from promptgauge.templates.prompts import texts_in
from promptgauge.templates.render import as_text, needed_variables, render

_SETTINGS = {"url", "method", "headers", "body", "queryParams", "transformResponse", "responseParser", "maxRetries"}
_FORM = "application/x-www-form-urlencoded"
_PLACEHOLDER = re.compile(r"\{\{-?((?:(?!\}\}).)+?)-?\}\}", re.DOTALL)
_TRANSFORM = """({{json, text}}, context) => {{ const result = ({expression}
); return typeof result === "function" ? result(json, text, context) : result }}"""


class Service:
    def __init__(self, model: Model, local: LocalAccess) -> None:
        settings = settings_of(model, local)
        self._name, self._local = model.name, local
        refuse_unknown(model.name, settings, _SETTINGS, "Use a Python provider for what `http` does not cover.")
        check_types(model.name, settings)
        self._url = str(settings.get("url") or model.id).strip()
        self._body = settings.get("body")
        self._method = str(settings.get("method") or ("GET" if self._body is None else "POST")).upper()
        self._headers = {str(name).lower(): value for name, value in settings.get("headers", {}).items()}
        self._query = settings.get("queryParams", {})
        if self._body is not None:
            usual = "text/plain; charset=utf-8" if isinstance(self._body, str) else "application/json"
            self._headers.setdefault("content-type", usual)
        for template in texts_in([self._url, self._body, self._headers, self._query]):
            needed_variables(template)
        transform = str(settings.get("transformResponse") or settings.get("responseParser") or "").strip()
        if transform.startswith(FILE):
            self._transform = f"{FILE}{local.folder / transform.removeprefix(FILE)}"
        else:
            self._transform = transform and _TRANSFORM.format(expression=transform.rstrip(";"))

    def check_present(self) -> None:
        if "{{" not in self._url:
            split_address(self._url, f"{self._name}: its url setting")
        if is_python_file(self._transform):
            validate_python(self._transform, "transform_response")
        elif self._transform:
            try:
                validate_javascript(self._transform)
            except InvalidInput as problem:
                raise InvalidInput(f"{self._name}: transformResponse: {problem.detail}") from None

    async def answer(self, call: Call, provider: Provider) -> Reply:
        values = {**call.variables, "prompt": well_formed(call.text), "env": self._local.env}
        headers = checked_headers(self._name, _filled(self._headers, values))
        address = split_address(render(_url_encoded(self._url), values), f"{self._name}: its url setting")
        extra = _form(_filled(self._query, values))
        address = address._replace(query="&".join(filter(None, (address.query, extra))))
        provider.redactor.add(*secrets_in(headers))
        if call.traceparent:
            headers["traceparent"] = call.traceparent
        route = provider.transport.route(self._method, address.geturl(), headers)
        body = self._content(call, values, headers.get("content-type", ""))
        response, content = await provider.transport.send(route, body)
        if not 200 <= response.status < 300:
            raise failure_of(response.status, response.headers, content, provider.rules.clock.now())
        text = _text(content, response.charset)
        context = {"response": {"status": response.status, "headers": _headers(response.raw_headers)}}
        value: Any = await self._transformed(content, text, context) if self._transform else text
        reply = reply_of(value if _is_reply(value) else {"output": value}, provider, call.messages)
        if not (text.strip() or reply.text.strip()):
            raise Failure("final", f"The service answered {response.status} with an empty body.")
        return reply

    async def _transformed(self, content: bytes, text: str, context: dict[str, Any]) -> Any:
        data = None
        with suppress(ValueError):
            data = decode(content)
        arguments = (
            [data, text, context] if self._transform.startswith(FILE) else [{"json": data, "text": text}, context]
        )
        if is_python_file(self._transform):
            return await call_python(self._transform, "transform_response", arguments, self._local)
        return await call_javascript(self._transform, "default", arguments, self._local)

    def _content(self, call: Call, values: dict[str, Any], content_type: str) -> bytes:
        if self._body is None:
            return b""
        if isinstance(self._body, str):
            template = _escaped(self._body) if _FORM in content_type else self._body
            return well_formed(render(template, values, in_json="json" in content_type)).encode()
        if _FORM in content_type and isinstance(self._body, dict):
            return _form(_filled(self._body, values)).encode()
        is_chat = call.messages and call.messages != [{"role": "user", "content": call.text}]
        return encode(_filled(self._body, values, {**values, "prompt": call.messages} if is_chat else values))


def _is_reply(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return bool(value.get("error")) or is_reply({key: value[key] for key in value.keys() - PROMPTFOO_KEYS})


def _filled(template: Any, values: dict[str, Any], whole: dict[str, Any] | None = None) -> Any:
    """With `whole`, a field that is one placeholder for a list, a mapping or a `dump` stays structured."""
    if isinstance(template, dict):
        return {name: _filled(inner, values, whole) for name, inner in template.items()}
    if isinstance(template, list):
        return [_filled(inner, values, whole) for inner in template]
    if not isinstance(template, str):
        return template
    if whole and (only := _PLACEHOLDER.fullmatch(template.strip())):
        if isinstance(value := whole.get(only[1].strip()), list | dict):
            return value
        if re.search(r"\|\s*dump\b", only[1]):
            with suppress(ValueError):
                return decode(render(template, whole).encode())
    return render(template, values)


def _url_encoded(url: str) -> str:
    """Values in the path and query stay text; one that gives the host is left alone."""
    parts = re.fullmatch(r"((?:\w+://)?[^/?]*)(.*)", url, re.DOTALL)
    assert parts
    return parts[1] + _escaped(parts[2])


def _escaped(template: str) -> str:
    def escape(found: re.Match[str]) -> str:
        return found[0] if re.search(r"\|\s*(?:urlencode|safe)\b", found[1]) else f"{{{{ ({found[1]}) | urlencode }}}}"

    return _PLACEHOLDER.sub(escape, template)


def _form(fields: dict[str, Any]) -> str:
    return urlencode({name: as_text(value) for name, value in fields.items()}, errors="replace")


def _text(content: bytes, charset: str | None) -> str:
    codec = "utf-8"
    with suppress(LookupError, ValueError):
        codec = codecs.lookup(charset or codec).name
    try:
        return content.decode(codec, "replace")
    except (LookupError, ValueError):
        raise Failure("final", f"The reply's charset is not one for text: {charset}.") from None


def _headers(raw: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    """Names are in lower case, and the values of one that repeats are joined."""
    found: dict[str, list[str]] = {}
    for name, value in raw:
        try:
            text = value.decode()
        except UnicodeDecodeError:
            text = value.decode("latin-1")
        found.setdefault(name.decode("latin-1").lower(), []).append(text)
    return {name: ", ".join(values) for name, values in found.items()}
