import subprocess
import sys

import promptgauge

TESTS = """
import promptgauge

def run():
    cases = [{"input": f"question {n}", "expected": "right"} for n in range(12)]
    return promptgauge.evaluate(cases=cases, models=lambda prompt: f"wrong on {prompt}", checks="exact")

def test_directly():
    assert run()

def test_by_its_property():
    outcome = run()
    assert outcome.passed

def test_something_else():
    outcome = run()
    assert 1 + 1 == 3
"""


def test_a_failed_assertion_lists_the_failing_cases(tmp_path):
    (tmp_path / "test_prompt.py").write_text(TESTS)

    done = subprocess.run([sys.executable, "-m", "pytest", "-rN"], cwd=tmp_path, capture_output=True, text=True)

    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    start = lines.index("E FAILED question 0")
    assert lines[start + 1 : start + 3] == [
        *("E output: wrong on question 0", 'E reason: exact: The output is not "right".'),
    ]
    assert lines.count("E FAILED question 9") == done.stdout.count("and 2 more: promptgauge show") == 2


def test_a_notebook_gets_a_table_with_failures_first_and_users_text_as_text():
    cases = [{"input": "fine", "expected": "fine"}, {"input": "<script>x</script>", "expected": "other"}]

    page = promptgauge.evaluate(cases=cases, models="echo", checks="exact")._repr_html_()

    assert "<script>" not in page
    assert page.index("<table>") < page.index("&lt;script&gt;") < page.index(">fine</td>")
