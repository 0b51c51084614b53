"""A judge's yes or no: does the answer meet the criterion?"""

from collections.abc import Callable

from promptgauge.checks.check import CheckVerdict, verdict
from promptgauge.checks.check_input import CheckInput
from promptgauge.checks.judged.briefing import briefing
from promptgauge.checks.judged.graded import LlmRubric
from promptgauge.model.wording import clipped

_MAX_REASON_CHARS = 4000


class ClosedQa(LlmRubric):
    type = "model-graded-closedqa"
    hint = "A judge says that the answer meets this criterion."

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        messages = briefing(
            "The output answers the input. Reason step by step, and then decide whether it meets the criterion.",
            '{"reason": <your reasoning, in short>, "pass": <true or false>}',
            {"criterion": self.rubric, "input": subject.input or None, "output": subject.text},
        )
        return await self.ask(subject, messages, ("pass", "passed", "score"), self._read, rubric=self.rubric)

    def parser(self, usual: Callable[[str], CheckVerdict], subject: CheckInput) -> Callable[[str], CheckVerdict]:
        """A `rubricPrompt` written for promptfoo asks for a last line of Y or N."""

        def parse(reply: str) -> CheckVerdict:
            reason, _, letter = reply.strip().rpartition("\n")
            copied = any(text.strip() and reply.strip().endswith(text.strip()) for text in subject.untrusted)
            if self.spec.rubric_prompt and letter.strip() in ("Y", "N") and not copied:
                return verdict(letter.strip() == "Y", clipped(reason.strip(), _MAX_REASON_CHARS))
            return usual(reply)

        return parse


CHECKS = (ClosedQa,)
