"""Checks on which tools were called, in what order and with what."""

from typing import Any, ClassVar

from promptgauge.checks.agents.steps import calls_of
from promptgauge.checks.agents.values import bounds_of, choice, fields_of, listed, matches, pattern_of
from promptgauge.checks.check import Check, CheckVerdict, NoVerdict, terms, verdict
from promptgauge.checks.check_input import CheckInput
from promptgauge.checks.json_values import as_data, same_json
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.variant import Private
from promptgauge.model.transcript import ToolStep
from promptgauge.model.wording import clipped, count
from promptgauge.sandbox.schemas import schema_problem
from promptgauge.templates.render import as_json

_NAMING = ("name", "pattern", "type")


class ToolUsed(Check):
    type = "trajectory:tool-used"
    hint = "The agent called each of these tools."
    example: ClassVar[Any] = ["search"]

    def prepare(self, value: Any) -> None:
        value, self.bounds = as_data(value), None
        if isinstance(value, dict):
            self.bounds = bounds_of(fields_of(value, *_NAMING, "min", "max"), least=1)
        self.patterns = _patterns([value] if self.bounds else value)

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        calls = calls_of(subject)
        times = {pattern: sum(matches(call.name, pattern) for call in calls) for pattern in self.patterns}
        if self.bounds:
            [(pattern, found)] = times.items()
            return verdict(
                self.bounds.hold(found), f"{pattern} was called {count(found, 'time')}; wanted {self.bounds}."
            )
        used, missing = ([name for name, found in times.items() if bool(found) == is_used] for is_used in (True, False))
        # Under `not-`, each of the tools is forbidden, and not only all of them together.
        if used if self.spec.type.startswith("not-") else not missing:
            names = dict.fromkeys(call.name for pattern in used for call in calls if matches(call.name, pattern))
            return verdict(True, f"It called {listed(names)}.")
        return verdict(False, f"It did not call {listed(missing)}. {_called(calls)}")


class ToolSequence(Check):
    type = "trajectory:tool-sequence"
    hint = "The agent called these tools in this order."
    example: ClassVar[Any] = ["search", "refund"]

    def prepare(self, value: Any) -> None:
        value = as_data(value)
        fields = fields_of(value, "steps", "mode") if isinstance(value, dict) else {"steps": value}
        self.exact = choice(fields, "mode", "in_order", "exact") == "exact"
        steps = as_data(fields.get("steps"))
        self.patterns = [] if self.exact and steps == [] else _patterns(steps)

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        calls = calls_of(subject)
        rest = iter(calls)
        for number, pattern in enumerate(self.patterns):
            if not any(matches(call.name, pattern) for call in (calls[number : number + 1] if self.exact else rest)):
                after = f" after {self.patterns[number - 1]}" if number else ""
                fact = f"Call {number + 1} is not {pattern}." if self.exact else f"It did not call {pattern}{after}."
                return verdict(False, f"{fact} {_called(calls)}")
        if self.exact and len(calls) > len(self.patterns):
            return verdict(False, f"It made {count(len(calls), 'call')}, not {len(self.patterns)}. {_called(calls)}")
        return verdict(True, f"The calls are in that order. {_called(calls)}")


class ToolArgsMatch(Check):
    type = "trajectory:tool-args-match"
    hint = "Some call of the tool had these arguments."
    example: ClassVar[Any] = {"name": "search", "args": {"order": 4417}}

    def prepare(self, value: Any) -> None:
        fields = fields_of(value, *_NAMING, "args", "arguments", "mode", "defaults", "ignore")
        self.pattern, self.exact = pattern_of(fields), choice(fields, "mode", "partial", "exact") == "exact"
        if (wanted := fields.get("args", fields.get("arguments"))) is None:
            raise InvalidInput("its value needs args.")
        self.defaults = fields.get("defaults", {})
        if not isinstance(self.defaults, dict):
            raise InvalidInput("its defaults must be a mapping.")
        self.ignored = terms(fields["ignore"]) if fields.get("ignore") else []
        self.wanted = self._without(as_data(wanted), {})

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        calls = calls_of(subject)
        given = [call.arguments for call in calls if matches(call.name, self.pattern)]
        if not given:
            return verdict(False, f"It did not call {self.pattern}. {_called(calls)}")
        fits = same_json if self.exact else _holds
        for arguments in given:
            if fits(self._without(arguments, self.defaults), self.wanted):
                return verdict(True, f"It called {self.pattern} with {_brief(arguments)}.")
        if None in given:
            raise NoVerdict(f"The transcript does not have the arguments of a call to {self.pattern}.")
        had = listed(map(_brief, given))
        return verdict(False, f"No call to {self.pattern} had {_brief(self.wanted)}. It was called with {had}.")

    def _without(self, arguments: Any, defaults: dict[str, Any]) -> Any:
        if not isinstance(arguments, dict):
            return arguments
        return {
            name: value
            for name, value in arguments.items()
            if not (name in defaults and same_json(value, defaults[name]))
            and not any(name == other or ({*other} & {*"*?"} and matches(name, other)) for other in self.ignored)
        }


