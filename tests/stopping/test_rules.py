"""The error rates of the rules, worked out exactly where outcomes are a pass or a fail."""

from collections import Counter, defaultdict
from math import comb
from random import Random

import pytest

from promptgauge.analysis.sequential import early_interval, early_p, final_p, passes_and_fails
from promptgauge.analysis.statistics import ALPHA
from promptgauge.engine.race import contenders
from promptgauge.engine.stopping import Evidence, clears, looks, settled


@pytest.mark.parametrize("total", [20, 100, 300, 800])
def test_with_no_true_difference_at_most_5_percent_of_runs_reach_a_verdict(total):
    """Every case changes, and no run stops as inconclusive, as if each that did were resumed."""
    going, false, before = {0: 1.0}, 0.0, 0
    for seen in looks(total):
        step, spread = seen - before, defaultdict(float)
        for more in range(step + 1):
            weight = comb(step, more) / 2**step
            for improved, chance in going.items():
                spread[improved + more] += chance * weight
        test = final_p if seen == total else early_p
        going = {up: chance for up, chance in spread.items() if test({1.0: up, -1.0: seen - up}) >= ALPHA}
        false, before = 1 - sum(going.values()), seen
    assert 0.01 < false <= 0.05


@pytest.mark.parametrize(("total", "loss"), [(20, 0.6), (20, 0.7), (20, 0.8), (30, 0.8), (50, 0.9), (100, 0.95)])
def test_many_small_gains_that_balance_a_few_large_losses_seldom_reach_a_verdict(total, loss):
    gain = round(1 - loss, 2)
    false = sum(
        comb(total, losses) * gain**losses * loss ** (total - losses)
        for losses in range(total + 1)
        if final_p({gain: total - losses, -loss: losses}) < ALPHA
    )
    assert 0.005 < false <= 0.05


def test_a_small_steady_drop_in_scores_still_reaches_a_verdict():
    assert final_p({-0.1: 15, 0.05: 3, 0.0: 2}) < ALPHA


def test_a_rate_2_points_under_the_minimum_is_seldom_let_through():
    random, through = Random(0), 0
    for _ in range(200):
        passes = random.sample([1] * 415 + [0] * 85, 500)
        answers = (clears(sum(passes[:seen]) / seen, seen, 500, 0.85) for seen in looks(500))
        through += next(answer for answer in answers if answer is not None)
    assert through <= 4


def test_the_interval_at_a_stop_holds_the_true_difference():
    random, missed = Random(0), 0
    for _ in range(200):
        differences = random.choices([1.0, -0.5, 0.0], [0.3, 0.2, 0.5], k=400)
        counts = (Evidence(seen, 400, [Counter(differences[:seen])]) for seen in looks(400))
        low, high = early_interval(next(each for each in counts if settled(each)).differences[0])
        missed += not low <= 0.2 <= high
    assert missed <= 10


def test_passes_alone_never_claim_certainty():
    low, high = early_interval(passes_and_fails(1.0, 20), 0.0)
    assert (0.7 < low < 0.8, high) == (True, 1.0)


def test_no_change_is_not_called_inconclusive_while_a_few_regressions_could_be_waiting():
    stop = next(seen for seen in looks(1000) if settled(Evidence(seen, 1000, [{0.0: seen}], against_baseline=True)))
    assert 500 < stop < 650


def test_a_race_seldom_loses_the_best_to_five_variants_that_are_just_outside_the_margin():
    random, wrong = Random(0), 0
    for _ in range(150):
        labels = {name: random.sample([1.0] * n + [0.0] * (400 - n), 400) for name, n in enumerate([320] * 5 + [333])}
        racing = list(labels)
        for seen in looks(400):
            racing = contenders({name: dict(enumerate(labels[name][:seen])) for name in racing}, seen / 400, 0.03)
            if len(racing) == 1:
                break
        wrong += racing != [5]
    assert wrong <= 7
