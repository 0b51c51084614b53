"""A sweep's prompt: a Markdown file, with its settings in optional YAML front matter."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptgauge.checks.judged.criteria import read_criteria
from promptgauge.formats.files import parse_yaml, read_text, shown
from promptgauge.formats.problems import Fault, Problems, described, place_of
from promptgauge.formats.suite.syntax.layout import FLAG, LIST, MAP, NUMBER, SCALAR, TEXT, WHOLE, KeyRule, Section
from promptgauge.model.inputs.criteria import Criterion
from promptgauge.model.results.sweep import checked_iterations, checked_threshold
from promptgauge.model.wording import closest

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[^\S\n]*(?:\n|\Z)", re.MULTILINE)
_FRONT = Section(
    "the front matter", {"title": KeyRule(SCALAR, "The sweep's name."), "sweep": KeyRule(MAP, "Its settings.")}
)
_SWEEP = Section(
    "'sweep'",
    {
        "defaultIterations": KeyRule(WHOLE, "The most iterations to make."),
        "eval": KeyRule(MAP + FLAG, "Has each output scored."),
    },
)
_EVAL = Section(
    "'sweep.eval'",
    {
        "criteria": KeyRule(TEXT + LIST, "Names, or mappings with a name, a description and a weight."),
        "passThreshold": KeyRule(NUMBER, "The overall score, from 0 to 1, that ends the sweep."),
    },
)


@dataclass
class SweepPrompt:
    body: str
    title: str | None = None
    iterations: int | None = None
    evaluated: bool = False
    criteria: list[Criterion] | None = None
    threshold: float | None = None


def read_sweep_prompt(path: Path) -> SweepPrompt:
    """Raises `InvalidInput` with every problem and its line."""
    text, name = read_text(path), shown(path)
    prompt, problems = SweepPrompt(text), Problems()
    if "\0" in text:
        raise Fault("holds NUL characters, as UTF-16 does; save it as UTF-8 text", name)
    if opening := _OPENING.match(text):
        line = opening[0].count("\n")
        closing = _CLOSING.search(text, opening.end())
        if closing is None:
            raise Fault("the front matter that starts here needs a closing '---' line", f"{name}:{line}")
        prompt.body = text[closing.end() :]
        front = parse_yaml(text[opening.end() : closing.start()], name, line + 1)
        if not isinstance(front, dict | None):
            raise Fault(f"the front matter must be a mapping of settings, not {described(front)}", f"{name}:{line}")
        _read_front(front or {}, prompt, name, problems)
    if not prompt.body.strip():
        problems.add(name, "there is no prompt in it")
    problems.raise_any()
    return prompt


def _read_front(front: dict[str, Any], prompt: SweepPrompt, name: str, problems: Problems) -> None:
    # Other tools keep their keys here too, so only those that look meant for a sweep are problems.
    for key in front:
        if key not in _FRONT.keys and closest(key, ["sweep", *_SWEEP.keys, *_EVAL.keys], 0.75):
            advice = "a sweep's settings go under 'sweep', and its criteria and threshold under 'sweep.eval'"
            problems.add(place_of(front, key, name), f"unknown key {key!r}; {advice}")
    others = tuple(key for key in front if key not in _FRONT.keys)
    fields = Section(_FRONT.name, _FRONT.keys, others).read(front, name, problems)
    prompt.title = str(fields["title"]) if "title" in fields else None
    given = fields.get("sweep", {})
    sweep = _SWEEP.read(given, name, problems)
    if "defaultIterations" in sweep:
        with problems.at(place_of(given, "defaultIterations", name)):
            prompt.iterations = checked_iterations(sweep["defaultIterations"], "defaultIterations")
    prompt.evaluated = given.get("eval", False) is not False
    if isinstance(scoring := sweep.get("eval"), dict):
        settings = _EVAL.read(scoring, name, problems)
        if "criteria" in settings:
            with problems.at(place_of(scoring, "criteria", name)):
                prompt.criteria = read_criteria(settings["criteria"])
        if "passThreshold" in settings:
            with problems.at(place_of(scoring, "passThreshold", name)):
                prompt.threshold = checked_threshold(settings["passThreshold"], "passThreshold")
