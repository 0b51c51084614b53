"""Runs built in memory, for testing what reads them."""

from dataclasses import dataclass
from datetime import UTC, datetime

from promptgauge.analysis.summary import summarise
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.variant import Model, Prompt, variants_of
from promptgauge.model.results.result import CheckResult, Result
from promptgauge.model.results.run import Progress, Run, RunSpec
from promptgauge.model.results.score import score_of

LETTERS = {
    "P": {"status": "passed", "score": 1.0, "output": "right"},
    "F": {
        "status": "failed",
        "score": 0.0,
        "output": "wrong",
        "checks": [CheckResult(type="equals", passed=False, score=0, reason="Expected right")],
    },
    "E": {"status": "error", "error": "Timed out"},
    "U": {"status": "ungraded", "output": "anything"},
    "W": {"status": "pending", "output": "unjudged"},
}


@dataclass
class MadeRun:
    run: Run
    spec: RunSpec
    rows: list[tuple[Case, Result]]

    def cases(self):
        return iter({case.id: case for case, _ in self.rows}.values())

    def results(self):
        return (result for _, result in self.rows)

    def scores(self):
        return (score_of(result, case) for case, result in self.rows)

    def at(self, positions):
        wanted = set(positions)
        return (row for row in self.rows if row[1].position in wanted)


def made_run(outcomes, *, repeat=1, case=lambda n: {}, spec=None, **run):
    """`outcomes` lists one variant's results, or maps names to such lists.

    A result is a key of LETTERS or a dict of fields; `-` leaves it out. `case` gives the fields of the nth case.
    """
    outcomes = outcomes if isinstance(outcomes, dict) else {"echo": outcomes}
    variants = variants_of([Prompt(template="{{input}}")], [Model(id="echo", label=name) for name in outcomes])
    rows, position = [], 0
    for n in range(max(map(len, outcomes.values())) // repeat):
        one = Case(**{"id": f"c{n}", "name": f"case {n}", "variables": {"input": f"question {n}"}, **case(n)})
        for name, results in outcomes.items():
            for index, outcome in enumerate(results[n * repeat : (n + 1) * repeat]):
                if outcome != "-":
                    fields = LETTERS[outcome] if isinstance(outcome, str) else outcome
                    place = {"variant": name, "model": "echo", "repeat": index, "position": position}
                    rows.append((one, Result(case_id=one.id, case_name=one.name, **place, **fields)))
                position += 1
    made = MadeRun(
        Run(
            **{"id": "r1", "suite_id": "s1", "suite_name": "Tickets", "status": "completed", **run},
            created_at=datetime(2026, 3, 4, 12, tzinfo=UTC),
            progress=Progress(total=position),
        ),
        RunSpec(variants=variants, repeat=repeat, **(spec or {})),
        rows,
    )
    made.run.summary = summarise(made.scores(), variants)
    return made


def scored(*scores, field="score"):
    status = {"status": "passed"} if field == "score" else {"status": "ungraded"}
    return [{**status, field: score, "output": "text"} for score in scores]
