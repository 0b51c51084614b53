"""Makes steps of spans, in OpenTelemetry's GenAI conventions or OpenInference's."""

from datetime import UTC, datetime
from typing import Any

from promptgauge.model.transcript import MessageStep, RetrievalStep, Step, ToolStep
from promptgauge.providers.tracing.otlp import RawSpan
from promptgauge.providers.transcripts.limits import as_data
from promptgauge.providers.transcripts.messages import steps_of_messages
from promptgauge.providers.transcripts.reported import passages

_KINDS = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "llm"), "model"),
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    **dict.fromkeys(("retrieval", "retriever"), "retrieval"),
}
# After the two conventions' names come promptfoo's, the AI SDK's and older pydantic-ai's.
_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_ARGUMENTS = ("gen_ai.tool.call.arguments", "input.value", "tool.arguments", "ai.toolCall.args", "tool_arguments")
_RESULTS = ("gen_ai.tool.call.result", "output.value", "tool.result", "ai.toolCall.result", "tool_response")
# pydantic-ai has a model give structured output by calling this, and runs nothing.
_NOT_A_TOOL = "final_result"
_MAX_KEY_PARTS = 12


def steps_of_spans(spans: list[RawSpan]) -> list[Step] | None:
    """`spans` are in the order in which they started. None if none of them follows a convention."""
    kinds = {span.id: _kind(span) for span in spans}
    if not any(kinds.values()):
        return None
    by_id, reader = {span.id: span for span in spans}, _Reader()
    for span in spans:
        kind, parent = kinds[span.id], by_id.get(span.parent)
        # Two instrumentations may each record the one call.
        if parent and kinds[parent.id] == kind and tool_name(parent) == tool_name(span):
            continue
        if kind == "model":
            reader.model(span)
        elif kind == "tool":
            reader.tool(span)
        elif kind == "retrieval":
            reader.retrieval(span)
    return reader.steps


def tool_name(span: RawSpan) -> str | None:
    return str(_first(span, _NAMES) or span.name.removeprefix("execute_tool ")) if _kind(span) == "tool" else None


def times(span: RawSpan) -> dict[str, Any]:
    started_at = datetime.fromtimestamp(span.start_ns / 1e9, UTC)
    return {"started_at": started_at, "duration_ms": round((span.end_ns - span.start_ns) / 1e6, 3)}


class _Reader:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        # Calls that a model has asked for, and for which no span has come.
        self._asked: list[ToolStep] = []
        self._has_opened = False

    def model(self, span: RawSpan) -> None:
        if self._asked or not self._has_opened:
            self._read_input(_messages(span, "input"))
        for step in _messages(span, "output"):
            if isinstance(step, MessageStep):
                self.steps.append(step.model_copy(update=times(span)))
            elif isinstance(step, ToolStep) and step.name != _NOT_A_TOOL:
                self.steps.append(step)
                self._asked.append(step)

    def _read_input(self, sent: list[Step]) -> None:
        """It has the question, and the results of tools that have no spans of their own."""
        if not self._has_opened:
            self.steps += [step for step in sent if isinstance(step, MessageStep)]
            self._has_opened = True
        for step in reversed(sent):
            if isinstance(step, ToolStep) and (asked := self._take(step.name, step.arguments, alike=True)):
                asked.result, asked.error = step.result, step.error

    def tool(self, span: RawSpan) -> None:
        name, place = tool_name(span) or "tool", f"span {span.name!r}"
        arguments = as_data(_first(span, _ARGUMENTS), place)
        step = self._take(name, arguments, alike=True) or self._take(name, arguments, alike=False)
        if step is None:
            self.steps.append(step := ToolStep(type="tool", name=name, arguments=arguments))
        elif step.arguments is None:
            step.arguments = arguments
        step.result, step.error = _unwrapped(_first(span, _RESULTS), place), span.error
        step.started_at, step.duration_ms = times(span).values()

    def retrieval(self, span: RawSpan) -> None:
        given = as_data(span.attributes.get("gen_ai.retrieval.documents"), "documents")
        if given is None and "gen_ai.operation.name" in span.attributes:
            return  # its documents were not recorded, which is not the same as finding none
        if given is None:
            given = [_inner(entry, "document") for entry in _listed(_tree(span, "retrieval.documents."))]
        self.steps.append(RetrievalStep(type="retrieval", documents=passages(given), **times(span)))

    def _take(self, name: str, arguments: Any, *, alike: bool) -> ToolStep | None:
        for number, step in enumerate(self._asked):
            # LangChain records the lone argument of a call without its name.
            lone = list(step.arguments.values()) if isinstance(step.arguments, dict) else []
            if step.name == name and (not alike or step.arguments == arguments or lone == [arguments]):
                return self._asked.pop(number)
        return None


def _kind(span: RawSpan) -> str | None:
    if said := _first(span, ("gen_ai.operation.name", "openinference.span.kind")):
        return _KINDS.get(str(said).lower(), "other")
    return "tool" if _first(span, _NAMES) else None


def _first(span: RawSpan, names: tuple[str, ...]) -> Any:
    return next((span.attributes[name] for name in names if name in span.attributes), None)


def _messages(span: RawSpan, side: str) -> list[Step]:
    place = f"span {span.name!r}: {side} messages"
    if (given := span.attributes.get(f"gen_ai.{side}.messages")) is not None:
        return steps_of_messages(as_data(given, place), place)
    messages = [_inner(entry, "message") for entry in _listed(_tree(span, f"llm.{side}_messages."))]
    for message in messages:
        message.setdefault("role", "assistant" if side == "output" else "user")
        message["tool_calls"] = [_inner(call, "tool_call") for call in _listed(message.get("tool_calls"))]
        parts = [_inner(part, "message_content") for part in _listed(message.get("contents"))]
        if parts := [part for part in parts if part.get("type") != "tool_use"]:
            message["content"] = parts
    return steps_of_messages(messages, place)


def _tree(span: RawSpan, prefix: str) -> dict[str, Any]:
    """OpenInference flattens its lists and mappings into dotted names."""
    tree: dict[str, Any] = {}
    for key, value in span.attributes.items():
        if key.startswith(prefix):
            *path, last = key.removeprefix(prefix).split(".", _MAX_KEY_PARTS)
            node = tree
            for part in path:
                if not isinstance(node.get(part), dict):
                    node[part] = {}
                node = node[part]
            node[last] = value
    return tree


def _listed(node: Any) -> list[Any]:
    return [node[key] for key in sorted(node, key=lambda key: (len(key), key))] if isinstance(node, dict) else []


def _inner(node: Any, key: str) -> dict[str, Any]:
    return inner if isinstance(node, dict) and isinstance(inner := node.get(key), dict) else {}


def _unwrapped(result: Any, place: str) -> Any:
    """LangChain records the whole message that carries a tool's result."""
    data = as_data(result, place)
    if isinstance(data, dict) and data.get("type") == "tool":
        return (_inner(data, "data") or data).get("content", result)
    return result
