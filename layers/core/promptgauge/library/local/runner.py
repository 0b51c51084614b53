"""Runs a file, or Python objects, in this process."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import PydanticSerializationError

from promptgauge.analysis.standing import standing_of
from promptgauge.hosting.local import data_folder
from promptgauge.jobs.drivers.threads import drive
from promptgauge.jobs.tasks import beside, wait_for
from promptgauge.library.local.code_under_test import code_digests, code_files
from promptgauge.library.local.conclusion import Conclusion, refuse_overwriting
from promptgauge.library.local.data_folder import DataFolder
from promptgauge.model.errors import Conflict, InvalidInput, NotFound
from promptgauge.model.inputs.evaluation import Evaluation
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Model
from promptgauge.model.results.run import Progress, RunSpec, RunView
from promptgauge.providers.cache.replies import ReplyCache
from promptgauge.providers.catalogue import check_model
from promptgauge.providers.settings import ADDRESSES
from promptgauge.runs.drafts import drafting
from promptgauge.runs.prepare import freeze
from promptgauge.runs.regrade import copy_outputs, mark_as_regrade, with_todays_checks
from promptgauge.runs.starter import RunStarter
from promptgauge.runs.steps import RunSteps
from promptgauge.runs.view import StoredRun
from promptgauge.storage.repositories.runs import RunRecord

_PROGRESS_EVERY_S = 0.1


@dataclass(frozen=True)
class Replies:
    """Where replies may come from, besides their models."""

    cache: bool = True
    record: Path | None = None
    replay: Path | None = None


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, once the run has kept what it had."""

    def __init__(self, view: StoredRun) -> None:
        self.view = view


