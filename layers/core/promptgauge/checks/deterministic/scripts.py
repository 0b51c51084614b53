"""Checks that the user wrote."""

import math
from typing import Any, ClassVar

from promptgauge.checks.arithmetic import reaches
from promptgauge.checks.check import Check, CheckVerdict, one_text, verdict
from promptgauge.checks.check_input import TRANSFORM_FUNCTION, CheckInput
from promptgauge.checks.json_values import NOT_JSON, parse_json
from promptgauge.model.errors import InvalidInput
from promptgauge.sandbox.errors import ScriptUnusable
from promptgauge.sandbox.references import BOUND, is_python
from promptgauge.sandbox.validation import validate_script
from promptgauge.templates.render import as_json, as_text

CHECK_FUNCTION = "get_assert"
MAX_REASON_CHARS = 4000


class JavaScript(Check):
    type = "javascript"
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
            return CheckVerdict(
                passed, _clamped(returned), f"The script returned {as_text(returned)}.", _clamped(returned)
            )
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
        return CheckVerdict(number > 0 if passed is None else passed, _clamped(number), reason, kept)


class Python(JavaScript):
    type = "python"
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
