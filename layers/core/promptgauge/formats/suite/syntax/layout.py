"""The keys of a suite file: what the reader accepts, and what the JSON Schema for editors is made from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from promptgauge.formats.problems import KIND_NAMES, Problems, described, place_of
from promptgauge.formats.suite.syntax.unknown_keys import could_matter
from promptgauge.model.wording import closest
from promptgauge.sandbox.yaml import PlacedDict, PlacedList
from promptgauge.templates.render import as_text

TEXT, NUMBER, WHOLE, FLAG, LIST, MAP = (str,), (int, float), (int,), (bool,), (list,), (dict,)
SCALAR = TEXT + NUMBER
ANY = SCALAR + FLAG + LIST + MAP
# Real files have these in every section, and none can change a verdict: notes for people, and how a run is watched.
_IDLE = {
    *("description", "name", "title", "label", "summary", "comment", "comments", "note", "notes", "reason", "message"),
    *("rationale", "tag", "tags", "category", "group", "severity", "priority", "difficulty", "owner", "author"),
    *("source", "ticket", "version", "id", "metadata"),
    *("timeout", "timeoutMs", "maxEvalTimeMs", "silent", "watch", "interactiveProviders"),
}
# The library's and the API's words for a suite file's keys.
_OTHER_WORDS = {"checks": "assert", "variables": "vars", "models": "providers", "judge": "provider", "cases": "tests"}


class KeyRule(NamedTuple):
    kinds: tuple[type, ...]
    meaning: str
    # The section that a mapping here, or each mapping of a list here, follows.
    section: str | None = None


@dataclass(frozen=True)
class Section:
    name: str
    keys: dict[str, KeyRule]
    # promptfoo's keys that cannot change a verdict.
    ignored: tuple[str, ...] = ()
    # promptfoo's keys that could, with what to do instead.
    refused: dict[str, str] = field(default_factory=dict)

    def read(self, node: Mapping[str, Any], place: str, problems: Problems) -> dict[str, Any]:
        """The keys that are set and sound. Each of the others is a problem, or a note if it cannot matter."""
        sound = {}
        for name, value in node.items():
            key = self.keys.get(name)
            if value is None or (key is None and self.is_idle(name)):
                continue
            if self._is_ignored(str(name), node):
                problems.ignore(place_of(node, name, place), str(name), self.name)
            elif key is None:
                problems.add(place_of(node, name, place), self.unknown(name))
            elif _fits(value, key.kinds):
                sound[name] = value
            else:
                kinds = " or ".join(KIND_NAMES[kind] for kind in key.kinds if not (kind is int and float in key.kinds))
                problems.add(place_of(node, name, place), f"{name!r} must be {kinds}, not {described(value)}")
        return sound

    def _is_ignored(self, name: str, node: Mapping[str, Any]) -> bool:
        if name == "file" and ("raw" in node or name not in self.keys):
            return "raw" in node or not could_matter(name, node, self.name, self.keys)
        if name in self.keys:  # promptfoo has no `expected`, so its users keep their own data there
            return name == "expected" and isinstance(node[name], dict | list) and bool(node.get("assert"))
        has_a_place = name in self.refused or name in _OTHER_WORDS or any(name in s.keys for s in SECTIONS.values())
        return not (has_a_place or could_matter(name, node, self.name, self.keys))

    def is_idle(self, name: object) -> bool:
        return name in self.ignored or name in _IDLE or str(name).startswith("x-")

    def unknown(self, name: str) -> str:
        if name in self.refused:
            return f"{name!r} is not supported; {self.refused[name]}"
        homes = [section.name for section in SECTIONS.values() if name in section.keys]
        own_word = _OTHER_WORDS.get(name)
        match = own_word if own_word in self.keys else closest(str(name), self.keys, 0.75 if homes else 0.6)
        if match:
            return f"unknown key {name!r} in {self.name}; did you mean {match!r}?"
        advice = f"it belongs in {' or '.join(homes)}" if homes else f"the keys are {', '.join(self.keys)}"
        return f"unknown key {name!r} in {self.name}; {advice}"


def _fits(value: object, kinds: tuple[type, ...]) -> bool:
    if type(value) is bool:
        return bool in kinds
    return isinstance(value, kinds) or (callable(value) and str in kinds and dict in kinds)


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def as_written(node: Any, key: str | int) -> Any:
    """An entry of `node` that is meant as text: an unquoted `1.10`, `007` or `True` keeps its spelling.

    So do the entries of a list.
    """
    value = node[key]
    if isinstance(value, list):
        return [entry if isinstance(entry, list) else as_written(value, n) for n, entry in enumerate(value)]
    written = node.written.get(key) if isinstance(node, PlacedDict | PlacedList) else None
    return value if written is None or written == as_text(value) else written


SUITE = Section(
    "the suite",
    {
        "name": KeyRule(SCALAR, "The suite's name. Default: its description, else its file's name."),
        "description": KeyRule(SCALAR, "What the suite is for."),
        "prompts": KeyRule(TEXT + LIST + MAP, "Templates, chat messages, or file:// paths and globs.", "prompt"),
        "providers": KeyRule(TEXT + LIST + MAP, "The models to run every prompt with.", "provider"),
        "targets": KeyRule(TEXT + LIST + MAP, "Another name for providers.", "provider"),
        "tests": KeyRule(TEXT + LIST + MAP, "Tests, or file:// paths and globs of tests and datasets.", "test"),
        "defaultTest": KeyRule(TEXT + MAP, "What every test starts from.", "test"),
        "scenarios": KeyRule(TEXT + LIST, "Sets of tests, each run under every entry of its config.", "scenario"),
        "rubric": KeyRule(TEXT, "With a rubric, the judge scores every output from 0 to 100."),
        "judge": KeyRule(TEXT + MAP, "The model for the rubric and for model-graded checks.", "provider"),
        "env": KeyRule(MAP, "Environment variables, over the process's own."),
        "evaluateOptions": KeyRule(MAP, "How to run.", "evaluateOptions"),
        "commandLineOptions": KeyRule(MAP, "As evaluateOptions, and over them.", "evaluateOptions"),
        "extensions": KeyRule(TEXT + LIST, "Scripts to call before and after the run, and each of its results."),
        "tracing": KeyRule(MAP, "Takes transcripts from the app's OpenTelemetry spans.", "tracing"),
        "outputPath": KeyRule(TEXT + LIST, "Reports to write after each run."),
    },
    ("$schema", "assertionTemplates", "derivedMetrics", "metadata", "sharing", "tags", "writeLatestResults"),
    {
        "nunjucksFilters": "use a prompt function",
        "redteam": "generate the tests first, and list them under 'tests'",
    },
)
RUN_OPTIONS = Section(
    "evaluateOptions",
    {
        "repeat": KeyRule(WHOLE, "How many times to run each case."),
        "maxConcurrency": KeyRule(WHOLE, "Calls in flight."),
        "delay": KeyRule(WHOLE, "Milliseconds to wait after each call."),
        "timeoutMs": KeyRule(WHOLE, "The deadline of each call; 0 for the default."),
        "cache": KeyRule(FLAG, "Whether to use cached replies."),
        "grader": KeyRule(TEXT, "As --judge."),
    },
    (
        "showProgressBar",
        "progressBar",
        "generateSuggestions",
        "share",
        "table",
        "tableCellMaxLength",
        "verbose",
        "write",
    ),
    {"envPath": "use --env-file"},
)
TRACING = Section(
    "tracing",
    {
        "enabled": KeyRule(FLAG, "Whether to trace scripts, programs, services and functions."),
        "timeoutMs": KeyRule(WHOLE, "How long after a reply its spans may still take. Default: 15000."),
        "otlp": KeyRule(MAP, "As {http: {port: 4318}}, the port to listen on."),
    },
    ("storage", "forwarding", "commandToolNames", "failOnReceiverStartFailure", "queryDelay"),
)
PROMPT = Section(
    "a prompt",
    {
        "id": KeyRule(SCALAR, "A file:// path, or a name by which tests and providers choose this prompt."),
        "label": KeyRule(SCALAR, "Its name in reports."),
        "raw": KeyRule(TEXT + LIST, "The template, or chat messages."),
        "file": KeyRule(TEXT, "The path of the template, when there is no raw."),
        "config": KeyRule(MAP, "Model settings that go with this prompt."),
    },
    ("description", "display"),
)
PROVIDER = Section(
    "a provider",
    {
        "id": KeyRule(TEXT + MAP, "A model id, such as openai:gpt-4o-mini."),
        "label": KeyRule(SCALAR, "Its name in reports."),
        "config": KeyRule(MAP, "Its settings."),
        "prompts": KeyRule(LIST, "Labels or ids of the only prompts that it runs."),
        "transform": KeyRule(TEXT, "A script that rewrites each of its outputs."),
        "delay": KeyRule(WHOLE, "Milliseconds to wait after each call."),
    },
    ("description",),
    {"env": "set apiKey, apiKeyEnvar or apiBaseUrl in its config"},
)
TEST = Section(
    "a test",
    {
        "id": KeyRule(SCALAR, "Pairs the case across runs. Default: derived from its variables."),
        "description": KeyRule(SCALAR, "The case's name."),
        "vars": KeyRule(
            TEXT + LIST + MAP, "Variables, or the path of a file of them. A list of texts gives a case each."
        ),
        "expected": KeyRule(SCALAR + FLAG, "The expected output."),
        "assert": KeyRule(LIST, "Checks.", "check"),
        "mustInclude": KeyRule(LIST, "Terms that the output must hold, in any letter case."),
        "mustNotInclude": KeyRule(LIST, "Terms that it must not hold."),
        "minChars": KeyRule(WHOLE, "The output's least length."),
        "maxChars": KeyRule(WHOLE, "Its greatest length."),
        "threshold": KeyRule(NUMBER, "Pass on the weighted score, instead of on every check."),
        "metadata": KeyRule(MAP, "Labels to slice and filter by."),
        "options": KeyRule(MAP, "Transforms, the judge and more.", "options"),
        "prompts": KeyRule(LIST, "Labels or ids of the only prompts that run this test."),
        "providers": KeyRule(LIST, "Labels or ids of the only providers that run this test."),
        "turns": KeyRule(LIST, "A scripted conversation: what the user says, and checks on each reply.", "turn"),
        "provider": KeyRule(TEXT + MAP, "The only model that runs this test, or promptfoo:simulated-user."),
        "providerOutput": KeyRule(ANY, "An output or reply to grade in place of a model's, or the {{column}} with it."),
    },
    ("name", "tags", "notes", "comment"),
    {
        "assertScoringFunction": "use weights and a threshold, or one javascript or python check",
    },
)
TURN = Section(
    "a turn",
    {
        "user": KeyRule(SCALAR, "What the user says."),
        "assert": KeyRule(LIST, "Checks on the reply to it.", "check"),
    },
)
SIMULATED_USER = Section(
    "the simulated user's config",
    {
        "instructions": KeyRule(TEXT, "Who the user is and what they want. Default: {{instructions}}."),
        "maxTurns": KeyRule(WHOLE, "The most messages that the user writes. Default: 10."),
        "userProvider": KeyRule(TEXT + MAP, "The model that plays the user. Default: the judge."),
        "initialMessages": KeyRule(TEXT + LIST, "What is taken to have been said already."),
        "stateful": KeyRule(FLAG, "Only false is supported."),
    },
)
OPTIONS = Section(
    "a test's options",
    {
        "provider": KeyRule(TEXT + MAP, "The judge: a provider, or {text, embedding}."),
        "rubricPrompt": KeyRule(TEXT + LIST, "The judge's prompt."),
        "factuality": KeyRule(MAP, "Scores for each kind of factuality verdict."),
        "transform": KeyRule(TEXT, "A script that rewrites the output before any check."),
        "transformVars": KeyRule(TEXT, "A script that returns more variables for the case."),
        "postprocess": KeyRule(TEXT, "Another name for transform."),
        "prefix": KeyRule(TEXT, "Goes before the prompt."),
        "suffix": KeyRule(TEXT, "Goes after the prompt."),
        "disableDefaultAsserts": KeyRule(FLAG, "Leave out defaultTest's checks."),
        "disableVarExpansion": KeyRule(FLAG, "Keep lists of texts as lists."),
    },
    ("disableConversationVar", "runSerially"),
    {"storeOutputAs": "cases are independent of each other"},
)
CHECK = Section(
    "a check",
    {
        "type": KeyRule(TEXT, "The kind of check; not- before it inverts it."),
        "name": KeyRule(ANY, "What reports call it. Default: its label, description, script or metric."),
        "value": KeyRule(ANY, "What to look for: a value, a template or a file:// path."),
        "threshold": KeyRule(NUMBER, "The score or limit that passes."),
        "weight": KeyRule(NUMBER, "Its share of the case's score. At 0 it cannot fail the case."),
        "metric": KeyRule(TEXT, "A name to report its score under."),
        "transform": KeyRule(TEXT, "A script that rewrites the output for this check alone."),
        "contextTransform": KeyRule(TEXT, "A script that finds the retrieved passages in the output."),
        "provider": KeyRule(TEXT + MAP, "Its own judge."),
        "rubricPrompt": KeyRule(TEXT + LIST, "The judge's prompt."),
        "scale": KeyRule(LIST, "The least and greatest score that rubricPrompt asks for."),
        "config": KeyRule(MAP, "Settings for a script or for this kind of check."),
        "assert": KeyRule(LIST, "The checks of an assert-set or any-of.", "check"),
    },
    ("description", "label", "message", "reason", "comment"),
)
SCENARIO = Section(
    "a scenario",
    {
        "config": KeyRule(TEXT + LIST, "Partial tests; each is combined with every test.", "test"),
        "tests": KeyRule(TEXT + LIST, "Tests.", "test"),
    },
    ("description",),
)
SECTIONS = {
    "suite": SUITE,
    "evaluateOptions": RUN_OPTIONS,
    "tracing": TRACING,
    "prompt": PROMPT,
    "provider": PROVIDER,
    "test": TEST,
    "turn": TURN,
    "options": OPTIONS,
    "check": CHECK,
    "scenario": SCENARIO,
}
