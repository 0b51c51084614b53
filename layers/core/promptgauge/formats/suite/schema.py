"""The JSON Schema of a suite file, for editors."""

from typing import Any

from promptgauge.checks.catalogue import CHECK_TYPES
from promptgauge.formats.suite.syntax.layout import SECTIONS, KeyRule, Section

_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}


def suite_schema() -> dict[str, Any]:
    sections = {name: _section(section) for name, section in SECTIONS.items()}
    kinds = sorted(set(CHECK_TYPES) - {"function"})
    sections["check"]["properties"]["type"]["enum"] = [*kinds, *(f"not-{kind}" for kind in kinds)]
    sections["test"]["properties"] |= {"path": {"type": "string"}, "config": {"type": "object"}}
    # These take keys of the user's own: holders of anchors, chat messages, model settings, and pairs
    # such as `path: label`.
    for name in ("suite", "prompt", "provider", "options"):
        del sections[name]["additionalProperties"]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "promptgauge suite",
        "type": "object",
        **sections.pop("suite"),
        "definitions": sections,
    }


def _section(section: Section) -> dict[str, Any]:
    properties = {name: _key(key) for name, key in section.keys.items()}
    return {"properties": properties | {name: {} for name in (*section.ignored, "$ref")}, "additionalProperties": False}


def _key(key: KeyRule) -> dict[str, Any]:
    schema: dict[str, Any] = {"description": key.meaning, "type": [*(_TYPES[kind] for kind in key.kinds), "null"]}
    reference = {"$ref": f"#/definitions/{key.section}"}
    if key.section and list in key.kinds:
        schema["items"] = reference
    if key.section and dict in key.kinds:
        schema["allOf"] = [reference]
    return schema
