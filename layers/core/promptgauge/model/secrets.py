"""What counts as a secret, and how to keep one out of whatever is stored or shown."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus, unquote

MASK = "[redacted]"
ENV_TAG = re.compile(r"\{\{(?:(?!\}\}).){0,200}?\benv\s*[.\[].{0,500}?\}\}")
# A shorter value would be found in ordinary words and numbers.
_MIN_SECRET_CHARS = 6
_SECRET_NAME = re.compile(
    r"(?:(?:^|_)(?:keys?|pass|pw|pwd|pat|sig|jwt|auth|bearer|creds|dsn)|token|authorization|cookies?|signature"
    r"|(?:account|auth|app)key|connection_?string)(?:_(?:id|value|header|b64|base64))?_?\d*$"
    r"|(?:api|access|private|subscription)_?key|secret(?!ar)|passw(?:or)?d|passphrase|credential|(?:^|_)token_"
)
_HARMLESS_NAME = re.compile(
    r"(?:cache|sort|primary|partition|input|output)_keys?$|(?:^|_)(?:stop|[be]os|pad)_token(?:_id)?$"
    r"|_(?:envar|required|limit|count|budget|usage|type)$"
)
# These describe data, in which a field called `password` is no secret.
_SCHEMAS = ("response_format", "tools", "functions", "generationConfig")
_VALUE = r"""(?P<value>"[^"\n]*+"|'[^'\n]*+'|(?:\{\{.{0,500}?\}\}|[^\s"'%s])++)"""
_SCHEME = r"(?:(?i:bearer|basic|token) +)?"
# What leads up to a secret, and the secret. Where the first has a name, the name decides.
_LITERALS = (
    (r"\w://", r"(?P<value>(?>\{\{.{0,500}?\}\}|[^\s/?#\"'])+)@"),
    (r"[?&](?P<name>[\w.-]++)=", _VALUE % "&#"),
    (r"[?&](?:code=|[\w.-]++=(?=[\w%+/-]{24})(?=[\w%+/-]{0,99}\d))", _VALUE % "&#"),
    (r"(?<![\w?&.-])(?P<name>[\w.-]++)=", _VALUE % ";"),
    (r"(?<![\w-])--?(?P<name>\w[\w-]*+)\s++(?!--)", _SCHEME + _VALUE % ""),
    (r"""(?<![\w.-])(?P<name>[\w-]++)["']?: *+(?![/{\[])""", _SCHEME + _VALUE % ",}"),
    (r"(?<!\S)(?:-u|--user) ++[\"']?[^\s:]++:", _VALUE % ""),
    (
        r"\b(?=sk-|hf_|gh[pousr]_|github_pat_|xox[abps]-|gsk_|AIza|AKIA)",
        r"(?P<value>.(?=[\w-]{0,99}[A-Z0-9])[\w-]{19,}+)(?!\.\w)",
    ),
)
_QUERY = re.compile(r"\w://[^\s?]{0,2000}\?")


def is_secret_name(name: object) -> bool:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[-. ]", "_", str(name)).lower()
    return bool(_SECRET_NAME.search(words)) and not _HARMLESS_NAME.search(words)


def is_private(name: object, value: Any, *, in_schema: bool = False) -> bool:
    """Whether a setting must stay out of the store: it names the environment, or may hold a secret at any depth."""
    in_schema = in_schema or name in _SCHEMAS
    if value is None or isinstance(value, bool):
        return False
    # `request` is a raw HTTP request, headers and all.
    if not in_schema and (is_secret_name(name) or str(name).lower() in ("headers", "request")):
        return True
    if isinstance(value, Mapping):
        return any(is_private(*pair, in_schema=in_schema) for pair in value.items())
    if isinstance(value, list):
        return any(is_private("", entry, in_schema=in_schema) for entry in value)
    if not isinstance(value, str):
        return False
    return bool(ENV_TAG.search(value) or (not in_schema and (_QUERY.search(value) or _literals(value))))


