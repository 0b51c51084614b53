"""Adds up the scores of one variant, case by case."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import accumulate
from math import inf

from promptgauge.analysis.breakdown import ClassTally, FieldTally
from promptgauge.analysis.repeats import RepeatedPasses
from promptgauge.analysis.statistics import wilson
from promptgauge.model.inputs.variant import Variant
from promptgauge.model.results.result import Score, Stage
from promptgauge.model.results.score import MAX_LABEL_CHARS, PASS_VALUES
from promptgauge.model.results.summary import Average, FlakyCase, Latency, VariantSummary

WORST = 5
MAX_FLAKY = 20
MAX_METRICS = 50


@dataclass(slots=True)
class _Mean:
    total: float = 0.0
    cases: int = 0
    results: int = 0
    low: float = inf
    high: float = -inf

    def add(self, repeats: list[float]) -> float:
        """Adds one case and returns its mean; with no value it has none, and sorts last."""
        if not repeats:
            return inf
        mean = sum(repeats) / len(repeats)
        self.total += mean
        self.cases += 1
        self.results += len(repeats)
        for value in repeats:
            if value < self.low:
                self.low = value
            if value > self.high:
                self.high = value
        return mean

    def average(self) -> Average | None:
        if not self.cases:
            return None
        mean = min(max(self.total / self.cases, self.low), self.high)  # rounding could leave it just outside
        return Average(mean=mean, min=self.low, max=self.high, count=self.results)


class VariantTally:
    def __init__(self, variant: Variant) -> None:
        self._variant = variant
        self._statuses: defaultdict[str, int] = defaultdict(int)
        self._latencies: defaultdict[int, int] = defaultdict(int)
        self._passes, self._score, self._assertion, self._coverage, self._judge = (_Mean() for _ in range(5))
        self._metrics: defaultdict[str, _Mean] = defaultdict(_Mean)
        self._tokens: int | None = None
        self._judge_cost: float | None = None
        self._cost = 0.0
        self._priced = self._cached = self._judge_errors = self._flaky_count = 0
        self._truncated = self.unanswered = self.paused = 0
        self._repeated = RepeatedPasses()
        self._flaky: list[FlakyCase] = []
        self._fields, self._classes = FieldTally(), ClassTally()
        self._faults: Counter[Stage] = Counter()
        self._worst: list[tuple[tuple[float, float, float, float], int, str]] = []

    def add(self, repeats: list[Score]) -> tuple[list[float], list[float]]:
        """Adds the repeats of one case, and returns their passes and their judge's scores."""
        passes, scores, assertions, coverages, judge_scores = [], [], [], [], []
        measured = False
        for row in repeats:
            self._count(row)
            if row.status in PASS_VALUES:
                passes.append(PASS_VALUES[row.status])
                if row.score is not None:
                    scores.append(row.score)
            if row.assertion_score is not None:
                assertions.append(row.assertion_score)
            if row.term_coverage is not None:
                coverages.append(row.term_coverage)
            if row.judge_score is not None:
                judge_scores.append(row.judge_score)
            measured = measured or bool(row.metrics)
        self._assertion.add(assertions)
        self._repeated.add(int(sum(passes)), len(passes))
        pass_rate = self._passes.add(passes)
        rank = (self._score.add(scores), pass_rate, self._judge.add(judge_scores), self._coverage.add(coverages))
        if len(self._worst) < WORST or rank < self._worst[-1][0]:
            shown = min(repeats, key=_rank) if len(repeats) > 1 else repeats[0]
            insort(self._worst, (rank, shown.position, shown.case_id))
            del self._worst[WORST:]
        if 0 < pass_rate < 1:
            self._add_flaky(repeats, passes)
        if measured:
            self._add_metrics(repeats)
            self._fields.add(repeats)
        self._classes.add(repeats)
        return passes, judge_scores

    def _count(self, row: Score) -> None:
        self._statuses[row.status] += 1
        self._cached += row.cached
        self._truncated += row.truncated
        if not row.answered:
            self.paused += row.status == "pending"
            self.unanswered += row.status != "pending"
        self._judge_errors += row.judge_failed
        if row.fault:
            self._faults[row.fault] += 1
        if row.latency_ms is not None and row.answered:
            self._latencies[row.latency_ms] += 1
        if row.total_tokens is not None:
            self._tokens = (self._tokens or 0) + row.total_tokens
        if row.cost_usd is not None:
            self._cost += row.cost_usd
            self._priced += 1
        if row.judge_cost_usd is not None:
            self._judge_cost = (self._judge_cost or 0.0) + row.judge_cost_usd

    def _add_flaky(self, repeats: list[Score], passes: list[float]) -> None:
        self._flaky_count += 1
        if len(self._flaky) < MAX_FLAKY:
            failure = next(row for row in repeats if row.status == "failed")
            self._flaky.append(
                FlakyCase(
                    case_id=failure.case_id, passed=int(sum(passes)), graded=len(passes), position=failure.position
                )
            )

    def _add_metrics(self, repeats: list[Score]) -> None:
        by_name: defaultdict[str, list[float]] = defaultdict(list)
        for row in repeats:
            for name, value in (row.metrics or {}).items():
                by_name[name[:MAX_LABEL_CHARS]].append(value)
        for name, values in by_name.items():
            if name in self._metrics or len(self._metrics) < MAX_METRICS:
                self._metrics[name].add(values)

    def _lowest(self) -> list[tuple[int, str]]:
        """Only cases with the best measure that any case has, since a score and a term coverage don't compare."""
        for measure in range(4):
            if found := [(position, case_id) for rank, position, case_id in self._worst if rank[measure] < inf]:
                return found
        return []

    def summary(self) -> VariantSummary:
        statuses, worst = Counter(self._statuses), self._lowest()
        passes, score = self._passes.average(), self._score.average()
        return VariantSummary(
            name=self._variant.name,
            prompt=self._variant.prompt.title,
            model=self._variant.model.id,
            total=statuses.total(),
            graded=self._passes.results,
            graded_cases=self._passes.cases,
            passed=statuses["passed"],
            failed=statuses["failed"],
            errors=statuses["error"],
            ungraded=statuses["ungraded"],
            pending=statuses["pending"],
            truncated=self._truncated,
            pass_rate=passes.mean if passes else None,
            pass_rate_interval=wilson(passes.mean, self._passes.cases) if passes else None,
            pass_all=self._repeated.all_pass(),
            pass_any=self._repeated.any_passes(),
            mean_score=score.mean if score else None,
            min_score=score.min if score else None,
            max_score=score.max if score else None,
            assertion_score=self._assertion.average(),
            term_coverage=self._coverage.average(),
            judge_score=self._judge.average(),
            judge_errors=self._judge_errors,
            metrics={name: average for name, mean in self._metrics.items() if (average := mean.average())},
            latency_ms=_percentiles(self._latencies),
            total_tokens=self._tokens,
            cost_usd=self._cost if self._priced else None,
            priced=self._priced,
            judge_cost_usd=self._judge_cost,
            cached=self._cached,
            worst=[case_id for _, case_id in worst],
            worst_positions=[position for position, _ in worst],
            fields=self._fields.figures(),
            classes=self._classes.classes(),
            faults=dict(self._faults.most_common()),
            flaky=self._flaky,
            flaky_count=self._flaky_count,
        )


def _rank(row: Score) -> list[float]:
    passed = PASS_VALUES.get(row.status)
    measures = (None if passed is None else row.score, passed, row.judge_score, row.term_coverage)
    return [inf if value is None else value for value in measures]


def _percentiles(counts: dict[int, int]) -> Latency | None:
    """By nearest rank, so each is a time that some call took."""
    if not counts:
        return None
    times = sorted(counts)
    running = list(accumulate(counts[time] for time in times))
    p50, p90, p95, p99 = (times[bisect_left(running, running[-1] * rank / 100)] for rank in (50, 90, 95, 99))
    return Latency(p50=p50, p90=p90, p95=p95, p99=p99, max=times[-1], count=running[-1])
