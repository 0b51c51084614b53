"""A run's dealings with a deployment, before and after. A run that names none imports no HTTP client."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from promptgauge.library.local.data_folder import DataFolder
from promptgauge.library.local.outcomes.outcome import Outcome
from promptgauge.model.errors import PromptgaugeError
from promptgauge.model.evaluation import Evaluation
from promptgauge.model.results.gate import GateRules
from promptgauge.model.results.git import BRANCH
from promptgauge.model.results.run import RunView


def ask_deployment(
    push: str | None,
    remote: str | None,
    rules: GateRules,
    evaluation: Evaluation,
    cases_of: RunView | None,
    env: Mapping[str, str],
    on_note: Callable[[str], None],
) -> RunView | None:
    """Whether it would take the run. Returns the baseline, if that is there."""
    url, named = push or remote, rules.baseline or ""
    is_address = named.startswith(("https://", "http://"))
    if not url and not is_address:
        return None
    from promptgauge.library.local import sharing

    on_branch = bool(url) and named.startswith(BRANCH)
    cases = sum(1 for _ in (cases_of.cases() if cases_of else evaluation.cases)) if push or on_branch else 0
    if push:
        sharing.check_pushable(push, evaluation, cases, env, on_note)
    if url and on_branch:
        return sharing.branch_baseline(url, evaluation, cases, named.removeprefix(BRANCH), env)
    return sharing.run_at(named, env) if is_address else None


def pushed(url: str, data: DataFolder, outcome: Outcome, on_note: Callable[[str], None]) -> Outcome:
    """The outcome with its address there."""
    from promptgauge.library.local.sharing import link_to, push

    try:
        there = push(url, data, outcome.view, on_note, local=outcome.local)
    except PromptgaugeError as refusal:
        kept = f"The run is kept here. To push it: promptgauge push {outcome.run.id} --remote URL"
        refusal.detail = f"{refusal.detail}\n{kept}"
        refusal.args = (refusal.detail,)
        raise
    return replace(outcome, url=link_to(there, outcome.baseline, outcome.rules))
