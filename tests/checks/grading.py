"""Grades an output as a run does, with a judge that replies from a script."""

import asyncio
from pathlib import Path

from promptgauge.checks.catalogue import validate_check
from promptgauge.checks.scoring import grade, is_unfinished
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Model, Prompt, Variant
from promptgauge.model.results.result import Result

LOCAL = LocalAccess(env={}, folder=Path(__file__).parent)
VARIANT = Variant(name="echo", prompt=Prompt(template="Q: {{input}}"), model=Model(id="echo"))


class ScriptedJudge:
    """Gives its replies in order, and then repeats the last. One that is an exception is raised."""

    def __init__(self, *replies, vectors=None):
        self.replies = list(replies)
        self.vectors = vectors
        self.asked = []

    async def ask(self, model, messages, parse):
        self.asked.append("\n".join(message["content"] for message in messages))
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        if isinstance(reply, Exception):
            raise reply
        return parse(reply)

    async def embed(self, model, texts):
        return [self.vectors[text] for text in texts]


def case_with(*checks, **fields):
    return Case.model_validate({"id": "c", "name": "c", "checks": checks, **fields})


def result_of(output, **fields):
    return Result(case_id="c", case_name="c", variant="echo", model="echo", output=output, **fields)


def graded(output, *checks, judge=None, rubric=None, local=LOCAL, variant=VARIANT, reply=None, **fields):
    case = case_with(*checks, **fields)
    for spec in case.checks:
        validate_check(spec, case)
    result = result_of(output, **(reply or {}))
    asyncio.run(grade(result, case, variant, local, None, None))
    if is_unfinished(result, rubric):
        result = Result.model_validate_json(result.model_dump_json())
        asyncio.run(grade(result, case, variant, local, judge or ScriptedJudge(), rubric))
    assert not is_unfinished(result, rubric)
    return result
