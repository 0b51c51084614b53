import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptgauge.analysis.calibration import calibrate
from promptgauge.model.errors import InvalidInput
from promptgauge.model.results.calibration import Judged


def judged(pairs):
    return [Judged(id=str(n), label=label, score=score) for n, (label, score) in enumerate(pairs)]


def test_agreement_kappa_and_the_confusion_matrix():
    found = calibrate(judged([(True, 1)] * 20 + [(True, 0)] * 5 + [(False, 1)] * 10 + [(False, 0)] * 15))

    assert found.sentence == "The judge agrees on 35 of 50 outputs (70%), more often than chance (kappa 0.40)."
    assert found.confusion.model_dump() == {"truePass": 20, "falseFail": 5, "falsePass": 10, "trueFail": 15}
    assert len(found.disagreements) == 15


def test_a_judge_error_is_neither_agreement_nor_disagreement():
    rows = [*judged([(True, 1), (False, 0), (None, 1)]), *[Judged(id="x", label=False, error="Timed out")] * 2]

    found = calibrate(rows)

    assert (found.total, found.compared, found.errors, found.agreement) == (5, 2, 3, 1)
    assert found.notes == ["3 outputs left out. The commonest error: Timed out"]


def test_a_lenient_judge_gets_a_stricter_threshold_and_its_surest_mistake_comes_first():
    found = calibrate(judged([(False, 0.6), (False, 0.7), (True, 0.8), (True, 0.9)]))

    assert (found.agreement, found.best_threshold.value, found.best_threshold.agreement) == (0.5, 0.8, 1)
    assert [row.id for row in found.disagreements] == ["1", "0"]
    assert found.notes == ["The judge passed every output."]
    assert "not clearly more often than chance" in found.sentence


def test_the_judges_own_verdict_wins_over_its_score():
    assert calibrate([Judged(id="a", label=False, score=0.9, passed=False)]).agreement == 1


def test_labels_that_are_all_alike_give_no_kappa():
    found = calibrate(judged([(True, 1)] * 4))

    assert (found.kappa, found.kappa_interval) == (None, None)
    assert "same label" in found.notes[0]


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 10).map(lambda n: n / 10)), min_size=1, max_size=25))
def test_no_score_makes_a_better_threshold_than_the_best(pairs):
    best = calibrate(judged(pairs)).best_threshold

    assert calibrate(judged(pairs), best.value).agreement == best.agreement
    assert all(calibrate(judged(pairs), score).agreement <= best.agreement for _, score in pairs)


def test_only_errors_is_an_error():
    with pytest.raises(InvalidInput, match="Timed out"):
        calibrate([Judged(id="a", label=True, error="Timed out")])


def test_a_judge_that_does_worse_than_chance_is_said_to():
    found = calibrate(judged([(True, 1)] * 5 + [(True, 0)] * 20 + [(False, 1)] * 20 + [(False, 0)] * 5))

    assert found.sentence.endswith("less often than chance (kappa -0.60).")
