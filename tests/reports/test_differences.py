import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptgauge.reports.html.differences import differences


def changed(before, after):
    return [[span.text for span in side if span.changed] for side in differences(before, after)]


@pytest.mark.parametrize(
    ("before", "after", "marked"),
    [
        ("Ships on Monday.", "Ships on Friday.", [["Monday"], ["Friday"]]),
        ("It is very good.", "It is quite bad.", [["very good"], ["quite bad"]]),
        ("the cat sat", "cat sat down", [["the "], [" down"]]),
        ("今天天气很好", "今天天气不好", [["很"], ["不"]]),
        ("यह किताब है", "यह कहानी है", [["किताब"], ["कहानी"]]),
        ("same", "same", [[], []]),
        ("", "new", [[], ["new"]]),
    ],
)
def test_only_the_words_that_differ_are_marked(before, after, marked):
    assert changed(before, after) == marked


@given(st.text("ab 好\n."), st.text("ab 好\n.") | st.text())
def test_spans_join_up_to_their_text_and_unmarked_words_are_shared(before, after):
    sides = differences(before, after)

    old, new = ("".join(span.text for span in side if not span.changed).replace(" ", "") for side in sides)
    assert ["".join(span.text for span in side) for side in sides] == [before, after]
    assert old == new


def test_three_edits_are_found_in_100_kilobytes():
    rng = random.Random(1)
    words = [f"w{rng.randrange(1000)}" for _ in range(20_000)]
    edited = ["EDIT" if index in (3, 10_000, 19_990) else word for index, word in enumerate(words)]

    assert changed(" ".join(words), " ".join(edited))[1] == ["EDIT"] * 3
