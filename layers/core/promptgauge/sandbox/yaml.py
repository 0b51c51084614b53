"""YAML by the 1.2 core schema, with the line of every key and entry.

Values are built here from libyaml's events. A loader that builds them itself expands aliases and recurses before any
limit can be applied, lets a repeated key replace the first in silence, and forgets lines.
"""

import math
import re
from dataclasses import dataclass
from typing import Any

from promptgauge.model.errors import InvalidInput

MAX_DEPTH = 64
# What aliases or `$ref`s may add to a document, in characters. Each value counts for `VALUE_SIZE` more than its text.
MAX_EXPANSION = 64 * 2**20
VALUE_SIZE = 32
NOT_YAML = "not valid YAML"
TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep"

_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<whole>[-+]?[0-9]{1,300})|(?P<based>0o[0-7]{1,300}|0x[0-9a-fA-F]{1,200})"
    r"|[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?"
)
_CORE_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null", "map", "seq")}


class BadYaml(InvalidInput):
    def __init__(self, cause: str, line: int) -> None:
        super().__init__(cause)
        self.line = line


class PlacedDict(dict[str, Any]):
    __slots__ = ("file", "holders", "line", "lines", "written")
    # Of a document's own mapping only: the keys under which an anchor is set.
    holders: set[str]
    file: str
    line: int
    lines: dict[Any, int]
    # The text of each number, true and false.
    written: dict[Any, str]


class PlacedList(list[Any]):
    __slots__ = ("file", "line", "lines", "written")
    file: str
    line: int
    lines: dict[Any, int]
    # The text of each number, true and false.
    written: dict[Any, str]


def load_yaml(text: str, name: str = "", first_line: int = 1) -> Any:
    """Keys are always text. Raises `BadYaml`, counting lines from `first_line`."""
    from yaml import CBaseLoader, MarkedYAMLError
    from yaml.reader import ReaderError

    try:
        return _Builder(name, first_line).document(CBaseLoader(text))
    except MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        cause = str(error.problem)
        if error.context and error.context_mark:
            cause += f" ({error.context} that starts on line {error.context_mark.line + first_line})"
        if "\t" in "".join(text.split("\n")[line : line + 1]):
            cause += "; indent with spaces, not tabs"
        elif "mapping values" in cause:
            cause += "; check the indentation, and put text that holds ': ' in quotes"
    except ReaderError as error:
        line, cause = text.encode()[: error.position].count(b"\n"), error.reason
    raise BadYaml(f"{NOT_YAML}: {cause}", line + first_line)


@dataclass(slots=True)
class _Anchor:
    value: Any
    size: int
    depth: int


class _Builder:
    def __init__(self, name: str, first_line: int) -> None:
        from yaml import events

        self._events: Any = events
        self._name = name
        self._first_line = first_line
        self._anchors: dict[str, _Anchor] = {}
        self._size = self._expansion = self._deepest = 0

    def document(self, parser: Any) -> Any:
        self._next = parser.get_event
        self._next()
        document = None
        while type(start := self._next()) is not self._events.StreamEndEvent:
            value = self._value(self._next(), 0)
            self._next()
            if value is not None and document is not None:
                raise self._fault("a second document starts here; remove the '---'", start)
            document = document if value is None else value
        return document

    def _value(self, event: Any, depth: int) -> Any:
        if event.anchor is None:
            return self._scalar(event) if type(event) is self._events.ScalarEvent else self._nested(event, depth + 1)
        if type(event) is self._events.AliasEvent:
            return self._alias(event, depth)
        name, event.anchor = event.anchor, None
        size, deepest, self._deepest = self._size, self._deepest, depth
        value = self._value(event, depth)
        self._anchors[name] = _Anchor(value, self._size - size, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        anchor = self._anchors.get(event.anchor)
        if anchor is None:
            raise self._fault(f"no anchor &{event.anchor} ends above here; quote text that starts with *", event)
        self._size += anchor.size
        self._expansion += anchor.size
        self._deepest = max(self._deepest, depth + anchor.depth)
        if self._expansion > MAX_EXPANSION:
            raise self._fault(f"aliases expand to more than {MAX_EXPANSION >> 20} MB", event)
        if self._deepest > MAX_DEPTH:
            raise self._fault(TOO_DEEP, event)
        return anchor.value

    def _scalar(self, event: Any) -> Any:
        text = event.value
        self._size += len(text) + VALUE_SIZE
        if event.tag is None:
            if event.style:
                return text
        elif event.tag == "tag:yaml.org,2002:str":
            return text
        elif event.tag not in _CORE_TAGS:
            raise self._fault(f"unknown tag {event.tag}; quote text that starts with !", event)
        if text in _WORDS:
            return _WORDS[text]
        return _number(text) if text[0] in "0123456789+-." else text

    def _nested(self, event: Any, depth: int) -> PlacedDict | PlacedList:
        self._size += VALUE_SIZE
        if depth > self._deepest:
            self._deepest = depth
            if depth > MAX_DEPTH:
                raise self._fault(TOO_DEEP, event)
        node = self._mapping(depth) if type(event) is self._events.MappingStartEvent else self._list(depth)
        node.file, node.line = self._name, event.start_mark.line + self._first_line
        return node

    def _list(self, depth: int) -> PlacedList:
        node = PlacedList()
        node.lines, node.written = {}, {}
        while type(event := self._next()) is not self._events.SequenceEndEvent:
            node.lines[len(node)] = event.start_mark.line + self._first_line
            value = self._value(event, depth)
            if isinstance(value, int | float) and type(event) is self._events.ScalarEvent:
                node.written[len(node)] = event.value
            node.append(value)
        return node

    def _mapping(self, depth: int) -> PlacedDict:
        node = PlacedDict()
        lines: dict[str, int] = {}
        node.lines, node.written = lines, {}
        merges = []
        if depth == 1:
            node.holders = set()
        while type(event := self._next()) is self._events.ScalarEvent:
            key = event.value
            self._size += len(key)
            if key in lines:
                raise self._fault(f"the key {key!r} is already on line {lines[key]}", event)
            anchors = len(self._anchors)
            value = self._value(entry := self._next(), depth)
            if isinstance(value, int | float) and type(entry) is self._events.ScalarEvent:
                node.written[key] = entry.value
            if depth == 1 and len(self._anchors) > anchors:
                node.holders.add(key)
            if key == "<<" and not event.style:
                merges += [(event, source) for source in (value if isinstance(value, list) else [value])]
            else:
                node[key], lines[key] = value, event.start_mark.line + self._first_line
        if type(event) is not self._events.MappingEndEvent:
            raise self._fault("a key must be text; put a value that starts with {{ in quotes", event)
        for merge, source in merges:
            self._merge(node, source, merge)
        return node

    def _merge(self, node: PlacedDict, source: Any, event: Any) -> None:
        if not isinstance(source, PlacedDict):
            raise self._fault("'<<' takes a mapping or a list of mappings", event)
        for key in source:
            if key not in node:
                node[key], node.lines[key] = source[key], source.lines[key]
                if key in source.written:
                    node.written[key] = source.written[key]

    def _fault(self, cause: str, event: Any) -> BadYaml:
        return BadYaml(cause, event.start_mark.line + self._first_line)


def _number(text: str) -> str | float:
    match = _NUMBER.fullmatch(text)
    if match is None:
        return text
    if match.lastgroup:
        return int(text, 10 if match.lastgroup == "whole" else 0)
    # JSON, in which cases are stored, has no infinity.
    return float(text) if math.isfinite(float(text)) else text
