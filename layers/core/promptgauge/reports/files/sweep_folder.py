"""The files that a sweep leaves in its folder, each replaced whole after every iteration.

`eval-scores.json` lists the others with their digests. That is how the next sweep in the same folder tells what it may
remove from what is the user's.
"""

import re
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from pydantic_core import from_json, to_json

from promptgauge.model.errors import InvalidInput
from promptgauge.model.results.sweep import EvalScore, Iteration, Sweep
from promptgauge.reports.files.write import check_report_path, replace_file
from promptgauge.reports.html.charts import trend_chart
from promptgauge.reports.sweep import output_name

SCORES_NAME, CHART_NAME = "eval-scores.json", "trend.svg"
_OURS = re.compile(rf"iteration-[1-9][0-9]*\.(md|diff)|{re.escape(CHART_NAME)}")
_STANDALONE = '<svg xmlns="http://www.w3.org/2000/svg" style="background: #fff" font-family="sans-serif" '


def changes_name(number: int) -> str:
    return f"iteration-{number}.diff"


class SweepFolder:
    def __init__(self, path: Path) -> None:
        """Refuses a folder that could not be used, so that it can be done before any call. Changes nothing."""
        self.path = path
        self._scores: dict[int, EvalScore] = {}
        self._digests: dict[str, str] = {}
        check_report_path(path / SCORES_NAME)
        try:
            self._stale = self._left_by_an_earlier_sweep()
        except OSError as error:
            raise InvalidInput(f"{error.filename}: {error.strerror}.") from None

    def paths(self, iterations: int) -> list[Path]:
        """All that a sweep could write here."""
        numbered = (name(number) for number in range(1, iterations + 1) for name in (output_name, changes_name))
        return [self.path / name for name in (SCORES_NAME, CHART_NAME, *numbered)]

    def begin(self, sweep: Sweep) -> None:
        for path in self._stale:
            path.unlink(missing_ok=True)
        self.note(sweep)

    def add(self, sweep: Sweep, iteration: Iteration) -> None:
        number = iteration.iteration
        if iteration.output is not None:
            self._write(output_name(number), iteration.output)
        if iteration.changes:
            self._write(changes_name(number), iteration.changes)
        if chart := trend_chart(sweep):
            self._write(CHART_NAME, chart.replace("<svg ", _STANDALONE, 1))
        if iteration.status not in ("pending", "ungraded"):
            self._scores[number] = iteration.eval_score()
        self.note(sweep)

    def note(self, sweep: Sweep) -> None:
        document = {
            "scores": list(self._scores.values()),
            **sweep.model_dump(include={"pass_threshold", "id", "title", "status", "passed", "best_iteration"}),
            **sweep.model_dump(include={"model", "judge_model", "self_evaluated", "error"}),
            "files": self._digests,
        }
        replace_file(self.path / SCORES_NAME, [to_json(document, indent=2), b"\n"])

    def _write(self, name: str, text: str) -> None:
        content = text.encode()
        if self._digests.get(name) != (digest := _digest(content)):
            replace_file(self.path / name, [content])
            self._digests[name] = digest

    def _left_by_an_earlier_sweep(self) -> list[Path]:
        listed = {}
        with suppress(FileNotFoundError, ValueError, TypeError, KeyError):
            listed = dict(from_json((self.path / SCORES_NAME).read_bytes())["files"])
        found = sorted(path for path in self.path.glob("*") if _OURS.fullmatch(path.name))
        for path in found:
            if listed.get(path.name) != _digest(path.read_bytes()):
                raise InvalidInput(
                    f"{path} is not as a sweep left it, and would be replaced or taken for this sweep's. "
                    "Move it, or give another folder."
                )
        return found


def _digest(content: bytes) -> str:
    """The same after git has converted a committed file's line endings."""
    return sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]
