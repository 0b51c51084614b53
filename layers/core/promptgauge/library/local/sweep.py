"""`promptgauge.sweep`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptgauge.formats.environment import read_env
from promptgauge.formats.suite.request import Given
from promptgauge.formats.suite.syntax.context import ParseContext
from promptgauge.formats.suite.syntax.references import Folder
from promptgauge.formats.suite.variants.providers import read_providers
from promptgauge.formats.sweep_prompt import SweepPrompt, read_sweep_prompt
from promptgauge.hosting.local import data_folder
from promptgauge.improve.checkout import watching
from promptgauge.improve.reader import SweepReader
from promptgauge.improve.specs import is_evaluated, scoring_of, title_of
from promptgauge.improve.starter import SweepStarter
from promptgauge.improve.steps import SweepSteps
from promptgauge.jobs.drivers.threads import drive
from promptgauge.library.local.data_folder import DataFolder
from promptgauge.library.local.interrupts import wait_for
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.criteria import Criterion
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Model
from promptgauge.model.results.sweep import (
    DEFAULT_ITERATIONS,
    EvalScore,
    Iteration,
    Sweep,
    SweepSpec,
    checked_iterations,
    checked_threshold,
)
from promptgauge.providers.catalogue import check_model, kind_of
from promptgauge.reports.files.sweep_folder import SweepFolder
from promptgauge.reports.sweep import sweep_verdict

# An agent works for much longer than a model takes to reply.
AGENT_DEADLINE_S = 1800
_MAX_DEADLINE_S = 7 * 24 * 3600

OnStored = Callable[[Sweep, Iteration], None]


@dataclass(frozen=True, repr=False)
class SweepOutcome:
    sweep: Sweep
    iterations: list[Iteration]
    folder: Path | None

    @property
    def eval_scores(self) -> list[EvalScore]:
        """The entries of `eval-scores.json`."""
        return [one.eval_score() for one in self.iterations if one.status not in ("pending", "ungraded")]

    @property
    def passed(self) -> bool:
        """Whether an iteration passed or, without evaluation, all were made."""
        return self.sweep.outcome == "held"

    @property
    def best(self) -> Iteration | None:
        number = self.sweep.best_iteration
        return self.iterations[number - 1] if number else None

    def print(self) -> None:
        from promptgauge.reports.terminal.sweep import print_sweep

        print_sweep(self.sweep, self.iterations, self.folder)

    def __bool__(self) -> bool:
        return self.passed  # so that `assert sweep(...)` cannot pass by accident

    def __repr__(self) -> str:
        return f"<Sweep {self.sweep.id}. {sweep_verdict(self.sweep)}>"


def sweep(
    prompt: str | Path | None = None,
    *,
    text: str | None = None,
    provider: Given,
    iterations: int | None = None,
    eval: bool | None = None,
    criteria: str | Sequence[str | Mapping[str, Any] | Criterion] | None = None,
    threshold: float | None = None,
    eval_provider: Given | None = None,
    out: str | Path | None = None,
    timeout: float | None = None,
    rpm: int | None = None,
    env_file: str | Path | None = None,
    on_iteration: OnStored | None = None,
) -> SweepOutcome:
    """Retries a Markdown file's prompt, or `text`, with a judge's feedback until it scores well enough.

    The arguments mean what the options of `promptgauge sweep` do, and override the front matter. A provider can be a
    plain function. Files are written only with `out`. `on_iteration` is called when an iteration has its output, and
    again when it has its scores. Bad input raises `PromptgaugeError` before any call; a sweep that does not pass raises
    nothing, and makes the outcome false.
    """
    task = _task(prompt, text)
    if timeout is not None and not 0 < timeout <= _MAX_DEADLINE_S:
        raise InvalidInput(f"The timeout must be above 0 and at most {_MAX_DEADLINE_S:,} seconds, not {timeout:g}.")
    if iterations is not None:
        task.iterations = checked_iterations(iterations, "The number of iterations")
    if threshold is not None:
        task.threshold = checked_threshold(threshold, "The threshold")
    local = LocalAccess(read_env(Path(env_file) if env_file else None), Path.cwd())
    model = _model(provider, "The provider", local)
    spec = SweepSpec(
        title=title_of(task.title, task.body),
        prompt=task.body,
        model=model,
        iterations=task.iterations or DEFAULT_ITERATIONS,
    )
    evaluated = is_evaluated(eval, criteria, threshold, eval_provider)
    if task.evaluated if evaluated is None else evaluated:
        judge = _model(eval_provider, "The judge", local) if eval_provider is not None else model
        spec.scoring = scoring_of(_as_judge(judge), task.criteria if criteria is None else criteria, task.threshold)
    agents = _is_agent(model) or (spec.scoring and _is_agent(spec.scoring.judge))
    spec.timeout_s = timeout or (AGENT_DEADLINE_S if agents else None)
    folder = None if out is None else SweepFolder(Path(out))
    return _run(DataFolder(local.env, rpm=rpm), spec, local, folder, on_iteration)


def _task(prompt: str | Path | None, text: str | None) -> SweepPrompt:
    if prompt is not None and text is None:
        if "\n" in str(prompt):
            raise InvalidInput("The first argument is a file's path. Give a prompt's own words as `text=`.")
        return read_sweep_prompt(Path(prompt))
    if prompt is None and text and text.strip():
        return SweepPrompt(text.encode(errors="replace").decode())
    raise InvalidInput("Give either a prompt file or some `text`.")


def _model(given: Given, place: str, local: LocalAccess) -> Model:
    parsing = ParseContext(local, lambda model, local: check_model(model, local.env, local))
    providers = read_providers(given, place, Folder(local.folder), parsing)
    parsing.problems.raise_any()
    if len(providers) != 1 or providers[0].model.transform:
        raise InvalidInput(f"{place} of a sweep is one model, with no transform.")
    model = providers[0].model
    if model.id.startswith("exec:"):
        # An agent's own command line has no use for the two JSON arguments that a suite's script gets.
        model.config.setdefault("promptVia", "argument")
    return model


def _as_judge(model: Model) -> Model:
    """A judge must not edit the work that it scores."""
    if model.id.partition(":")[0] == "codex":
        return model.model_copy(update={"config": model.config | {"sandbox": "read-only"}})
    return model


def _is_agent(model: Model) -> bool:
    return kind_of(model, None) == "command"


def _run(
    data: DataFolder, spec: SweepSpec, local: LocalAccess, folder: SweepFolder | None, on_stored: OnStored | None
) -> SweepOutcome:
    backend, starter = data.backend, SweepStarter(data.backend, data.account)
    record, reader = starter.draft(spec), SweepReader(backend, data.account.id)
    record.local, job = True, record.job

    def stored(sweep: Sweep, iteration: Iteration) -> None:
        if folder:
            folder.add(sweep, iteration)
        if on_stored:
            on_stored(sweep, iteration)

    with ExitStack() as stack:
        checkout = None
        if spec.scoring and _is_agent(spec.model):
            ours = [data_folder(local.env), *(folder.paths(spec.iterations) if folder else ())]
            checkout = stack.enter_context(watching(local.folder, local.env, ours))
        stack.enter_context(data.holding(job))
        starter.store.create(record, spec)
        steps = SweepSteps(backend, job, local, checkout, stored)
        if folder:
            stack.callback(lambda: folder.note(reader.view(job.id).sweep))
        # Does nothing to a sweep that has ended.
        stack.callback(steps.fail)
        try:
            if folder:
                folder.begin(record.sweep)
            wait_for(drive(steps, backend.clock))
        except KeyboardInterrupt:
            steps.stop("cancelled", notes=["Interrupted."])
            raise
    view = reader.view(job.id)
    return SweepOutcome(view.sweep, list(view.iterations()), folder.path if folder else None)
