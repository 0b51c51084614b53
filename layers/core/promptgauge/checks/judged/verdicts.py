"""Reads a judge's reply. Whatever is missing, ambiguous or off the scale is an error, never a guess."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from promptgauge.checks.check import CheckVerdict, NoVerdict
from promptgauge.checks.json_values import COMMENT, NOT_JSON, SINGLY_QUOTED, STRING, find_json
from promptgauge.checks.judge import INVALID_PAYLOAD, InvalidVerdict

MAX_CANDIDATES = 20
MAX_FIELDS = 500
MAX_KEPT_CHARS = 4000
_ANSWERS = {"true": True, "yes": True, "pass": True, "false": False, "no": False, "fail": False}
_ANSWERS |= {"1": True, "passed": True, "0": False, "failed": False}
_COMMENTS = re.compile(rf"({STRING}|{SINGLY_QUOTED})|{COMMENT}", re.DOTALL)
_LOOSE = re.compile(rf"({STRING}|{SINGLY_QUOTED})|,(?=\s*+[}}\]])|\b([A-Za-z_]\w*+)(\s*+:)?", re.DOTALL)
_IN_A_STRING = re.compile(r"""\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})|(\\'|\\|")""")
_MENDED = {"\\'": "'", "\\": "\\\\", '"': '\\"', "True": "true", "False": "false", "None": "null"}
_BRACES = re.compile(r"""\{\s*+["']?\w++["']?\s*+:|\}""")
_OPEN_VALUE = re.compile(r"""(?:["']\s*:|[\[,])\s*$""")
_WRAPPERS = {"evaluation", "result", "verdict", "grade", "assessment"}
_ESCAPES = re.compile(r"\\++(?:u([0-9a-fA-F]{4})|[nrt])?")
_NOISE = re.compile(r"[^\w.]+|_")
_NUMBER = re.compile(r"[0-9]++(?:\.[0-9]++)?(?:e[0-9]{1,3})?")
_REASONING = re.compile(r"\s*(<(?:think|thinking|thought|reasoning)>|\[THINK\])")
# Where the server's chat template opened the reasoning, only its end is in the reply.
_REASONING_ENDS = ("\n</think>", "<|channel|>final<|message|>")


def verdict_parser(
    keys: tuple[str, ...], read: Callable[[dict[str, Any]], CheckVerdict], untrusted: Iterable[str]
) -> Callable[[str], CheckVerdict]:
    """Finds the JSON object that has any of `keys`, and hands it to `read`, which raises `ValueError` on a bad one."""
    texts = list(untrusted)
    sources = [text for text in texts if "{" in text]

    def parse(reply: str) -> CheckVerdict:
        try:
            return read(_own_verdict(_after_reasoning(_message_of(reply), texts), keys, sources))
        except (ValueError, NoVerdict, RecursionError) as error:
            raise InvalidVerdict(f"{INVALID_PAYLOAD} {error} Its reply: {reply[:MAX_KEPT_CHARS]}") from error

    return parse


def on_scale(score: Any, low: float, high: float) -> float:
    """The score as a share of its scale."""
    if not isinstance(score, bool):
        with suppress(TypeError, ValueError, OverflowError):
            if low <= float(score) <= high:
                return (float(score) - low) / (high - low)
    raise ValueError(f"The score is not a number from {low:g} to {high:g}.")


def yes_or_no(found: dict[str, Any], key: str) -> bool:
    if (answer := _ANSWERS.get(str(found.get(key)).strip().lower())) is None:
        raise ValueError(f"Its `{key}` is neither true nor false.")
    return answer


def remark(found: dict[str, Any], key: str = "reason") -> str:
    said = found.get(key) or found.get("reasoning") or found.get("explanation") or ""
    text = said if isinstance(said, str) else json.dumps(said, ensure_ascii=False)
    return text[:MAX_KEPT_CHARS].encode(errors="replace").decode()


def _message_of(reply: str) -> str:
    """A service that is the judge may pass on the whole of a chat completion."""
    if '"choices"' in reply:
        with suppress(ValueError):
            match json.loads(reply):
                case {"choices": [{"message": {"content": str(content)}}]}:
                    return content
    return reply


def _after_reasoning(reply: str, untrusted: list[str]) -> str:
    if opening := _REASONING.match(reply):
        return reply.partition(f"{opening[1][0]}/{opening[1][1:]}")[2]
    for end in _REASONING_ENDS:
        if end in reply and not any(end.strip() in text for text in untrusted):
            return reply.partition(end)[2]
    return reply


def _own_verdict(reply: str, keys: tuple[str, ...], sources: list[str]) -> dict[str, Any]:
    candidates = {source: found for found, source in _objects(reply, keys) if any(key in found for key in keys)}
    if len(candidates) > MAX_CANDIDATES:
        raise ValueError("It gave several verdicts.")
    planted = "|".join(_squashed(form) for text in sources for form in (text, re.sub(r"/\*[^*]*+\*/|//.*", "", text)))
    bare = reply.strip().strip("`").removeprefix("json").strip()
    own = []
    for source, found in candidates.items():
        decision = {key: found[key] for key in keys if key in found}
        # Amid prose, a quotation may be shortened or reworded, so a match of the decision alone rules it out.
        if not (planted and _is_quoted(found if source == bare else decision, source, planted)):
            own.append((decision, found))
    if not own:
        raise ValueError(
            "Its only verdict is also in the text that it graded." if candidates else "It gave no verdict."
        )
    if any(decision != own[0][0] for decision, _ in own):
        raise ValueError("It gave several verdicts.")
    return own[-1][1]


def _objects(reply: str, keys: tuple[str, ...]) -> Iterator[tuple[dict[str, Any], str]]:
    """Leaves out the parts of an object that is broken or cut off: its marks for single points are not its verdict."""
    at = unclosed = 0
    for value, source in find_json(reply, _parse_loosely):
        start = reply.index(source, at)
        for brace in _BRACES.findall(reply, at, start):
            unclosed = max(unclosed + (-1 if brace == "}" else 1), 0)
        at = start + len(source)
        # Prose may quote broken JSON, and then give its verdict on a line of its own.
        if unclosed and (reply[start - 1] != "\n" or _OPEN_VALUE.search(reply[max(start - 40, 0) : start])):
            continue
        entry = value[0] if isinstance(value, list) and len(value) == 1 else value
        if isinstance(entry, dict) and len(entry) == 1 and entry.keys() <= _WRAPPERS - {*keys}:
            (entry,) = entry.values()
            source = json.dumps(entry)
        if isinstance(entry, dict):
            yield entry, source


def _as_json(token: re.Match[str]) -> str:
    text, word, colon = token.groups()
    if text:
        return '"' + _IN_A_STRING.sub(lambda m: _MENDED[m[1]] if m[1] else m[0], text[1:-1]) + '"'
    return f'"{word}":' if colon else _MENDED.get(word, word or "")


def _parse_loosely(source: str) -> Any:
    """Takes an object as JavaScript or Python would write it too, and raw line breaks and stray backslashes."""
    tidy = _LOOSE.sub(_as_json, _COMMENTS.sub(lambda m: m[1] or " ", source))
    try:
        return json.loads(tidy, strict=False, object_pairs_hook=_without_conflicts)
    except (json.JSONDecodeError, RecursionError):
        return NOT_JSON


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(key.lower(), value) is not value and found[key.lower()] != value:
            raise ValueError(f"It gave {key[:40]} twice.")
    return found


def _is_quoted(found: dict[str, Any], source: str, planted: str) -> bool:
    fields = set(_fields("", found))
    return len(fields) > MAX_FIELDS or _squashed(source) in planted or all(field in planted for field in fields)


def _fields(key: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for name, entry in value.items():
            yield from _fields(name, entry)
    elif isinstance(value, list):
        for entry in value:
            yield from _fields("", entry)
    else:
        yield _squashed(key + json.dumps(value, ensure_ascii=False))


def _squashed(text: str) -> str:
    """What is left of text however it is spaced, quoted, escaped or capitalised, with each number written one way."""
    plain = _ESCAPES.sub(lambda m: chr(int(m[1], 16)) if m[1] else "", text).casefold()
    return _NUMBER.sub(lambda m: f"<{float(m[0]):g}>", _NOISE.sub("", plain)).replace(".", "")
