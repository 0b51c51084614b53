import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptgauge.model.errors import InvalidInput
from tests.checks.grading import graded
from tests.support.made_runs import made_run

INVOICE = {"total": 12.5, "paid": True, "payee": {"name": "Acme", "vat": None}, "lines": [1, 2]}


def classes_of(pairs):
    results = [{"status": "ungraded", "output": output} if output else "E" for _, output in pairs]
    return made_run(results, case=lambda n: {"expected": pairs[n][0]}).run.summary.variants[0].classes


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from("abcdxy")), min_size=1, max_size=40))
def test_class_figures_are_those_of_scikit_learn(pairs):
    from sklearn import metrics

    expected, outputs = zip(*pairs, strict=True)
    labels = sorted(set(expected))
    theirs = metrics.precision_recall_fscore_support(expected, outputs, labels=labels, zero_division=0)
    matrix = metrics.confusion_matrix(expected, outputs, labels=[*labels, "none"])

    classes = classes_of(pairs)

    ours = {one.label: (one.precision, one.recall, one.f1, one.support) for one in classes.labels}
    assert ours == {label: pytest.approx(figures) for label, *figures in zip(labels, *theirs, strict=True)}
    assert classes.macro_f1 == pytest.approx(
        metrics.f1_score(expected, outputs, labels=labels, average="macro", zero_division=0)
    )
    assert {(one.expected, one.predicted): one.count for one in classes.confusions if one.predicted} == {
        (a, b): matrix[i][j] for i, a in enumerate(labels) for j, b in enumerate(labels) if i != j and matrix[i][j]
    }


def test_labels_match_as_exact_does_and_errors_are_left_out():
    classes = classes_of([("Billing", " billing\n"), ("Billing", None), ("Post", "POST")])

    assert (classes.macro_f1, [one.support for one in classes.labels]) == (1, [1, 1])


def test_prose_and_more_than_200_answers_are_not_classes():
    assert len(classes_of([(str(n), "0") for n in range(200)]).labels) == 200
    assert classes_of([(str(n), "0") for n in range(201)]) is None
    assert classes_of([("a", "a"), ("word " * 50, "a")]) is None


@pytest.mark.parametrize(
    ("output", "wrong"),
    [
        (json.dumps(INVOICE | {"more": 1}), []),
        (f"Here:\n```json\n{json.dumps(INVOICE)}\n```", []),
        (json.dumps(INVOICE | {"total": "12.5", "paid": 1, "lines": [2, 1]}), ["total", "paid", "lines"]),
        (json.dumps(INVOICE | {"payee": {"name": "Acme"}}), ["payee.vat"]),
        ("No idea.", ["total", "paid", "payee.name", "payee.vat", "lines"]),
    ],
)
def test_json_fields_scores_the_share_of_right_fields(output, wrong):
    result = graded(output, {"type": "json-fields"}, expected=json.dumps(INVOICE))

    assert [path for path, mark in result.metrics.items() if not mark] == wrong
    assert (result.score, result.status) == (pytest.approx(1 - len(wrong) / 5), "failed" if wrong else "passed")


@pytest.mark.parametrize("value", [{}, [1], "text", {"a.b": 1, "a": {"b": 2}}, {str(n): n for n in range(201)}])
def test_json_fields_refuses_what_it_could_not_compare(value):
    with pytest.raises(InvalidInput, match="json-fields"):
        graded("{}", {"type": "json-fields", "value": value})


def test_fields_get_a_table_and_a_template_keeps_its_variables_type(cli):
    tests = [{"vars": {"n": n, "text": json.dumps({"id": n, "cost": min(n, 1)})}} for n in range(4)]
    check = {"type": "json-fields", "value": {"id": "{{n}}", "cost": "{{n}}"}}

    ran, document = cli.evaluate(tests, defaultTest={"assert": [check]})

    assert [(one["path"], one["accuracy"]) for one in document["summary"]["variants"][0]["fields"]] == [
        ("cost", 0.5),
        ("id", 1),
    ]
    assert "weakest cost 50%" in ran.stdout
    assert (
        '"metric": "metric:cost"'
        in cli("compare", "results.json", "results.json", "--metric", "metric:cost", "--json").stdout
    )


def test_every_report_shows_the_confusions_as_text(cli):
    pairs = [("<b>", "<b>"), ("<b>", "post"), ("post", "post"), ("post", "dunno")]
    tests = [{"vars": {"text": text}, "assert": [{"type": "equals", "value": label}]} for label, text in pairs]

    ran, _ = cli.evaluate(tests, "-o", "r.html", "-o", "r.md", "--verbose")

    page, comment = ((cli.path / name).read_text("utf-8") for name in ("r.html", "r.md"))
    assert all("(no label)" in text and "66.7%" in text for text in (ran.stdout, page, comment))
    assert "<b>" not in page
    assert "| `<b>` | `post` | 1 |" in comment
