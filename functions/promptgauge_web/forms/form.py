"""Reads what a browser sends, and keeps it for showing again."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from email import message_from_bytes, policy
from email.message import Message
from itertools import islice
from typing import Any
from urllib.parse import parse_qsl

from pydantic_core import from_json, to_json

from promptgauge.http.request import current_account, current_event, request_body
from promptgauge.model.errors import Conflict, InvalidInput, PromptgaugeError
from promptgauge.suites.requests import require_storable

_MAX_FIELDS = 200
_JARGON = re.compile(r"^(Input|String|List) | after validation|, unable to parse [^.]*")
# The core names a field as the API does.
_LABELS = {
    "name": "Name",
    "description": "Description",
    "prompt": "Prompt",
    "promptTemplate": "Prompt template",
    "judgeRubric": "Judge rubric",
    "prompts": "Prompts",
    "checks": "Checks",
    "input": "Input",
    "variables": "Variables",
    "metadata": "Metadata",
    "mustInclude": "Must include",
    "mustNotInclude": "Must not include",
    "minChars": "Minimum characters",
    "maxChars": "Maximum characters",
    "models": "Model IDs",
    "judgeModel": "Judge model ID",
    "model": "Model ID",
    "title": "Title",
    "label": "Label",
    "branch": "Branch",
    "criteria": "Criteria",
    "passThreshold": "Pass threshold",
    "iterations": "Iterations",
    "repeat": "Repeats",
    "maxCostUsd": "Cost cap",
}


@dataclass
class Form:
    """`name` says which of a page's forms this is."""

    name: str
    typed: dict[str, str] = field(default_factory=dict)
    error: PromptgaugeError | None = None
    # What someone else saved in a field while it was being changed here.
    clashes: dict[str, str] = field(default_factory=dict)

    def text(self, name: str) -> str:
        return self.typed.get(name, "")

    def key(self, request: object) -> str | None:
        """The same for a double click, and new for a changed form or a fresh page."""
        return f"{self.text('once')} {request}" if self.text("once") else None

    def merge(self, stored: Mapping[str, str]) -> None:
        """Fields left alone take what is stored now. `was.NAME` is the fingerprint of what a field opened with."""
        for name, now in stored.items():
            was = self.text(f"was.{name}") or fingerprint(now)
            if name not in self.typed or fingerprint(self.typed[name]) == was:
                self.typed[name] = now
            elif was != fingerprint(now) and self.typed[name] != now:
                self.clashes[name] = now
        if self.clashes:
            advice = "Both versions are shown above. Save again to replace the other one with yours."
            raise Conflict(advice, title="Not saved: this was changed elsewhere while you were editing")

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Keeps a refusal, and goes on after the block."""
        try:
            yield
        except PromptgaugeError as error:
            self.error = error

    @property
    def problems(self) -> list[str]:
        return [_labelled(line) for line in self.error.detail.splitlines()] if self.error else []


def fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def sent_form(name: str) -> Form:
    """One whose address is the same in every workspace names the `workspace` whose page it was on."""
    typed = _fields(request_body().decode(errors="replace"))
    if (workspace := typed.pop("workspace", "")) and workspace != current_account().id:
        raise Conflict("You have switched workspace since that page was opened. Switch back, or load the page again.")
    return Form(name, {key: with_plain_newlines(value) for key, value in typed.items()})


def sent_file() -> tuple[str, bytes]:
    """The name and content of the file in a multipart form."""
    for part in _parts():
        if (name := part.get_filename()) and isinstance(content := part.get_payload(decode=True), bytes):
            return name[-200:], content
    raise InvalidInput("Choose a file to upload.")


def sent_texts() -> dict[str, str]:
    """The other fields of a multipart form."""
    parts = (part for part in islice(_parts(), _MAX_FIELDS) if part.get_filename() is None)
    named = ((part.get_param("name", "", "content-disposition"), part.get_payload(decode=True)) for part in parts)
    return {str(name): text.decode(errors="replace") for name, text in named if isinstance(text, bytes)}


def _parts() -> Iterator[Message]:
    heading = f"Content-Type: {current_event().headers.get('content-type', '')}\r\n\r\n"
    return message_from_bytes(heading.encode() + request_body(), policy=policy.HTTP).iter_parts()


def queries() -> Mapping[str, str]:
    return _fields(current_event().raw_query_string)


def query(name: str) -> str:
    return queries().get(name, "")


def rows_text(rows: list[dict[str, Any]]) -> str:
    return to_json(rows).decode() if rows else ""


def rows_of(name: str, text: str) -> list[Any]:
    """A field that holds a list as JSON. Rows that were added and left empty are dropped."""
    try:
        rows = from_json(text.strip() or "[]", allow_inf_nan=False)
    except ValueError as fault:
        raise InvalidInput(f"{name}: this is not valid JSON ({fault}).") from None
    if not (isinstance(rows, list) and all(isinstance(row, dict) for row in rows)):
        raise InvalidInput(f"{name}: write a JSON list of objects.")
    require_storable(rows)
    return list(filter(None, rows))


def whole_number(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) <= 10 else None


def with_plain_newlines(text: str) -> str:
    """Browsers send every line break as CR LF."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _fields(encoded: str) -> dict[str, str]:
    return dict(parse_qsl("&".join(encoded.split("&", _MAX_FIELDS)[:_MAX_FIELDS]), keep_blank_values=True))


def _labelled(line: str) -> str:
    place, colon, cause = line.partition(": ")
    cause = _JARGON.sub("", cause).replace("valid integer", "whole number").replace("maxChars", "the maximum")
    name, *within = place.split(".")
    if name in ("checks", "prompts"):  # rows, which people count from 1
        colon = "".join(f", number {int(part) + 1}" if part.isdecimal() else f", {part}" for part in within) + colon
    return f"{label}{colon}{cause}" if (label := _LABELS.get(name)) else line
