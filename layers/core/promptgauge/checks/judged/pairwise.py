"""Asks a judge which of two outputs is better: unnamed, and in both orders, since judges favour a position."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Any

from promptgauge.checks.check import CheckVerdict, NoVerdict, one_text
from promptgauge.checks.check_input import CheckInput
from promptgauge.checks.judge import InvalidVerdict
from promptgauge.checks.judged.briefing import briefing
from promptgauge.checks.judged.graded import GradedCheck
from promptgauge.checks.judged.verdicts import remark, verdict_parser
from promptgauge.model.errors import CallFailed, InvalidInput
from promptgauge.model.results.preference import DEFAULT_PAIRWISE_RUBRIC
from promptgauge.model.results.result import Result
from promptgauge.sandbox.errors import ScriptFailed

WIN, TIE, LOSS = 1.0, 0.5, 0.0
AGREED = "ordersAgreed"
_FOR_THE_FIRST = {"a": WIN, "tie": TIE, "b": LOSS}


class _Pairwise(GradedCheck):
    judge_calls = 2
    rubric: str

    def validate(self) -> None:
        if self.spec.rubric_prompt:
            raise InvalidInput("it takes no rubricPrompt.")

    async def duel(self, subject: CheckInput, own: str, rival: str) -> CheckVerdict:
        """The score is that of `own`."""
        if own == rival:
            return CheckVerdict(True, TIE, "The outputs are identical.")
        second = await self._ask(subject, rival, own)
        first = await self._ask(subject, own, rival)
        if first.score != WIN - second.score:
            return CheckVerdict(True, TIE, "The judge's answer changed with the order.", metrics={AGREED: 0.0})
        reason = f"With this output as B: {second.reason}" if second.reason else ""
        return CheckVerdict(first.score > LOSS, first.score, reason, metrics={AGREED: 1.0})

    async def _ask(self, subject: CheckInput, a: str, b: str) -> CheckVerdict:
        messages = briefing(
            "Decide which of the two outputs better meets the rubric. Their order and their length count for nothing.",
            '{"reason": <a short explanation>, "winner": <"A", "B" or "tie">}',
            {"rubric": self.rubric, "input": subject.input or None, "output_a": a, "output_b": b},
        )
        parse = verdict_parser(("winner",), _read, [a, b, subject.input])
        return await self.judge(subject).ask(self.model, messages, parse)


def _read(found: dict[str, Any]) -> CheckVerdict:
    score = _FOR_THE_FIRST.get(str(found["winner"]).lower().removeprefix("output").strip(" _()."))
    if score is None:
        raise ValueError("Its winner is not A, B or tie.")
    return CheckVerdict(True, score, remark(found))


class Preferred(_Pairwise):
    """Against a given text. A comparison by preference grades each pair with it."""

    type = "preference"
    hint = "A pairwise judge finds the output at least as good as this one."
    example = "It ships on Monday."
    default_threshold = TIE

    def prepare(self, value: Any) -> None:
        self.rival = one_text(value, may_be_empty=True)
        self.rubric = one_text((self.spec.config or {}).get("rubric", DEFAULT_PAIRWISE_RUBRIC))

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        verdict = await self.duel(subject, subject.text, self.rival)
        return self.scored(verdict.score, verdict.reason)._replace(metrics=verdict.metrics)


@dataclass
class _Knockout:
    """Held once for a case, by whichever of its results comes first."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    # The variants that are out, and why.
    losers: dict[str, str] | None = None
    error: str = ""


class SelectBest(_Pairwise):
    """Each variant in turn meets the best so far. Those that tie with the winner pass too."""

    type = "select-best"
    hint = "A pairwise judge finds no other variant's output better by this rubric."
    example = "Is the most helpful"
    # A case's expected text is not a rubric.
    needs_value = False

    def prepare(self, value: Any) -> None:
        if value is None:
            raise InvalidInput("it needs a rubric as its value.")
        self.rubric = one_text(value)

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        contest = subject.contest
        if contest is None or len(contest.variants) < 2:
            raise NoVerdict("It needs the final outputs of two or more variants of one run.")
        answered = {result.variant for result in contest.results if result.output is not None}
        if missing := [name for name in contest.variants if name not in answered]:
            raise NoVerdict(f"{missing[0]} has no output to compare with.")
        knockout: _Knockout = contest.shared.setdefault(self.spec.model_dump_json(), _Knockout())
        async with knockout.lock:
            if knockout.losers is None and not knockout.error:
                try:
                    knockout.losers = await self._losers(subject, contest.results)
                except (CallFailed, InvalidVerdict, ScriptFailed) as error:
                    knockout.error = error.detail
        if knockout.losers is None:
            raise NoVerdict(knockout.error)
        if (why := knockout.losers.get(subject.variant.name)) is not None:
            return CheckVerdict(False, 0.0, why)
        tied = len(contest.variants) - len(knockout.losers) - 1
        return CheckVerdict(
            True, 1.0, f"It tied for best with {tied} more." if tied else "The judge found it the best."
        )

    async def _losers(self, subject: CheckInput, results: list[Result]) -> dict[str, str]:
        by_text: dict[str, list[str]] = {}
        for result in results:
            by_text.setdefault(await self._text(subject, result), []).append(result.variant)
        leaders = [next(iter(by_text))]
        losers: dict[str, str] = {}
        for text in list(by_text)[1:]:
            verdict = await self.duel(subject, text, leaders[0])
            why = verdict.reason.removeprefix("With this output as B: ")
            if verdict.score == TIE:
                leaders.append(text)
                continue
            winner, beaten = (text, leaders) if verdict.score == WIN else (leaders[0], [text])
            shown_as = "B" if verdict.score == WIN else "A"
            reason = f"The judge preferred {by_text[winner][0]}, shown as {shown_as}. {why}".strip()
            losers |= {name: reason for other in beaten for name in by_text[other]}
            leaders = [text] if verdict.score == WIN else leaders
        return losers

    async def _text(self, subject: CheckInput, result: Result) -> str:
        rival = replace(subject, result=result).holding(result.output)
        return (await rival.transformed(self.spec.transform) if self.spec.transform else rival).text


CHECKS = (Preferred, SelectBest)
