"""Reads messages as apps have them: OpenAI's chat and Responses forms, Anthropic's, and OpenTelemetry's."""

from collections import defaultdict, deque
from typing import Any

from promptgauge.model.transcript import MessageStep, Step, ToolStep
from promptgauge.providers.encoding import as_output
from promptgauge.providers.transcripts.limits import as_data, check_length, kind_name, malformed, shallow

_TEXTS = ("text", "input_text", "output_text", "refusal")
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
_CALL_ENDINGS = ("_call", "tool_use")
_RESULT_ENDINGS = ("_call_output", "tool_result", "_call_response")
_RESULT_KEYS = ("content", "output", "result", "response")
# LangChain's messages have a `type` in place of a role.
_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool"}


def steps_of_messages(messages: Any, place: str = "messages") -> list[Step]:
    reader = _Reader()
    for number, message in enumerate(mappings(messages, place)):
        reader.read(message, f"{place}[{number}]")
    return reader.steps


def tool_step(call: dict[str, Any], place: str) -> ToolStep:
    inner = call.get("function") or call.get("custom")
    fields = inner if isinstance(inner, dict) else call
    name, kind = fields.get("name"), str(call.get("type"))
    # A vendor's own tools, such as `web_search_call`, are named by their type.
    if name is None and kind.endswith("_call") and kind not in ("function_call", "tool_call", "custom_tool_call"):
        name = kind.removesuffix("_call")
    if not (isinstance(name, str) and name):
        raise malformed(place, "is a tool call with no name")
    arguments = next((fields[key] for key in ("arguments", "input", "args", "action") if key in fields), None)
    error = call.get("error")
    return ToolStep(
        type="tool",
        name=name,
        arguments={} if arguments == "" else as_data(arguments, place),
        result=shallow(call.get("result", call.get("output")), place),
        error=as_output(error) if error else None,
    )


def mappings(entries: Any, place: str) -> list[dict[str, Any]]:
    if not isinstance(entries, list):
        raise malformed(place, f"must be a list, not {kind_name(entries)}")
    check_length(entries, place)
    for number, entry in enumerate(entries):
        if not isinstance(entry, dict):
            raise malformed(f"{place}[{number}]", f"must be a mapping, not {kind_name(entry)}")
    return entries


class _Reader:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        # Calls with no result yet, by id. Models do use an id twice.
        self._waiting: defaultdict[str | None, deque[ToolStep]] = defaultdict(deque)

    def read(self, message: dict[str, Any], place: str) -> None:
        role = message.get("role") or _ROLES.get(str(message.get("type")))
        if role in ("tool", "function") and "parts" not in message:
            self._answer(message, place)
        elif isinstance(role, str):
            self._content(role, message.get("content", message.get("parts")) or message.get("refusal"), place)
            calls = message.get("tool_calls") or ([message["function_call"]] if message.get("function_call") else [])
            for number, call in enumerate(mappings(calls, f"{place}.tool_calls")):
                self._call(call, f"{place}.tool_calls[{number}]")
        elif role is not None or not isinstance(message.get("type"), str):
            raise malformed(place, "has no role")
        else:
            self._tool_part(message, place)

    def _content(self, role: str, content: Any, place: str) -> None:
        if isinstance(content, list):
            content = [{"type": "text", "text": part} if isinstance(part, str) else part for part in content]
            said: list[dict[str, Any]] = []
            for number, part in enumerate(mappings(content, f"{place}.content")):
                if str(part.get("type")).endswith(_CALL_ENDINGS + _RESULT_ENDINGS):
                    self._say(role, _joined(said))
                    said = []
                    self._tool_part(part, f"{place}.content[{number}]")
                elif part.get("type") not in _THOUGHTS:
                    said.append(shallow(part, place))
            self._say(role, _joined(said))
        elif content is None or isinstance(content, str):
            self._say(role, content)
        else:
            raise malformed(f"{place}.content", f"must be text or a list of parts, not {kind_name(content)}")

    def _say(self, role: str, content: str | list[dict[str, Any]] | None) -> None:
        if content:
            self.steps.append(MessageStep(type="message", role=role, content=content))

    def _tool_part(self, part: dict[str, Any], place: str) -> None:
        if part["type"].endswith(_CALL_ENDINGS):
            self._call(part, place)
        elif part["type"].endswith(_RESULT_ENDINGS):
            self._answer(part, place)

    def _call(self, call: dict[str, Any], place: str) -> None:
        step = tool_step(call, place)
        self.steps.append(step)
        self._waiting[_id(call, "call_id", "id")].appendleft(step)

    def _answer(self, answer: dict[str, Any], place: str) -> None:
        value = shallow(next((answer[k] for k in _RESULT_KEYS if k in answer), ""), place)
        if isinstance(value, list) and value and all(isinstance(part, dict) for part in value):
            value = _joined(value)
        step = self._asked(_id(answer, "tool_call_id", "tool_use_id", "call_id", "id"))
        if step is None:  # a log may start after the call
            self._say("tool", as_output(value))
        elif answer.get("is_error") or answer.get("status") == "error":
            step.error = as_output(value) or "The tool failed."
        else:
            step.result = value

    def _asked(self, call_id: str | None) -> ToolStep | None:
        if waiting := self._waiting.get(call_id) or self._waiting.get(None):
            return waiting.pop()
        if call_id is None:
            return next((waiting.pop() for waiting in self._waiting.values() if waiting), None)
        return None


def _id(fields: dict[str, Any], *names: str) -> str | None:
    return next((str(fields[name]) for name in names if fields.get(name)), None)


def _joined(parts: list[dict[str, Any]]) -> str | list[dict[str, Any]]:
    """One text, if every part is text."""
    texts = [part.get("text", part.get("content", part.get("refusal"))) for part in parts if part.get("type") in _TEXTS]
    all_text = len(texts) == len(parts) and all(isinstance(text, str) for text in texts)
    return "\n".join(map(str, texts)) if all_text else parts
