"""One Generate or one Judge: a window's calls, kept in flight and stored as they end."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

from promptgauge.checks.scoring import finish
from promptgauge.engine.budget import Calls, ModelJudge
from promptgauge.engine.evaluate import answer_to, result_of
from promptgauge.engine.pool import CallPool
from promptgauge.jobs.backend import Backend
from promptgauge.jobs.tasks import beside
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.results.result import Result
from promptgauge.providers.cache.replies import ReplyCache
from promptgauge.runs.prepare import in_flight
from promptgauge.runs.view import StoredRun
from promptgauge.runs.window import Slot, Window
from promptgauge.runs.writer import Writer
from promptgauge.storage.backends.table import Item

T = TypeVar("T")


class Shift:
    def __init__(
        self,
        backend: Backend,
        view: StoredRun,
        window: Window,
        writer: Writer,
        time_left_s: float,
        local: LocalAccess | None,
        cache: ReplyCache | None,
        is_cancelled: Callable[[], Awaitable[bool]],
    ) -> None:
        spec, slots = view.spec, in_flight(view.spec, view.record.plan)
        self._clock, self._spec, self._store, self._writer, self._local = backend.clock, spec, view.store, writer, local
        self._variants = {variant.name: variant for variant in spec.variants}
        self.window = window
        self.calls = Calls(
            backend,
            view.record,
            is_cancelled,
            local=local,
            cache=cache,
            in_flight=slots,
            deadline_s=spec.timeout_s,
            spent_usd=view.run.spent_usd,
            max_cost_usd=spec.max_cost_usd,
        )
        self.pump = CallPool(self.calls, slots, time_left_s)

    async def generate(self) -> bool:
        """Whether every output of the window is there."""
        return await self._work(self.window.empty_slots(), self._generate)

    async def judge(self) -> bool:
        """Whether every output that is there has been judged."""
        return await self._work(self.window.unfinished_results(), self._judge)

    async def _work(self, work: Iterator[T], handle: Callable[[T], Awaitable[None]]) -> bool:
        async def paced(item: T) -> None:
            await handle(item)
            if self._writer.behind:
                await self._writer.flush()

        try:
            return await beside(self._writer.keep_flushing(), self.pump.run(work, paced))
        finally:
            await asyncio.shield(self._writer.flush())

    async def _generate(self, slot: Slot) -> None:
        answer = await answer_to(slot, self.calls, self._local)
        size = len(answer.reply.text) + sum(len(str(message.get("content"))) for message in answer.prompt or ())
        self._writer.add(lambda: self._noted(slot.case, result_of(slot, answer, self._local)), size)
        if self._spec.delay_ms and not answer.reply.cached:
            await self._clock.sleep(self._spec.delay_ms / 1000)

    async def _judge(self, stored: tuple[Case, Result]) -> None:
        case, result = stored
        judge = ModelJudge(self.calls, self._spec.judge, result.repeat)
        try:
            await finish(result, case, self._variants[result.variant], self._local, judge, self._spec.rubric)
        finally:  # verdicts that have been paid for are kept, even if the rest must wait
            if judge.cost_usd is not None:
                result.judge_cost_usd = (result.judge_cost_usd or 0.0) + judge.cost_usd
            self._writer.add(lambda: self._noted(case, result), len(result.output or ""))

    def _noted(self, case: Case, result: Result) -> Item:
        self.window.note(case, result)
        return self._store.item(result)
