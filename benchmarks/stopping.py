"""How many calls stopping early saves, and how often it is wrong. It counts calls, so any machine will do.

python benchmarks/stopping.py                     # simulated labels
python benchmarks/stopping.py --labels wins.tsv   # a model a line: its name, a tab, and a 0 or 1 for each case
python benchmarks/stopping.py --errors            # false verdicts, and gates that let a regression through
python benchmarks/stopping.py --confirm           # the real commands make the calls that the simulation counts
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
from harness import fake_provider

from promptgauge.analysis.sequential import early_interval, final_p
from promptgauge.analysis.statistics import ALPHA, difference_interval, holm, sign_flip
from promptgauge.engine.race import contenders
from promptgauge.engine.stopping import Evidence, clears, looks, settled, verdicts_so_far

GAPS = [(0, 1), (1, 3), (3, 5), (5, 10), (10, 12), (12, 20), (20, 40), (40, 101), (10, 101), (0, 101)]
MARGIN = 0.03
random = np.random.default_rng(0)


def tallies(differences):
    """At each look, how many cases there are and each comparison's count of differences."""
    counts, start = [Counter() for _ in differences], 0
    rows = np.round(differences, 12).tolist()
    for seen in looks(len(rows[0])):
        for counted, row in zip(counts, rows, strict=True):
            counted.update(row[start:seen])
        start = seen
        yield seen, counts


def signs(counts, test):
    totals = (sum(value * cases for value, cases in each.items()) for each in counts)
    found = zip(totals, holm([test(each) for each in counts]), strict=True)
    return ["inconclusive" if p >= ALPHA else "better" if total > 0 else "worse" for total, p in found]


def stopped(differences, *, resumed=False):
    """The cases run, and the verdicts. With `resumed`, an inconclusive stop is followed by the rest."""
    total = len(differences[0])
    for seen, counts in tallies(differences):
        if seen < total and (reason := settled(Evidence(seen, total, counts))) and (reason == "verdict" or not resumed):
            return seen, verdicts_so_far(counts, seen / total)
    return total, signs(counts, final_p)


def picked(labels):
    """The calls made, and the winner's row."""
    total, values, calls, start = labels.shape[1], {row: {} for row in range(len(labels))}, 0, 0
    for seen in looks(total):
        for row, known in values.items():
            known.update(enumerate(labels[row, start:seen].tolist(), start))
        calls, start = calls + len(values) * (seen - start), seen
        still_in = contenders(values, seen / total, MARGIN)
        if len(still_in) == 1:
            break
        values = {row: known for row, known in values.items() if row in still_in}
    return calls, still_in[0]


def simulated_labels(rates, cases=800):
    """Models agree in part on which cases are hard."""
    ease = random.normal(size=cases) + random.normal(size=(len(rates), cases))
    return (ease.argsort(axis=1).argsort(axis=1) >= cases * (1 - np.array(rates)[:, None])).astype(float)


def savings(labels, seeds):
    total, trials = labels.shape[1], []
    for one, other in combinations(labels, 2):
        whole = signs([Counter((other - one).tolist())], sign_flip)
        for _ in range(seeds):
            cases, verdicts = stopped([random.permutation(other - one)])
            trials.append((abs(other.mean() - one.mean()) * 100, cases, verdicts == whole))
    gaps, cases, agreed = map(np.array, zip(*trials, strict=True))
    print("| Points apart | Pairs | Fewer calls | The whole run's verdict |\n|---|---|---|---|")
    for low, high in GAPS:
        if (among := (gaps >= low) & (gaps < high)).any():
            name = f"{low} to {high}" if high <= 100 else f"{low} or more"
            print(
                f"| {name} | {among.sum() // seeds} | {total / cases[among].mean():.1f}x | {agreed[among].mean():.1%} |"
            )


def races(name, fields):
    fields = [field[:, random.permutation(field.shape[1])] for field in fields]
    results = [picked(field) for field in fields]
    right = [f[winner].mean() >= f.mean(axis=1).max() - MARGIN for f, (_, winner) in zip(fields, results, strict=True)]
    fewer = sum(field.size for field in fields) / sum(calls for calls, _ in results)
    print(f"pick, {name}: {fewer:.1f}x fewer calls, right in {np.mean(right):.1%} of {len(fields):,}")


def alike(cases, variants=2, repeats=1, scores=False):
    """Differences between variants that are truly the same, on cases of varied difficulty."""
    chance, tries = random.uniform(0.1, 0.9, cases), 5 if scores else repeats
    values = random.binomial(tries, chance, (variants, cases)) / tries
    return values[1:] - values[0]


def lopsided(cases):
    """Scores with the same mean, where many small gains balance a few large losses."""
    return np.where(random.random((1, cases)) < 0.2, -0.8, 0.2)