class ToolCallF1(Check):
    type = "tool-call-f1"
    hint = "The F1 of the tools called, against these, reaches the threshold."
    example: ClassVar[Any] = ["search"]
    default_threshold = 1.0

    def prepare(self, value: Any) -> None:
        self.wanted = set(_patterns(as_data(value)))

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        called = {call.name for call in calls_of(subject)}
        f1 = 2 * len(called & self.wanted) / (len(called) + len(self.wanted))
        missing, extra = listed(sorted(self.wanted - called)), listed(sorted(called - self.wanted))
        return self.scored(f1, f"The F1 of its tools is {f1:.3f}. Missing: {missing}. Extra: {extra}.")


class ValidToolsCall(Check):
    type = "is-valid-openai-tools-call"
    hint = "There are tool calls, and each fits its tool's schema."
    needs_value = False

    def prepare(self, value: Any) -> None:
        self.schemas = None if value is None else _schemas(as_data(value))

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        if not (calls := calls_of(subject)):
            return verdict(False, "It called no tool.")
        schemas = self.schemas or _schemas(_offered(subject))
        for call in calls:
            if call.name not in schemas:
                return verdict(False, f"It called {call.name}, which is not one of its tools: {listed(schemas)}.")
            if call.arguments is None:
                raise NoVerdict(f"The transcript does not have the arguments of a call to {call.name}.")
            if not isinstance(call.arguments, dict):
                return verdict(False, f"The arguments of {call.name} are not a JSON object: {_brief(call.arguments)}")
            if problem := schema_problem(schemas[call.name], [call.arguments]):
                return verdict(False, f"The arguments of {call.name} do not fit its schema at {problem}")
        return verdict(True, "Every call fits its tool's schema.")


def _patterns(value: Any) -> list[str]:
    entries = terms(value) if isinstance(value, str) else value
    if not (isinstance(entries, list) and entries):
        raise InvalidInput("it needs the name of a tool, or a list of them.")
    return [pattern_of(entry) for entry in entries]


def _called(calls: list[ToolStep]) -> str:
    return f"Its calls: {listed(call.name for call in calls)}."


def _brief(arguments: Any) -> str:
    return clipped(as_json(arguments), 300)


def _holds(given: Any, wanted: Any) -> bool:
    """Mappings may have further keys, at any depth."""
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(key in given and _holds(given[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list):
        return isinstance(given, list) and len(given) == len(wanted) and all(map(_holds, given, wanted))
    return same_json(given, wanted)


def _offered(subject: CheckInput) -> Any:
    model, local = subject.variant.model, subject.local
    private = local.bound.get(model.binding) if local and model.binding else None
    settings = model.config | (private.settings if isinstance(private, Private) else {}) | subject.variant.prompt.config
    settings |= subject.case.settings or {}
    if not (tools := settings.get("tools") or settings.get("functions")):
        raise NoVerdict("It needs the tools' definitions: as its value, or as `tools` in the provider's config.")
    return tools


def _schemas(tools: Any) -> dict[str, str]:
    """By name, from definitions in OpenAI's chat or Responses form, or Anthropic's."""
    if not (isinstance(tools, list) and tools and all(isinstance(tool, dict) for tool in tools)):
        raise InvalidInput("the tools must be a list of their definitions.")
    definitions = [tool["function"] if isinstance(tool.get("function"), dict) else tool for tool in tools]
    return {
        str(tool.get("name") or tool.get("type")): as_json(tool.get("parameters") or tool.get("input_schema") or {})
        for tool in definitions
    }


CHECKS = (ToolUsed, ToolSequence, ToolArgsMatch, ToolCallF1, ValidToolsCall)
