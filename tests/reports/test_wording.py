import pytest

from promptgauge.model.wording import cost, duration, interval, p_value, percent, points


@pytest.mark.parametrize(
    ("form", "value", "shown"),
    [
        (percent, 0.85, "85%"),
        (percent, 2 / 3, "66.7%"),
        (percent, 0.99999, ">99.9%"),
        (percent, 0.00001, "<0.1%"),
        (percent, None, "–"),
        (interval, (0.6396, 0.9476), "64–94.8%"),
        (points, -0.11, "-11.0"),
        (points, 0.0002, "+0.02"),
        (p_value, 0.04999, "p = 0.049"),
        (p_value, 0.0004, "p < 0.001"),
        (cost, 0.00002, "<$0.0001"),
        (cost, 1234.5, "$1,234.50"),
        (duration, 1260, "1.3 s"),
    ],
)
def test_rounding_never_changes_what_a_figure_means(form, value, shown):
    assert form(value) == shown
