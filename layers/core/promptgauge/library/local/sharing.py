"""What a run on this machine asks of the team's deployment: its baseline before, and a place for it after."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlencode

from promptgauge.analysis.metrics import PREFERENCE
from promptgauge.library.checkout import checkout_of
from promptgauge.library.local.data_folder import DataFolder
from promptgauge.library.remote.connection import Connection, received
from promptgauge.library.remote.push import check_push, push_run, pushable_cases
from promptgauge.library.remote.run import RemoteRun
from promptgauge.library.remote.suites import open_suite
from promptgauge.model.errors import NotFound, SetupError, StorageError
from promptgauge.model.evaluation import Evaluation
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.results.gate import GateRules
from promptgauge.model.results.run import Run, RunView
from promptgauge.model.secrets import redacted, secrets_in
from promptgauge.storage.repositories.layout import checked

# Stand-in keys such as `ollama` or `placeholder` are also ordinary words, which must not be cut from outputs.
_MIN_SECRET_CHARS = 12


def connect(url: str, env: Mapping[str, str], sleep: Callable[[float], object] = time.sleep) -> closing[Connection]:
    return closing(Connection(url, env.get("PROMPTGAUGE_API_KEY", ""), None, sleep))


def check_pushable(
    url: str, evaluation: Evaluation, cases: int, env: Mapping[str, str], on_note: Callable[[str], None]
) -> None:
    """Before any call. A deployment that refuses stops the run; one that is down may be back by its end."""
    checkout = checkout_of(evaluation.source)
    with connect(url, env, sleep=lambda seconds: None) as api:
        try:
            check_push(api, cases, checkout.state((), env) if checkout else None)
        except (SetupError, StorageError) as down:
            on_note(f"{down.detail} The run goes ahead, and is kept here if it cannot be pushed.")


def branch_baseline(url: str, evaluation: Evaluation, cases: int, branch: str, env: Mapping[str, str]) -> RemoteRun:
    with connect(url, env) as api:
        suite = open_suite(api, evaluation.source, evaluation.name, evaluation.description, cases)
        return RemoteRun(api, received(Run, api.get(f"/api/evaluations/{suite}/baseline", branch=branch))).fetched()


def run_at(address: str, env: Mapping[str, str]) -> RemoteRun:
    """By the address of its page."""
    with connect(address, env) as api:
        run_id = checked(address.rstrip("/").rpartition("/")[2])
        return RemoteRun(api, received(Run, api.get(f"/api/runs/{run_id}"))).fetched()


def push(
    url: str,
    data: DataFolder,
    view: RunView,
    on_note: Callable[[str], None],
    source: str | None = None,
    local: LocalAccess | None = None,
) -> RemoteRun:
    """`source` names its suite, in place of the one that it has in this machine's store."""
    run, cases, description, folder = view.run, pushable_cases(view), "", str(Path.cwd())
    env, read = local.env if local else data.env, list[str]()
    with suppress(NotFound):
        suite, record = data.suites.get(run.suite_id), data.reader.view(run.suite_id, run.id).record
        source, description = source or suite.source or f"suite:{suite.id}", suite.description
        folder = record.origin.folder if record.origin else folder
        read = record.secret_names
        if unset := [name for name in read if not env.get(name)]:
            raise SetupError(
                f"Run {run.id} read {unset[0]}. Set it as it was, so that the push can leave its value out."
            )
    if source is None:
        raise NotFound(f"Run {run.id} was made on another machine. Name its suite's file with -c.")
    secrets = _secrets(env, read, local)
    with connect(url, data.env) as api:
        check_push(api, cases, run.git)
        name, description = redacted(run.suite_name, secrets), redacted(description, secrets)
        suite_id = open_suite(api, source, name, description, cases, folder)
        return RemoteRun(api, push_run(api, suite_id, view, cases, secrets, on_note))


def _secrets(env: Mapping[str, str], read: list[str], local: LocalAccess | None) -> set[str]:
    """A case's variable can take one from the environment, and an app can repeat one in its output."""
    found = secrets_in([env, list(local.bound.values()) if local else []])
    long = {secret for secret in found if len(secret) >= _MIN_SECRET_CHARS and not secret.isdigit()}
    # One that the suite itself read may be a short password.
    named = secrets_in({name: env[name] for name in read})
    return long | {secret for secret in named if not secret.isalpha() and not secret.isdigit()}


def link_to(there: RemoteRun, baseline: RunView | None, rules: GateRules) -> str:
    """The comparison's page if the baseline is on the same deployment, and else the run's."""
    if not isinstance(baseline, RemoteRun) or baseline.url != there.url:
        return there.address
    # A judge's preferences between two runs stay on the machine that paid for them.
    metric = None if rules.metric == PREFERENCE else rules.metric
    asked = {"baseline": baseline.run.id, "candidate": there.run.id, "metric": metric}
    asked["lower"] = "1" if rules.lower_is_better else None
    return f"{there.url}/app/compare?{urlencode({name: value for name, value in asked.items() if value})}"
