from xml.etree.ElementTree import fromstring

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptgauge.reports.html.charts import Point, Series, history_chart, interval_chart, line_chart, slice_chart
from tests.support.made_runs import made_run


def marks(svg, kind):
    return fromstring(svg).findall(f".//*[@class='chart-{kind}']")


def test_an_interval_is_drawn_to_scale_and_said_in_words():
    svg = interval_chart(made_run({"a": "P" * 17 + "FFF", "b": "E" * 20}).run.summary.variants)

    zero, *_, one = (float(tick.get("x")) for tick in marks(svg, "tick"))
    (bar,), (dot,) = marks(svg, "interval"), marks(svg, "point")
    shares = [(float(x) - zero) / (one - zero) for x in (bar.get("x1"), dot.get("cx"), bar.get("x2"))]
    assert shares == pytest.approx([0.6396, 0.85, 0.9476], abs=1e-3)
    assert fromstring(svg).findtext("desc") == "a: 85% (64–94.8%). b: nothing graded."


def test_a_missing_score_breaks_the_line_instead_of_falling_to_zero():
    points = [Point("1", 0.4), Point("2", 0.6), Point("3", None), Point("4", 0.8)]

    svg = line_chart("Score by iteration", [Series("Score", points)], threshold=0.8)

    assert [len(line.get("points").split()) for line in marks(svg, "line")] == [2, 1]
    assert marks(svg, "threshold")[0].get("y1") == marks(svg, "point")[-1].get("cy")


def test_history_joins_runs_of_one_variant_whatever_its_name():
    svg = history_chart([made_run({"old": "PF"}).run, made_run({"new": "PP"}).run])

    assert [len(marks(svg, kind)) for kind in ("line", "band", "point")] == [1, 1, 2]


def test_with_nothing_to_draw_there_is_no_chart():
    run = made_run("UE").run

    assert {interval_chart(run.summary.variants), slice_chart([]), history_chart([run]), history_chart([])} == {""}


@given(st.text(min_size=1) | st.just('"><script style="x">'))
def test_any_label_stays_text(label):
    run = made_run({label: "PF", f"{label}2": "PP"}, case=lambda n: {"metadata": {label: label}}).run
    variants = run.summary.variants

    for svg in (interval_chart(variants), slice_chart(variants[0].slices), history_chart([run])):
        elements = list(fromstring(svg).iter())
        assert not {element.tag for element in elements} & {"script", "style"}
        assert not any("style" in element.attrib for element in elements)
