import random

import pytest

from promptgauge.checks.check import terms
from tests.checks.grading import graded


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("1,000", ["1,000"]),
        ("$1,000.50,net", ["$1,000.50", "net"]),
        ("1,00,000", ["1,00,000"]),
        ("1, 000", ["1", "000"]),
        ("1,2,3", ["1", "2", "3"]),
        ("200,404,5000", ["200", "404", "5000"]),
        (r'a\, b, "c, d"', ["a, b", "c, d"]),
    ],
)
def test_a_comma_splits_terms_unless_it_is_in_a_number_or_quoted(text, read):
    assert terms(text, whole_numbers=True) == read


@pytest.mark.parametrize("kind", ["contains-any", "icontains-any"])
def test_a_check_splits_numbers_at_every_comma(kind):
    assert graded("Error 500", {"type": kind, "value": "404,500"}).status == "passed"
    assert graded("Error 500", {"type": f"not-{kind}", "value": "404,500"}).status == "failed"


def test_any_list_of_words_and_grouped_numbers_reads_back():
    rng = random.Random(7)
    for _ in range(300):
        listed = [rng.choice(["red", f"{rng.randrange(10 ** rng.randint(1, 12)):,}"]) for _ in range(rng.randint(1, 5))]

        assert terms(", ".join(listed), whole_numbers=True) == listed
