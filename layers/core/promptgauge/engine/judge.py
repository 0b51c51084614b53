"""The `Judge` that one output's checks are handed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from promptgauge.model.errors import CallFailed
from promptgauge.model.inputs.call import Call
from promptgauge.model.inputs.variant import Message, Model
from promptgauge.model.results.result import Result
from promptgauge.providers.caller import Caller

T = TypeVar("T")


@dataclass
class ModelJudge:
    """`model` judges for the checks that name none. What the calls cost is added to `result`."""

    caller: Caller
    model: Model | None
    model_settings: Mapping[str, Any]
    result: Result
    # The case's images and PDFs.
    attachments: Sequence[str] = ()

    async def ask(self, model: Model | None, messages: list[Message], parse: Callable[[str], T]) -> T:
        model = model or self.model
        if model is None:
            raise CallFailed("This run has no judge model.")
        verdicts: list[T] = []
        text = "\n\n".join(str(message["content"]) for message in messages)
        call = Call(model, messages, text, added={**self.model_settings, "temperature": 0}, repeat=self.result.repeat)
        call.attachments = self.attachments
        reply = await self.caller.complete(call, lambda text: verdicts.append(parse(text)))
        self._count(reply.cost_usd)
        return verdicts[-1]

    async def embed(self, model: Model | None, texts: list[str]) -> list[list[float]]:
        embedding = await self.caller.embed(model, texts)
        self._count(embedding.cost_usd)
        return embedding.vectors

    def _count(self, cost_usd: float | None) -> None:
        if cost_usd is not None:
            self.result.judge_cost_usd = (self.result.judge_cost_usd or 0.0) + cost_usd
