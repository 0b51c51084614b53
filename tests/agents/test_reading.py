import pytest

from promptgauge.reports.parting import parting_of
from tests.checks.grading import result_of

APP = """
def book(seat):
    return {{"toolCalls": [{{"name": "find"}}, {{"name": "book", "arguments": {{"seat": seat}}}}]}}

def call_api(prompt, options, context):
    return {{"output": "Booked.", **book({seat})}}
"""
CHECK = {"type": "trajectory:tool-args-match", "value": {"name": "book", "args": {"seat": "1A"}}, "name": "Right seat"}


def run(cli, seat, *flags, check=CHECK):
    (cli.path / "app.py").write_text(APP.format(seat=seat))
    return cli.evaluate([{"vars": {"text": "q"}, "assert": [check]}], *flags, providers=["file://app.py"])


def test_a_regression_shows_where_the_steps_part_and_the_report_has_them_as_text(cli):
    run(cli, "'1A'")
    done, _ = run(cli, "'<img src=x>'", "-o", "report.html")
    for shown in (done.output, cli("compare", "previous", "latest").output):
        assert 'step 2 was book({"seat":"1A"})' in shown
        assert 'step 2 now book({"seat":"<img src=x>"})' in shown
    page = (cli.path / "report.html").read_text("utf-8")
    assert page.count('<li class="step-tool">') == 2
    assert "Right seat" in page
    assert "&lt;img src=x&gt;" in page
    assert "<img src=x" not in page


def test_a_crashed_model_shows_its_traceback_without_a_key_in_its_code(cli):
    done, document = run(cli, "dict(api_key='written-down-1')['seat']", "-o", "report.html", "-o", "junit.xml")
    assert document["results"][0]["error"].startswith("KeyError: 'seat'\nTraceback (most recent call last):\n")
    for shown in (done.output, (cli.path / "report.html").read_text("utf-8"), (cli.path / "junit.xml").read_text()):
        assert "line 6, in call_api" in shown
        assert "written-down" not in shown


def test_a_crashed_check_shows_its_file_and_traceback(cli):
    (cli.path / "polite.py").write_text("def get_assert(output, context):\n    return 1 / 0\n")
    done, _ = run(cli, "1", check={"type": "python", "value": "file://polite.py"})
    assert "polite.py: ZeroDivisionError" in done.output
    assert 'File "polite.py", line 2, in get_assert' in done.output


def tool(name, **fields):
    return {"type": "tool", "name": name, **fields}


def said(text):
    return {"type": "message", "role": "assistant", "content": text}


@pytest.mark.parametrize(
    ("before", "after", "parting"),
    [
        ([tool("a", arguments={"x": 1, "y": 2})], [tool("a", arguments={"y": 2, "x": 1}, duration_ms=3)], None),
        ([said("One moment."), tool("a")], [said("Wait."), tool("b")], (2, "a()", "b()")),
        ([tool("a"), tool("b")], [tool("a")], (2, "b()", "nothing more")),
        ([tool("a", result=1)], [tool("a", error="Down.")], (1, "a() → 1", "a() → error: Down.")),
        ([said("A"), said("B")], [said("C"), said("B")], (1, "assistant: A", "assistant: C")),
        (None, [tool("a")], None),
    ],
)
def test_two_transcripts_part_at_their_first_real_difference(before, after, parting):
    assert parting_of(result_of("", transcript=before), result_of("", transcript=after)) == parting