class Runner:
    def __init__(
        self,
        data: DataFolder,
        replies: Replies,
        on_progress: Callable[[Progress], None] | None = None,
        *,
        conclusion: Conclusion | None = None,
        on_note: Callable[[str], None] = lambda note: None,
    ) -> None:
        """Runs with no `conclusion` are made aside, and do not become the folder's `latest`."""
        self._conclusion, self._on_note = conclusion, on_note
        self._data, self._backend = data, data.backend
        self._replies, self._on_progress = replies, on_progress
        self._starter = RunStarter(data.backend, data.account)

    def run(
        self, evaluation: Evaluation, origin: dict[str, Any] | None = None, *, outputs_of: RunView | None = None
    ) -> StoredRun:
        """With `outputs_of`, a regrade: those outputs under the evaluation's checks, rubric and judge."""
        data = self._data
        with self._cache(evaluation.use_cache, extend=False) as cache:
            with _storable():
                suite = data.suites.of_source(evaluation.source) or data.suite_of(evaluation, 0)
            record = self._starter.draft(suite, evaluation.spec)
            record.local, record.driven, record.origin = True, True, origin
            with data.holding(record.job):
                with drafting(self._backend, record.job), _storable():
                    self._store(record, evaluation, outputs_of)
                return self._drive(record, evaluation.local, cache)

    def resume(
        self, view: StoredRun, evaluation: Evaluation, *, max_cost_usd: float | None, max_concurrency: int | None
    ) -> StoredRun:
        """The run has its own cases and spec. The evaluation is read afresh only for its keys and functions."""
        if not view.record.local:
            raise Conflict("This run was started through the API or the web app: resume it there.")
        if not view.record.ended and self._backend.driver.is_driving(view.record.job):
            raise Conflict(f"Run {view.run.id} is still going in another process.")
        if not standing_of(view.run).resumable:
            raise Conflict(f"Run {view.run.id} is complete, so there is nothing to resume.")
        with suppress(InvalidInput):
            for _ in evaluation.cases:  # reading a case is what finds its judges' keys
                pass
        local, spec = evaluation.local, view.spec
        models = [] if view.run.regrade_of else [variant.model for variant in spec.variants]
        for model in [*models, *([spec.judge] if spec.judge else [])]:
            _rebind(model, evaluation)
            check_model(model, local.env, local, need_key=not self._replies.replay)
        today = code_digests(spec.variants, local)
        if changed := sorted(name for name, digest in view.record.code.items() if today.get(name) != digest):
            raise Conflict(
                f"The code under test has changed since run {view.run.id} began: {changed[0]}. "
                "A resume would mix two versions in one run, so start a new one."
            )
        self._refuse_overwriting(local, spec)
        following = view.record.job.model_copy(update={"attempt": view.record.job.attempt + 1})
        with self._data.holding(following), self._cache(evaluation.use_cache, extend=True) as cache:
            spec.max_concurrency = max_concurrency or spec.max_concurrency
            return self._drive(self._starter.reopen(view, max_cost_usd, local, self._keep_conclusion), local, cache)

    def _store(self, record: RunRecord, evaluation: Evaluation, source: RunView | None) -> None:
        data, local, spec, cases = self._data, evaluation.local, evaluation.spec, evaluation.cases
        record.run.suite_name = evaluation.name
        if source:
            spec = spec.model_copy(update={"variants": source.spec.variants, "repeat": source.spec.repeat})
            cases = with_todays_checks(source, cases)
            mark_as_regrade(record.run, source.run)
        freeze(self._backend, record, spec, cases, local, need_keys=not self._replies.replay)
        self._refuse_overwriting(local, spec)
        self._keep_conclusion(record)
        view = StoredRun(self._backend, record)
        if source:
            copy_outputs(self._backend, source, view, local)
        else:
            record.run.partial = evaluation.subset
            record.code = code_digests(spec.variants, local)
        record.prepared = True
        data.suite_of(evaluation, view.frozen.manifest.cases)
        folders = {str(Path.cwd()), str(local.folder)} if self._conclusion else set()
        self._starter.store(record, *(data.suites.folder_pointer(folder, record.job.suite_id) for folder in folders))

    def _keep_conclusion(self, record: RunRecord) -> None:
        if self._conclusion:
            record.gate, record.reports = self._conclusion.rules, [*map(str, self._conclusion.reports)]
            if record.gate.baseline:
                record.run.held_to_baseline = False

    def _refuse_overwriting(self, local: LocalAccess, spec: RunSpec) -> None:
        record, replay = self._replies.record, self._replies.replay
        inputs = {*local.inputs, *code_files(spec.variants, local)}
        refuse_overwriting(filter(None, [record]), inputs)
        refuse_overwriting(
            self._conclusion.reports if self._conclusion else (), filter(None, [*inputs, record, replay])
        )

    def _cache(self, wanted: bool, *, extend: bool) -> ReplyCache:
        replies = self._replies
        path, use = data_folder(self._data.env) / "cache.sqlite", replies.cache and wanted
        return ReplyCache(
            path, use=use, record=replies.record, replay=replies.replay, extend=extend, clock=self._backend.clock
        )

    def _drive(self, record: RunRecord, local: LocalAccess, cache: ReplyCache) -> StoredRun:
        job = record.job
        steps = RunSteps(self._backend, job, local, cache)
        steps.record = record
        notes = list(dict.fromkeys(local.notes))
        for note in notes:
            self._on_note(note)
        if replay := self._replies.replay:
            notes.append(f"Replayed from {replay.name}: no model was called.")
        if notes:
            steps.records.update(job.id, lambda stored: stored.run.notes.extend(notes))
        reader = self._data.reader
        try:
            wait_for(beside(self._report(steps), drive(steps, self._backend.clock)))
        except KeyboardInterrupt:
            steps.stop("cancelled", notes=["Interrupted."])
            raise Interrupted(reader.view(job.suite_id, job.id)) from None
        try:
            return reader.view(job.suite_id, job.id)
        except NotFound:
            raise NotFound("The suite was deleted while this run was going, so the run has stopped.") from None

    async def _report(self, steps: RunSteps) -> None:
        while self._on_progress:
            self._on_progress(steps.progress())
            await asyncio.sleep(_PROGRESS_EVERY_S)


def _rebind(model: Model, today: Evaluation) -> None:
    """A model whose other settings have been edited keeps its key, as long as it would go to the same place."""
    bound, spec = today.local.bound, today.spec
    if model.binding and model.binding not in bound:
        models = [*(variant.model for variant in spec.variants), *([spec.judge] if spec.judge else [])]
        bindings = {other.binding for other in models if _place(other) == _place(model)}
        if len(bindings) == 1 and (binding := bindings.pop()):
            bound[model.binding] = bound[binding]


def _place(model: Model) -> list[object]:
    return [model.id, model.label, *map(model.config.get, (*ADDRESSES, "url"))]


@contextmanager
def _storable() -> Iterator[None]:
    try:
        yield
    except PydanticSerializationError as fault:
        raise InvalidInput(f"The suite, or the name of its file or folder, cannot be stored. {fault}") from None
