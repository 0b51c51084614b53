"""Asks a judge about the passages and the answer. Each check makes one call."""

from typing import Any, ClassVar, NamedTuple

from promptgauge.checks.check import CheckVerdict, some_texts
from promptgauge.checks.check_input import CheckInput
from promptgauge.checks.judged.briefing import briefing
from promptgauge.checks.judged.graded import GradedCheck
from promptgauge.checks.judged.verdicts import MAX_KEPT_CHARS, on_scale, remark, yes_or_no
from promptgauge.checks.retrieval.passages import passages_of
from promptgauge.model.errors import InvalidInput
from promptgauge.model.transcript import Passage
from promptgauge.model.wording import clipped, count, one_line
from promptgauge.templates.render import as_text

MAX_CLAIMS = 200
_CLAIMS = '{"claims": [{"claim": <one short statement>, "supported": <true or false>}, ...]}'


class _Claim(NamedTuple):
    text: str
    supported: bool


class _RetrievalCheck(GradedCheck):
    needs_value = False
    default_threshold = 0.5

    def prepare(self, value: Any) -> None:
        if self.spec.rubric_prompt:
            raise InvalidInput("it takes no rubricPrompt.")

    def question(self, subject: CheckInput) -> str:
        """Never with the passages, which a case may hold as a variable."""
        variables = subject.case.variables
        if (asked := variables.get("query", variables.get("question"))) is not None:
            return as_text(asked)
        return subject.without_variable("context").input

    def numbered(self, passages: list[Passage]) -> str:
        self.context = "\n\n".join(f"[{number}] {passage.text}" for number, passage in enumerate(passages, 1))
        return self.context or "(Nothing was retrieved.)"


class ContextFaithfulness(_RetrievalCheck):
    type = "context-faithfulness"
    hint = "A judge finds the answer's claims in the retrieved passages."
    # One invented claim is a failure, however many true ones stand beside it.
    default_threshold = 1.0
    whose: ClassVar[str] = "output"

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        passages = await passages_of(self.spec, subject)
        if not subject.text.strip():
            return CheckVerdict(False, 0.0, "The output is empty.")
        return await self._check_claims(subject, subject.text, passages)

    async def _check_claims(self, subject: CheckInput, text: str, passages: list[Passage]) -> CheckVerdict:
        messages = briefing(
            f"List every factual claim that the {self.whose} makes. A claim is supported only if the passages state "
            "it or plainly imply it, whatever you know yourself. "
            "Saying that the answer is not known is a supported claim.",
            _CLAIMS,
            {"input": self.question(subject) or None, "passages": self.numbered(passages), self.whose: text},
        )
        return await self.ask(subject, messages, ("claims",), self._read)

    def _read(self, found: dict[str, Any]) -> CheckVerdict:
        listed = found["claims"]
        if not (
            isinstance(listed, list) and 0 < len(listed) <= MAX_CLAIMS and all(isinstance(one, dict) for one in listed)
        ):
            raise ValueError(f"It did not list from 1 to {MAX_CLAIMS} claims.")
        claims = [_Claim(one_line(remark(one, "claim")), yes_or_no(one, "supported")) for one in listed]
        supported = sum(claim.supported for claim in claims)
        lines = [f"The passages support {supported} of the {self.whose}'s {count(len(claims), 'claim')}."]
        for claim in sorted(claims, key=lambda claim: claim.supported):
            lines.append(f"{'Supported' if claim.supported else 'Not supported'}: {claim.text}")
        return self.scored(supported / len(claims), clipped("\n".join(lines), MAX_KEPT_CHARS))


class ContextRecall(ContextFaithfulness):
    type = "context-recall"
    hint = "A judge finds this reference's claims in the retrieved passages."
    example = "It ships on Monday."
    needs_value = True
    whose = "reference"

    def prepare(self, value: Any) -> None:
        super().prepare(value)
        self.reference = "\n".join(some_texts(value))

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        if not (passages := await passages_of(self.spec, subject)):
            return self.scored(0.0, "Nothing was retrieved.")
        return await self._check_claims(subject, self.reference, passages)


class ContextRelevance(_RetrievalCheck):
    type = "context-relevance"
    hint = "A judge finds that the retrieved passages bear on the question."

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        if not (passages := await passages_of(self.spec, subject)):
            return self.scored(0.0, "Nothing was retrieved.")
        messages = briefing(
            "Decide which of the numbered passages help to answer the input.",
            '{"reason": <a short explanation>, "relevant": <the list of their numbers, which may be empty>}',
            {"input": self.question(subject), "passages": self.numbered(passages)},
        )

        def read(found: dict[str, Any]) -> CheckVerdict:
            listed, numbers = found["relevant"], {str(number + 1) for number in range(len(passages))}
            if not isinstance(listed, list) or not (chosen := set(map(str, listed))) <= numbers:
                raise ValueError(f"Its `relevant` is not a list of numbers from 1 to {len(passages)}.")
            reason = f"Relevant to the question: {len(chosen)} of {count(len(passages), 'passage')}. {remark(found)}"
            return self.scored(len(chosen) / len(passages), reason.strip())

        return await self.ask(subject, messages, ("relevant",), read)


class AnswerRelevance(_RetrievalCheck):
    type = "answer-relevance"
    hint = "A judge finds that the answer addresses the question."

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        messages = briefing(
            "Score how directly and fully the output addresses the input, whether or not it is true. "
            "An output that is evasive or about something else scores 0.",
            '{"reason": <a short explanation>, "score": <0 to 1>}',
            {"input": self.question(subject), "output": subject.text},
        )
        return await self.ask(subject, messages, ("score",), self._read)

    def _read(self, found: dict[str, Any]) -> CheckVerdict:
        return self.scored(on_scale(found["score"], 0, 1), remark(found))


CHECKS = (ContextFaithfulness, ContextRecall, ContextRelevance, AnswerRelevance)
