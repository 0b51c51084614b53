"""Checks that the output is, or holds, JSON or XML."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, ClassVar

from promptgauge.checks.check import Check, CheckVerdict, NoVerdict, terms, verdict
from promptgauge.checks.check_input import CheckInput
from promptgauge.checks.json_values import MAX_PASSES, NOT_JSON, find_json, parse_json
from promptgauge.model.errors import InvalidInput
from promptgauge.sandbox.schemas import schema_problem, validate_schema
from promptgauge.sandbox.yaml import BadYaml, load_yaml
from promptgauge.templates.render import as_json

_TAG = re.compile(r"""<(/?)([^\W\d][\w:.-]*+)(?:"[^"<]*+"|'[^'<]*+'|[^<>"'])*+>""")


class IsJson(Check):
    type = "is-json"
    hint = "The output is JSON, and fits the JSON Schema if you give one."
    example: ClassVar[Any] = {"required": ["total"]}
    needs_value = False
    verb = "is"
    nothing = "The output is not JSON."

    def prepare(self, value: Any) -> None:
        schema = _from_yaml(value) if isinstance(value, str) else value
        if not isinstance(schema, dict | None):
            raise InvalidInput("its value must be a JSON Schema.")
        self.schema = None if schema is None else as_json(schema)

    def validate(self) -> None:
        if self.schema:
            validate_schema(self.schema)

    def values(self, output: str) -> list[Any]:
        return [] if (value := parse_json(output)) is NOT_JSON else [value]

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        if not (values := self.values(subject.text)):
            return verdict(False, self.nothing)
        if self.schema and (problem := schema_problem(self.schema, values)):
            return verdict(False, f"The JSON does not fit the schema at {problem}")
        return verdict(True, f"The output {self.verb} JSON{' that fits the schema' if self.schema else ''}.")


class ContainsJson(IsJson):
    type = "contains-json"
    hint = "The output holds JSON, which fits the JSON Schema if you give one."
    verb = "contains"
    nothing = "The output contains no JSON object or array."

    def values(self, output: str) -> list[Any]:
        found = [value for value, _ in find_json(output)]
        return found + [entry for value in found if isinstance(value, list) for entry in value if type(entry) is dict]


class IsXml(Check):
    type = "is-xml"
    hint = "The output is XML, and has any elements that you list."
    example = "order.total"
    needs_value = False

    def prepare(self, value: Any) -> None:
        if isinstance(value, dict):
            if value.keys() != {"requiredElements"}:
                raise InvalidInput("the only key of its value is requiredElements.")
            value = value["requiredElements"]
        self.required = set(terms(value)) if value else set()

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        problem = _xml_problem(subject.text.strip(), self.required)
        return verdict(problem is None, problem or "The output is XML.")


class ContainsXml(IsXml):
    type = "contains-xml"
    hint = "The output holds XML, which has any elements that you list."

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        first_problem = None
        budget = MAX_PASSES * len(subject.text) + 1_000_000
        for start, end in sorted(_elements(subject.text)):
            if (budget := budget - (end - start)) < 0:
                raise NoVerdict("The output has too many nested tags to search for XML.")
            if (problem := _xml_problem(subject.text[start:end], self.required)) is None:
                return verdict(True, "The output contains XML.")
            first_problem = first_problem or problem
        return verdict(False, first_problem or "The output contains no XML element.")


@lru_cache(maxsize=256)
def _from_yaml(text: str) -> Any:
    if (schema := parse_json(text)) is not NOT_JSON:
        return schema
    if re.search(r"(?:^|[\s\[{,])&[\w-]", text):
        raise InvalidInput("a schema given as text cannot use YAML anchors. Use $ref.")
    try:
        return load_yaml(text)
    except BadYaml as error:
        raise InvalidInput(f"line {error.line} of its schema: {error.detail}.") from error


def _elements(text: str) -> Iterator[tuple[int, int]]:
    unclosed: defaultdict[str, list[int]] = defaultdict(list)
    for tag in _TAG.finditer(text):
        if tag[0].endswith("/>"):
            yield tag.span()
        elif not tag[1]:
            unclosed[tag[2]].append(tag.start())
        elif unclosed[tag[2]]:
            yield unclosed[tag[2]].pop(), tag.end()


def _xml_problem(text: str, required: set[str]) -> str | None:
    from xml.parsers import expat

    missing = set(required)
    deepest = max((name.count(".") + 1 for name in required), default=0)
    path: list[str] = []

    def enter(name: str, _attributes: object) -> None:
        path.append(name)
        if len(path) <= deepest:
            missing.discard(".".join(path))

    def refuse(*_declaration: object) -> None:
        raise expat.ExpatError("it declares entities, which are never expanded")

    parser = expat.ParserCreate("utf-8")
    parser.StartElementHandler = enter
    parser.EndElementHandler = lambda _name: path.pop()
    parser.EntityDeclHandler = refuse
    try:
        parser.Parse(text.encode(errors="replace"), True)
    except expat.ExpatError as error:
        return f"The XML is not valid: {error}."
    return f"The XML lacks {', '.join(sorted(missing))}." if missing else None


CHECKS = (IsJson, ContainsJson, IsXml, ContainsXml)
