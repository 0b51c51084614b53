"""How often the verdict finds a true difference, and how often it reports one that is not there.

python benchmarks/power.py           the tables of docs/verdicts.md
python benchmarks/power.py --speed   the time to summarise and compare runs of 100,000 results
"""

import argparse
import random
import time
from collections import Counter
from datetime import UTC, datetime
from types import SimpleNamespace

from promptgauge.analysis.compare import compare
from promptgauge.analysis.pairs import Measurement, Pairs
from promptgauge.analysis.summary import summarise
from promptgauge.analysis.verdict import conclude
from promptgauge.model.inputs.variant import Model, Prompt, variants_of
from promptgauge.model.results.result import Score
from promptgauge.model.results.run import Run, RunSpec

SIZES = (10, 50, 200, 500, 1000)
# Of every ten cases, seven always pass, one never does, and two pass half of the time: a pass rate of 80%.
CHANCES = (1.0,) * 7 + (0.0, 0.5, 0.5)
BASELINE_RATE = sum(CHANCES) / len(CHANCES)


def trial(rng, cases, repeat, drop):
    """One comparison, in which the change breaks enough cases to lower the pass rate by `drop`."""

    def reading(chance):
        passes = chance * repeat if chance in (0, 1) else sum(rng.random() < chance for _ in range(repeat))
        return Measurement(passes / repeat, False, 0, 0, 0, 0, 0)

    pairs = Pairs("baseline", "candidate", limit=0)
    for chance in rng.choices(CHANCES, k=cases):
        broken = rng.random() < drop / BASELINE_RATE
        pairs.add("", reading(chance), reading(0.0 if broken else chance))
    return conclude([pairs], "pass", within_run=False, by_outcome=False).comparisons[0]


def shares(cases, repeat, drop, trials):
    """The share of trials with each verdict, and the share that `--max-drop 0.02` lets through."""
    rng, seen = random.Random(f"{cases} {repeat} {drop}"), Counter()
    for _ in range(trials):
        result = trial(rng, cases, repeat, drop)
        seen[result.verdict] += 1
        seen["cleared"] += result.interval[0] >= -0.02
    return Counter({name: number / trials for name, number in seen.items()})


def print_tables(trials):
    found = {
        (drop, repeat): [shares(cases, repeat, drop, trials) for cases in SIZES]
        for drop in (0, 0.05, 0.1, 0.2)
        for repeat in (1, 3)
    }
    for title, outcomes in (
        ("`worse`", ["worse"]),
        ("`better` or `worse`", ["better", "worse"]),
        ("`--max-drop 0.02` holds", ["cleared"]),
    ):
        print(f"\n{title}\n\n| True drop | Repeats | {' | '.join(f'{cases:,} cases' for cases in SIZES)} |")
        print("|---" * (len(SIZES) + 2) + "|")
        for (drop, repeat), row in found.items():
            cells = " | ".join(f"{sum(seen[outcome] for outcome in outcomes):.1%}" for seen in row)
            print(f"| {f'{drop * 100:g} points' if drop else 'none'} | {repeat} | {cells} |")


def made_view(seed, results):
    rng, variants = random.Random(seed), variants_of([Prompt(template="{{input}}")], [Model(id="echo")])
    rows = []
    for n in range(results):
        score, labels = rng.random(), {"category": [f"kind {n % 20}"], "ticket": [str(n)]}
        status = "passed" if score > 0.2 else "failed"
        usage = (rng.randrange(3000), 50, 0.0001, None, False)
        digests = (n, 0, n + 1, True, False, 0, 0)
        rows.append(Score(n, f"c{n}", "echo", status, score, score, 0.5, None, False, *usage, None, labels, *digests))
    run = Run(id=str(seed), suite_id="suite", status="completed", created_at=datetime.now(UTC))
    return SimpleNamespace(run=run, spec=RunSpec(variants=variants), scores=lambda: iter(rows))


def print_speed(results=100_000):
    baseline, candidate = made_view(1, results), made_view(2, results)
    for name, work in (
        ("summarise", lambda: summarise(baseline.scores(), baseline.spec.variants)),
        ("compare by pass", lambda: compare(baseline, candidate)),
        ("compare by score", lambda: compare(baseline, candidate, "score")),
    ):
        start = time.process_time()
        work()
        print(f"{name}: {time.process_time() - start:.2f} s of CPU for {results:,} results a run")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    if options.speed:
        print_speed()
    else:
        print_tables(options.trials)
