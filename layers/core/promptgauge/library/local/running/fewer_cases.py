"""A sample, an early stop or a race, as the command line and the library ask for them."""

from promptgauge.formats.suite.request import EvalRequest
from promptgauge.model.errors import InvalidInput
from promptgauge.model.results.gate import GateRules
from promptgauge.model.results.run import RunView
from promptgauge.model.results.stopping import MAX_SEED, FewerCases
from promptgauge.runs.view import StoredRun


def fewer_cases(
    request: EvalRequest, rules: GateRules, baseline: RunView | None, *, recorded: bool = False
) -> FewerCases | None:
    """A recording has only the replies that its run needed, so with one the seed is fixed unless it is given."""
    if not (request.stop_early or request.pick or request.sample is not None or request.seed is not None):
        return None
    if request.sample is not None and not (isinstance(request.sample, int) and request.sample >= 1):
        raise InvalidInput(f"--sample must be a whole number of at least 1, not {request.sample!r}.")
    if request.seed is not None and not (isinstance(request.seed, int) and 0 <= request.seed <= MAX_SEED):
        raise InvalidInput(f"--seed must be a whole number from 0 to {MAX_SEED}, not {request.seed!r}.")
    if request.margin is not None and not (request.pick and 0 <= request.margin < 1):
        raise InvalidInput(f"--margin is for a pick, and is a share under 1, such as 0.03: not {request.margin}.")
    asked = FewerCases(sample=request.sample, seed=0 if recorded and request.seed is None else request.seed)
    if request.stop_early or request.pick:
        asked.stop_early, asked.pick, asked.margin = True, request.pick, request.margin
        asked.min_pass_rate, asked.max_drop, asked.metric = rules.min_pass_rate, rules.max_drop, rules.metric
        asked.baseline = baseline.run.id if baseline else None
    return asked


def refuse_other_rule(view: StoredRun, request: EvalRequest, rules: GateRules, baseline: RunView | None) -> None:
    """A resume may repeat its run's command. Choosing a rule after seeing results would undo its guarantee."""
    run, rule = view.run, view.run.stop_rule
    given: dict[str, tuple[object, object]] = {
        "--seed": (request.seed, run.seed),
        "--sample": (request.sample, view.record.sample),
        "--stop-early": (request.stop_early or None, rule is not None),
        "pick": (request.pick or None, bool(rule and rule.pick)),
        "--margin": (request.margin, rule and rule.margin),
    }
    if rule and (rule.pick or run.status != "completed") and not run.regrade_of:
        given |= {
            "--min-pass-rate": (rules.min_pass_rate, rule.min_pass_rate),
            "--max-drop": (rules.max_drop, rule.max_drop),
            "--metric": (rules.metric, rule.metric),
            "--baseline": (baseline.run.id if baseline else None, rule.baseline),
        }
    for flag, (now, then) in given.items():
        if now is not None and now != then:
            raise InvalidInput(f"Run {run.id} did not begin with this {flag}, and a resume cannot change that.")
