"""Checks that the user wrote."""

import math
import sys
from typing import Any, ClassVar

from promptgauge.checks.arithmetic import reaches
from promptgauge.checks.check import Check, CheckVerdict, one_text, quoted, verdict
from promptgauge.checks.check_input import TRANSFORM_FUNCTION, CheckInput
from promptgauge.checks.json_values import NOT_JSON, parse_json
from promptgauge.model.errors import InvalidInput
from promptgauge.model.results.score import MAX_LABEL_CHARS
from promptgauge.sandbox.errors import ScriptUnusable
from promptgauge.sandbox.references import BOUND, is_python
from promptgauge.sandbox.validation import validate_script
from promptgauge.templates.render import as_json, as_text

CHECK_FUNCTION = "get_assert"
MAX_REASON_CHARS = 4000
MAX_NAMED_SCORES = 200


class JavaScript(Check):
    type = "javascript"
    hint = "The script, which sees `output` and `context`, returns true or a score."
    example = "output.length < 400"
    python: ClassVar[bool] = False
    # A case's expected text is data, and must never be run.
    needs_value = False

    def prepare(self, value: Any) -> None:
        if value is None:
            raise InvalidInput("it needs a script as its value.")
        self.script = one_text(value)

    def validate(self) -> None:
        validate_script(self.script, CHECK_FUNCTION, python=self.python)

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        returned = await subject.run(self.script, CHECK_FUNCTION, python=self.python, config=self.spec.config)
        if self.python and isinstance(returned, str) and (data := parse_json(returned.lower())) is not NOT_JSON:
            returned = parse_json(returned) if isinstance(data, dict) else data
        if hasattr(returned, "tolist"):  # NumPy's booleans and numbers
            returned = returned.tolist()
        if isinstance(returned, bool):
            return verdict(returned, f"The script returned {as_text(returned)}.")
        if _is_number(returned):
            passed = returned > 0 if self.spec.threshold is None else reaches(returned, self.threshold)
            score, reason = _clamped(returned), f"The script returned {as_text(returned)}."
            return CheckVerdict(passed, score, reason, score, metrics=self._metrics(returned, None))
        if isinstance(returned, dict):
            return self._read(returned)
        raise _unreadable(returned)

    def _read(self, returned: dict[str, Any]) -> CheckVerdict:
        passed, score = returned.get("pass", returned.get("pass_", returned.get("passed"))), returned.get("score")
        if not (_is_number(score) or (score is None and isinstance(passed, bool))):
            raise _unreadable(returned)
        # JavaScript's NaN arrives as null.
        if not isinstance(passed, bool | None) or (not self.python and score is None and "score" in returned):
            raise _unreadable(returned)
        number = int(bool(passed)) if score is None else score
        if self.spec.threshold is not None:
            passed = passed is not False and reaches(number, self.threshold)
        reason = as_text(returned.get("reason"))[:MAX_REASON_CHARS]
        kept = None if score is None else _clamped(number)
        metrics = self._metrics(score, returned.get("namedScores", returned.get("named_scores")))
        return CheckVerdict(number > 0 if passed is None else passed, _clamped(number), reason, kept, metrics=metrics)

    def _metrics(self, score: float | None, named: Any) -> dict[str, float] | None:
        """Its `metric` takes the score as it was returned."""
        named = {} if named is None else named
        if not isinstance(named, dict) or len(named) > MAX_NAMED_SCORES:
            raise ScriptUnusable(f"The script's namedScores must map up to {MAX_NAMED_SCORES} names to numbers.")
        if self.spec.metric and score is not None and score != _clamped(score):
            named = {self.spec.metric: score} | named
        for name, value in named.items():
            if not isinstance(value, int | float) or not abs(value) <= sys.float_info.max:
                raise ScriptUnusable(f"The script's namedScores: {quoted(str(name))} is not a finite number.")
        return {str(name)[:MAX_LABEL_CHARS]: float(value) for name, value in named.items()} or None


class Python(JavaScript):
    type = "python"
    local = True
    python = True


class Function(Python):
    """A plain function that was handed to the library."""

    type = "function"

    def prepare(self, value: Any) -> None:
        super().prepare(value)
        self.script = BOUND + self.script.removeprefix(BOUND)


def validate_transform(transform: str) -> None:
    validate_script(transform, TRANSFORM_FUNCTION, python=is_python(transform))


def _is_number(value: Any) -> bool:
    return math.isfinite(value) if isinstance(value, float) else type(value) is int


def _clamped(score: float) -> float:
    return float(min(1, max(0, score)))


def _unreadable(returned: Any) -> ScriptUnusable:
    shown = "nothing, or NaN" if returned is None else as_json(returned)[:200]
    return ScriptUnusable(f"The script returned {shown}, not a boolean, a number or {{pass, score, reason}}.")


CHECKS = (JavaScript, Python, Function)
