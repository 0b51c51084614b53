"""Who made a run on this machine, from which commit, and with which secrets."""

from pathlib import Path

from promptgauge.library.checkout import Checkout, checkout_of
from promptgauge.model.evaluation import Evaluation
from promptgauge.model.results.git import Git
from promptgauge.model.results.run import Run
from promptgauge.model.secrets import secrets_in
from promptgauge.storage.repositories.runs import RunRecord


def describe(record: RunRecord, evaluation: Evaluation, regrade_of: Run | None) -> None:
    """Call once the cases have been read, when all of the run's files are known."""
    local, run = evaluation.local, record.run
    names = (name.removeprefix("env.") for name in sorted(local.env_used))
    record.secret_names = [name for name in names if any(secrets_in(local.env.get(name), name))]
    if (checkout := _checkout(evaluation)) is None:
        return
    run.author, run.git = checkout.author(), _state(checkout, record, evaluation)
    if regrade_of:
        # It has the commit that made its outputs, and is clean only if its checks are that commit's too.
        then = regrade_of.git
        run.git = then and then.model_copy(update={"dirty": then.dirty or run.git != then})


def describe_resumed(record: RunRecord, evaluation: Evaluation) -> None:
    """Its scripts are read afresh, so it stays clean only on a clean checkout of the same commit."""
    if then := record.run.git:
        checkout = _checkout(evaluation)
        now = _state(checkout, record, evaluation) if checkout else None
        then.dirty = then.dirty or now is None or now.dirty or now.commit != then.commit


def _checkout(evaluation: Evaluation) -> Checkout | None:
    return checkout_of(evaluation.source if Path(evaluation.source).is_absolute() else evaluation.local.folder)


def _state(checkout: Checkout, record: RunRecord, evaluation: Evaluation) -> Git | None:
    return checkout.state([*evaluation.local.inputs, *map(Path, record.code)], evaluation.local.env)
