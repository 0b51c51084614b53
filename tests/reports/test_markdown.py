import re

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from promptgauge.analysis.compare import compare
from promptgauge.analysis.gate import apply_gate
from promptgauge.reports.files.write import FORMATS
from promptgauge.reports.report import Report
from tests.support.made_runs import LETTERS, made_run

PIECES = ["@team", "#12", "<img src=x>", "[a](b)", "`", "``", "|", "\\", "**", "\n\n", "# ", "- ", "1. ", "> ", "~~"]


def comment(view, **options):
    return b"".join(FORMATS[".md"].render(Report(view, **options))).decode()


def parsed_with(text):
    failure = {**LETTERS["F"], "output": text, "metrics": {text: 0.5}}
    outcomes = {"old": "P" * 7, text: [failure] * 6 + [{"status": "error", "error": text}]}
    view = made_run(outcomes, case=lambda n: {"name": text, "metadata": {text: text}}, suite_name=text, notes=[text])
    source = comment(view, gate=apply_gate(view.run))
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(source)


def structure(blocks):
    inline = [token.type for block in blocks for token in block.children or [] if token.type != "text"]
    return [block.type for block in blocks], inline


def test_the_verdict_comes_first_then_the_gate_and_the_regressed_cases():
    view = made_run("F" * 14 + "PPP")
    comparison = compare(made_run("P" * 14 + "FFF"), view)

    text = comment(view, comparison=comparison, gate=apply_gate(view.run, comparison=comparison))

    assert text.startswith("### Worse: 14 cases regressed and 3 improved (p = 0.01).\n\n**Gate failed**")
    assert "(10 of 14)" in text
    assert "| `case 0` | 0% | `wrong` | `equals: Expected right` |" in text


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map(lambda pieces: "".join(pieces) + "x"))
@example("https://example.com www.example.com :tada: <3@example.com>")
@example("a\\|b")
def test_users_text_makes_no_markup_mention_or_link(text):
    blocks = parsed_with(text)

    prose = [token.content for block in blocks for token in block.children or [] if token.type == "text"]
    assert structure(blocks) == structure(parsed_with("plain"))
    assert not re.search(r"[@#]\w|://|www\.|:tada", " ".join(prose))


def test_a_huge_run_fits_in_a_comment():
    failure = {**LETTERS["F"], "output": "長" * 5000}

    text = comment(made_run({f"variant {n}": [failure] * 10 for n in range(60)}))

    assert len(text.encode()) < 65_536
    assert text.endswith("prints the rest.\n")
