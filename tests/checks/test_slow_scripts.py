import asyncio

from promptgauge.checks.scoring import grade
from tests.checks.grading import LOCAL, VARIANT, case_with, graded, result_of

BUSY = "const until = Date.now() + 200; while (Date.now() < until); return true"


def test_a_slow_javascript_check_holds_up_no_other_case():
    graded("a", {"type": "javascript", "value": BUSY})  # so that a worker is waiting
    finished = []

    async def check(kind, value):
        result = result_of("a")
        await grade(result, case_with({"type": kind, "value": value}), VARIANT, LOCAL, None, None)
        finished.append((kind, result.status))

    async def both():
        await asyncio.gather(check("javascript", BUSY), check("contains", "a"))

    asyncio.run(both())
    assert finished == [("contains", "passed"), ("javascript", "passed")]