def masked(value: Any, name: object = "") -> Any:
    """A flag, command, address or setting with `MASK` for each literal secret. `{{env.NAME}}` is kept."""
    if isinstance(value, Mapping):
        return {key: masked(entry, name if is_secret_name(name) else key) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [masked(entry, name) for entry in value]
    if is_secret_name(name) and isinstance(value, str | int | float) and not isinstance(value, bool):
        return " ".join(ENV_TAG.findall(str(value))) or MASK
    if isinstance(value, str):
        for start, end in reversed(_literals(value)):
            value = value[:start] + ("".join(ENV_TAG.findall(value[start:end])) or MASK) + value[end:]
    return value


def secrets_in(value: object, name: object = "") -> Iterator[str]:
    """The secrets themselves, in settings or in the environment."""
    if isinstance(value, Mapping):
        for key, entry in value.items():
            yield from secrets_in(entry, name if is_secret_name(name) else key)
    elif isinstance(value, list):
        for entry in value:
            yield from secrets_in(entry, name)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        text = str(value).strip()
        if is_secret_name(name) and name not in ("PWD", "OLDPWD"):
            yield from (text, re.sub(f"^{_SCHEME}", "", text))
        for start, end in _literals(text):
            for found in (text[start:end], unquote(text[start:end])):
                yield from (found, found.rpartition(":")[2])


def env_values(env: Mapping[str, str], used: Iterable[str]) -> dict[str, str]:
    """The values that a suite takes from the environment, each with the tag that stands for it.

    `used` is `Local.env_used`.
    """
    names = (name.removeprefix("env.") for name in sorted(used))
    return {env[name].strip(): f"{{{{env.{name}}}}}" for name in names if name in env}


def redacted(text: str, secrets: Iterable[str] | Mapping[str, str]) -> str:
    """Removes each secret, in each encoding in which it may have been sent. A mapping says what takes its place."""
    stand_ins = secrets if isinstance(secrets, Mapping) else dict.fromkeys(secrets, MASK)
    found = {form: stand_in for secret, stand_in in stand_ins.items() for form in _forms(secret) if form in text}
    if not found:
        return text
    return re.sub("|".join(map(re.escape, sorted(found, key=len, reverse=True))), lambda hit: found[hit[0]], text)


def _literals(text: str) -> list[tuple[int, int]]:
    """Where the secrets are, in order and without overlaps."""
    spans = []
    for lead, secret in _LITERALS:
        done = 0
        for hit in re.finditer(lead, text):
            name = hit.groupdict().get("name")
            if hit.end() < done or (name and not is_secret_name(name)):
                continue
            if found := re.compile(secret).match(text, hit.end()):
                quoted, done = found["value"][0] in "\"'", found.end()
                spans.append((found.start("value") + quoted, found.end("value") - quoted))
    apart: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if apart and start < apart[-1][1]:
            apart[-1] = (apart[-1][0], max(end, apart[-1][1]))
        elif start < end:
            apart.append((start, end))
    return apart


@lru_cache(maxsize=1024)
def _forms(secret: str) -> frozenset[str]:
    if len(secret) < _MIN_SECRET_CHARS:
        return frozenset()
    data = secret.encode(errors="replace")
    forms = {secret, quote(data), quote_plus(data)}
    forms |= {quote(data, safe=safe) for safe in ("", "!'()*", "!$&'()*+,/:;=?@")}
    forms |= {line for line in secret.splitlines() if len(line) >= 16}  # an error keeps only its last lines
    # A chat is JSON, which goes inside a request's JSON, which an error may quote in turn.
    for _ in range(3):
        forms |= {escaped for form in forms for escaped in _escapes(form)}
    forms |= {form.replace("/", "\\/") for form in forms}
    encoded = {b64encode(data).decode()}
    # Inside a longer text, as in `user:password`, its base64 depends on where it starts.
    for skipped in range(3):
        encoded.add(b64encode(data[skipped : len(data) - (len(data) - skipped) % 3]).decode())
    encoded |= {form.replace("+", "-").replace("/", "_") for form in encoded}
    return frozenset(form for form in forms | encoded if len(form) >= _MIN_SECRET_CHARS)


def _escapes(text: str) -> tuple[str, ...]:
    """As JSON and Python write it between quotes. Python escapes `'` only in a text that also holds `"`."""
    in_python = (repr(text)[1:-1], repr(f'{text}"')[1:-2])
    return json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1], *in_python
