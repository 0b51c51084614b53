"""Puts a case's images and PDFs into a call, as OpenAI's content parts."""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from promptgauge.model.errors import CallFailed
from promptgauge.model.inputs.attachment import (
    MAX_BYTES,
    REFERENCE,
    UNUSABLE,
    ReadAttachment,
    is_image,
    labelled,
    media_type_of,
)
from promptgauge.model.inputs.call import Call
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Message
from promptgauge.templates.prompts import each_string, texts_in
from promptgauge.templates.render import as_json

_IN_A_FIELD = re.compile(rf"(?:data:[\w/.+-]*;base64,)?({REFERENCE.pattern})")
_MAX_BYTES_A_CALL = 3 * MAX_BYTES


def read_attached(
    references: Iterable[str], stored: ReadAttachment | None, local: LocalAccess | None
) -> dict[str, str]:
    """Each as a data URL."""
    urls, size = {}, 0
    for reference in references:
        if reference.startswith(UNUSABLE):
            raise CallFailed(reference.removeprefix(UNUSABLE))
        content = (stored and stored(reference)) or (local and local.attached(reference))
        if not content:
            raise CallFailed(f"This suite does not have the file {labelled(reference)}. Attach it again.")
        if (size := size + len(content)) > _MAX_BYTES_A_CALL:
            raise CallFailed(f"A case's files can take up to {_MAX_BYTES_A_CALL >> 20} MB together.")
        urls[reference] = f"data:{media_type_of(reference)};base64,{b64encode(content).decode()}"
    return urls


def attached(call: Call, urls: Mapping[str, str], *, own_code: bool) -> Call:
    """The user's own code also gets the files in its prompt's text, and as its variables."""
    messages = _Placing(urls).into(call.messages)
    if not own_code:
        return replace(call, messages=messages)
    variables = each_string(call.variables, lambda text: urls.get(text) or labelled(text))
    return replace(call, messages=messages, text=as_json(messages, indent=2), variables=variables)


class _Placing:
    """A file goes where it is first named. If none is named, all go at the end of the first user message."""

    def __init__(self, urls: Mapping[str, str]) -> None:
        self._urls = urls
        self._placed: set[str] = set()

    def into(self, messages: list[Message]) -> list[Message]:
        named = {found[0] for text in texts_in(messages) for found in REFERENCE.finditer(text)} & self._urls.keys()
        # Providers take files only from the user.
        filled = [self._with_parts(message) if message.get("role") == "user" else message for message in messages]
        made: list[Message] = each_string(filled, lambda text: text if text.startswith("data:") else labelled(text))
        if left := [each for each in self._urls if each not in self._placed and (each in named or not named)]:
            at = next((n for n, message in enumerate(made) if message.get("role") == "user"), len(made))
            message = made[at] if at < len(made) else {"role": "user"}
            made[at : at + 1] = [{**message, "content": [*_as_parts(message.get("content")), *map(self._part, left)]}]
        return made

    def _with_parts(self, message: Message) -> Message:
        before = len(self._placed)
        parts = [part for given in _as_parts(message.get("content")) for part in self._parts_of(given)]
        is_text = isinstance(message.get("content"), str | None)
        return message if is_text and len(self._placed) == before else {**message, "content": parts}

    def _parts_of(self, given: Any) -> list[Any]:
        if not (isinstance(given, dict) and isinstance(text := given.get("text"), str)):
            return [self._filled(given)]
        parts, at = [], 0
        for found in REFERENCE.finditer(text):
            if found[0] in self._urls and found[0] not in self._placed:
                parts += [{**given, "text": text[at : found.start()]}, self._part(found[0])]
                at = found.end()
        parts.append({**given, "text": text[at:]})
        return [part for part in parts if part.get("text", "x").strip()]

    def _filled(self, value: Any, key: str = "") -> Any:
        """A part that the prompt spells out: `url: "{{photo}}"`, or Anthropic's `data: "{{photo}}"`."""
        if isinstance(value, dict):
            return {name: self._filled(inner, name) for name, inner in value.items()}
        if isinstance(value, str) and (found := _IN_A_FIELD.fullmatch(value.strip())) and found[1] in self._urls:
            self._placed.add(found[1])
            return self._urls[found[1]].partition(",")[2] if key == "data" else self._urls[found[1]]
        return value

    def _part(self, reference: str) -> dict[str, Any]:
        self._placed.add(reference)
        if is_image(reference):
            return {"type": "image_url", "image_url": {"url": self._urls[reference]}}
        return {"type": "file", "file": {"filename": reference[-12:], "file_data": self._urls[reference]}}


def _as_parts(content: Any) -> list[Any]:
    return content if isinstance(content, list) else [{"type": "text", "text": str(content)}] if content else []