def false_verdicts(trials):
    kinds = {
        "Pass or fail": alike,
        "3 repeats": lambda cases: alike(cases, repeats=3),
        "Scores": lambda cases: alike(cases, scores=True),
        "Lopsided scores": lopsided,
        "4 variants": lambda cases: alike(cases, variants=4),
        "Pass or fail, resumed if inconclusive": alike,
    }
    sizes = (20, 100, 1000, 10_000)
    print(f"| No true difference | {' | '.join(f'{size:,} cases' for size in sizes)} |\n{'|---' * 5}|")
    for name, make in kinds.items():
        cells = []
        for size in sizes:
            runs = (stopped(make(size), resumed="resumed" in name)[1] for _ in range(trials))
            cells.append(f"{np.mean([set(verdicts) != {'inconclusive'} for verdicts in runs]):.1%}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def drop_gets_through(differences, max_drop):
    total = len(differences)
    for seen, counts in tallies([differences]):
        if seen < total and settled(Evidence(seen, total, counts, against_baseline=True), max_drop=max_drop):
            return early_interval(counts[0])[0] >= -max_drop
    return difference_interval(counts[0])[0] >= -max_drop


def rate_gets_through(passes, minimum):
    total, running = len(passes), passes.cumsum()
    answers = (clears(running[seen - 1] / seen, seen, total, minimum) for seen in looks(total)[:-1])
    return next((answer for answer in answers if answer is not None), passes.mean() >= minimum)


def gates(trials):
    for cases in (100, 1000, 10_000):
        before, after, short = simulated_labels([0.85, 0.75, 0.83], cases)
        dropped = np.mean([drop_gets_through(random.permutation(after - before), 0.02) for _ in range(trials)])
        under = np.mean([rate_gets_through(random.permutation(short), 0.85) for _ in range(trials)])
        print(f"{cases:,} cases let through: a 10-point drop {dropped:.1%}, a rate 2 points short {under:.1%}")


def confirm(labels, seeds):
    for seed in range(seeds):
        for command, variants in ((["eval", "--stop-early"], 2), (["pick"], min(6, len(labels)))):
            field = labels[random.choice(len(labels), variants, replace=False)]
            suite = {
                "prompts": [f"{{{{n}}}} {row} {{{{v{row}}}}}" for row in range(variants)],
                "providers": ["acme/small"],
                "defaultTest": {"assert": [{"type": "contains", "value": "yes"}]},
                "tests": [
                    {"vars": {"n": n} | {f"v{row}": "yes" if label else "no" for row, label in enumerate(column)}}
                    for n, column in enumerate(field.T)
                ],
            }
            with tempfile.TemporaryDirectory() as folder, fake_provider() as fake:
                Path(folder, "promptgauge.yaml").write_text(json.dumps(suite))
                line = [sys.executable, "-m", "promptgauge_cli", *command, "--seed", str(seed), "-o", "run.json"]
                env = os.environ | fake.env | {"PROMPTGAUGE_HOME": folder}
                subprocess.run(line, cwd=folder, env=env, stdout=subprocess.DEVNULL, check=False)
                cases, made = json.loads(Path(folder, "run.json").read_text())["cases"], fake.stats()["requests"]
            field = field[:, [int(case["variables"]["n"]) for case in cases]]
            counted = picked(field)[0] if command == ["pick"] else 2 * stopped(field[1:] - field[0])[0]
            print(f"{command[0]}, seed {seed}: the provider counted {made:,} calls, and the simulation {counted:,}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--seeds", type=int, help="orders for each pair [50], trials [2000], or real runs [3]")
    parser.add_argument("--errors", action="store_true")
    parser.add_argument("--confirm", action="store_true")
    options = parser.parse_args()
    labels = simulated_labels([0.45, 0.6, 0.7, 0.74, 0.8, 0.8, 0.82, 0.85, 0.91, 0.95])
    if options.labels:
        labels = np.array([[*map(float, line.split("\t")[1])] for line in options.labels.read_text().splitlines()])
    if options.confirm:
        confirm(labels, options.seeds or 3)
    elif options.errors:
        false_verdicts(options.seeds or 2000)
        gates(options.seeds or 2000)
        for behind in (0.05, 0.032):
            fields = [simulated_labels([0.8] * 5 + [0.8 + behind]) for _ in range(options.seeds or 2000)]
            races(f"five variants {behind * 100:g} points behind a sixth", fields)
    else:
        savings(labels, options.seeds or 50)
        if len(labels) >= 6:
            races("six at random", [labels[random.choice(len(labels), 6, replace=False)] for _ in range(1000)])


if __name__ == "__main__":
    main()
