import asyncio

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from promptgauge.model.errors import InvalidInput
from promptgauge.sandbox.errors import Runaway
from promptgauge.sandbox.javascript import run_javascript
from promptgauge.sandbox.patterns import search

ESCAPES = r"\d \D \w \W \s \S \b \B \1 \0 \x61 \u00e9 \cJ \p \A \. \\ \-"
GROUPS = r"[^ [a-c] [^\s] [\w-a] [] [^] [\b] {2} {1,} {,2} {2,1} (a) (?:a|b) (?=a) (?!b) (?<=a) (?<!a+) (?i:a) (?m:^b$)"
PIECES = [*"ab1A .^$|*+?()[]{}-é😀\n", *ESCAPES.split(), *GROUPS.split()]
IN_JAVASCRIPT = "try { const r = new RegExp(output); return context.map(t => r.test(t)) }\ncatch { return null }"


@settings(max_examples=600)
@given(
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join),
    st.lists(st.text("ab1A -é😀\n\r\xa0{}", max_size=4), min_size=8, max_size=8),
)
@example("a$", ["a\n"])
@example(r"(a)?\1b", ["b"])
def test_a_pattern_means_what_it_means_to_a_javascript_engine(pattern, texts):
    try:
        ours = [search(pattern, text) for text in texts]
    except InvalidInput:
        ours = None
    assert ours == run_javascript(IN_JAVASCRIPT, "default", [pattern, texts], None)


def test_a_pattern_too_large_to_compile_is_refused():
    with pytest.raises(InvalidInput, match="terms"):
        search("((a{999}){999}){999}", "a")


def test_a_pattern_that_keeps_running_away_is_not_tried_again_in_that_run():
    async def run():
        details = []
        for _ in range(1000):
            with pytest.raises(Runaway) as stopped:
                search("^(a|aa)+$", "a" * 80 + "!")
            details.append(stopped.value.detail)
        return details, search("b", "abc")

    details, other_pattern = asyncio.run(run())

    assert sum(not detail.startswith("Not tried") for detail in details) == 3
    assert other_pattern
    assert search("^(a|aa)+$", "aaa")
