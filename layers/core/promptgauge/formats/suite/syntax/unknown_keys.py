"""Tells a key that promptfoo ignores harmlessly from one that could hide a check or change what is sent."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from promptgauge.checks.catalogue import CHECK_TYPES
from promptgauge.model.wording import closest
from promptgauge.templates.render import as_json

_CHECK_TYPE = re.compile(r'"type":"(?:not-)?([\w:-]+)"')
_EXPECTATION = r"expect|ideal|answer|golden|reference|rubric|criteri|must|should|check|assert|grader|eval|match|contain"
# By section, words that can only be meant to change the call or the verdict.
_MEANT_TO_ACT = {
    "a check": r"case|flag|^not$|negat|invert|^min|^max|schema|pattern|rubric|criteri|expect|model|prompt|toleran",
    "a provider": r"model|url|host|header|body|system|key|method",
    "a prompt": r"system|content|text|template|prompt|message|path|model",
    "a test": r"^(skip|only|disabled|enabled|system|model|messages)",
    "a test's options": r"system|model|assert",
    "evaluateOptions": r"^(filter|vars?$|prompt|provider|tests$|assert|model|config|system)",
}


def could_matter(key: str, node: Mapping[str, Any], section: str, known: Collection[str]) -> bool:
    """`known` are the section's keys."""
    word = re.sub("[-_]", "", key.lower())
    near = closest(key, known, 0.75)
    if (near and near != "expected") or holds_tests(node[key]) or is_model_setting(key):
        return True
    if re.search(_MEANT_TO_ACT.get(section, "^"), word):
        return True
    if section == "a test":  # it may be a variable, or all that the test expects
        return not node.get("vars") or bool(not node.get("assert") and (near or re.search(_EXPECTATION, word)))
    return section == "a check" and node.get("value") is None


def holds_tests(value: object) -> bool:
    held = as_json(value)
    return '"assert":' in held or '"vars":' in held or not {*_CHECK_TYPE.findall(held)}.isdisjoint(CHECK_TYPES)


def is_model_setting(key: str) -> bool:
    from promptgauge.providers.settings import sent_part, standardise

    return key not in ("metadata", "user", "text", "include") and bool(sent_part(standardise({key: {"any": 1}})))
