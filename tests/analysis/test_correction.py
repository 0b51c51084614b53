import numpy as np
import pytest

from promptgauge.analysis.correction import Sample, corrected_rate
from promptgauge.analysis.statistics import wilson

# The mark, and the judge's verdict.
PAIRINGS = [(1, True), (1, False), (0, True), (0, False)]
# The shares of good and of bad outputs that it grades rightly.
JUDGES = {"even": (0.9, 0.9), "lenient": (0.98, 0.5), "harsh": (0.75, 0.97), "blind": (0.9, 0.1)}


def sample(counts, unmarked_passes, unmarked):
    marked = [pairing for pairing, number in zip(PAIRINGS, counts, strict=True) for _ in range(number)]
    outputs = len(marked) + unmarked
    return Sample(marked, unmarked_passes + counts[0] + counts[2], outputs, outputs)


def simulated(marks, rate, judge, outputs=1000, trials=3000):
    good, bad = JUDGES[judge]
    chances = [rate * good, rate * (1 - good), (1 - rate) * (1 - bad), (1 - rate) * bad]
    random = np.random.default_rng(marks)
    counts = random.multinomial(marks, chances, trials).tolist()
    passes = random.binomial(outputs - marks, chances[0] + chances[2], trials).tolist()
    return [sample(*each, outputs - marks) for each in zip(counts, passes, strict=True)]


def coverage(marks, rate, judge):
    return np.mean([low <= rate <= high for _, (low, high) in map(corrected_rate, simulated(marks, rate, judge))])


@pytest.mark.parametrize(
    ("counts", "unmarked_passes", "unmarked", "estimate"),
    [
        ([184, 0, 17, 58], 1511, 1918, 0.7202149144739863),
        ([29, 0, 4, 2], 1530, 1633, 0.8239133063292298),
        ([111, 16, 16, 43], 1497, 2170, 0.6867617160448054),
        ([80, 7, 13, 1], 639, 696, 0.8613861386138614),
        ([58, 16, 65, 68], 790, 1339, 0.35646648842780226),
    ],
)
def test_the_estimate_is_ppi_pythons(counts, unmarked_passes, unmarked, estimate):
    """As `ppi_mean_pointestimate` of ppi-python 0.2.3 gave them."""
    assert corrected_rate(sample(counts, unmarked_passes, unmarked))[0] == pytest.approx(estimate, abs=1e-12)


@pytest.mark.parametrize("marks", [30, *(pytest.param(more, marks=pytest.mark.slow) for more in (45, 60, 100, 300))])
def test_the_interval_covers_the_true_rate_whatever_the_judges_bias(marks):
    found = {(rate, judge): coverage(marks, rate, judge) for rate in (0.5, 0.77, 0.9, 0.95) for judge in JUDGES}

    assert {setting: share for setting, share in found.items() if share < 0.93} == {}


@pytest.mark.parametrize("rate", [0.5, 0.77, 0.95])
def test_a_good_judge_narrows_the_interval_of_a_hundred_marks(rate):
    samples = simulated(100, rate, "even", trials=500)

    with_judge = np.diff([corrected_rate(one)[1] for one in samples]).mean()
    alone = np.diff([wilson(sum(mark for mark, _ in one.marked) / 100, 100) for one in samples]).mean()

    assert with_judge < 0.95 * alone


@pytest.mark.parametrize("counts", [[1, 0, 0, 0], [0, 0, 1, 0], [30, 0, 0, 0], [0, 0, 0, 30], [1, 0, 0, 29]])
@pytest.mark.parametrize(("passes", "unmarked"), [(0, 0), (0, 500), (499, 500)])
def test_no_sample_gives_certainty_or_leaves_the_scale(counts, passes, unmarked):
    rate, (low, high) = corrected_rate(sample(counts, passes, unmarked))

    assert 0 <= low <= rate <= high <= 1
    assert high - low > 0.02
