"""Runs a suite file on a deployment. Its cases go up as that run's own, so parallel CI jobs never meet."""

from collections.abc import Iterator

from promptgauge.checks import catalogue as checks
from promptgauge.library.checkout import checkout_of
from promptgauge.library.remote.attachments import send_attachments
from promptgauge.library.remote.client import Client, case_batches
from promptgauge.library.remote.connection import received
from promptgauge.library.remote.suites import open_suite
from promptgauge.model.clock import new_id
from promptgauge.model.errors import InvalidInput
from promptgauge.model.evaluation import Evaluation
from promptgauge.model.inputs.attachment import attachments_in, usable
from promptgauge.model.results.run import Run
from promptgauge.model.results.stopping import FewerCases
from promptgauge.providers import catalogue as providers

_NAMES_SHOWN = 10


def start_remote(
    client: Client,
    evaluation: Evaluation,
    fewer: FewerCases | None = None,
    label: str | None = None,
    *,
    has_baseline: bool = False,
) -> Run:
    """Reads every case first, so that nothing is sent of a suite that cannot run there."""
    refused = dict.fromkeys(_local_only(evaluation))
    count, files = 0, set[str]()
    for case in evaluation.cases:
        count += 1
        files.update(usable(attachments_in(case.variables)))
        refused.update(dict.fromkeys(checks.local_only(case)))
        for judge in checks.models_named_by(case):
            refused.update(dict.fromkeys(providers.local_only(judge)))
    refused.update(dict.fromkeys("{{" + name + "}}" for name in sorted(evaluation.local.env_used)))
    if refused:
        names = "".join(f"\n  {name}" for name in list(refused)[:_NAMES_SHOWN])
        raise InvalidInput(f"This suite cannot run on a deployment. Only a run on your own machine can use:{names}")
    if not count:
        raise InvalidInput("A run needs something to test.", title="Add at least one test case")

    suite_id = open_suite(client.api, evaluation.source, evaluation.name, evaluation.description, count)
    checkout = checkout_of(evaluation.source)
    git = checkout.state(evaluation.local.inputs, evaluation.local.env) if checkout else None
    send_attachments(client.api, suite_id, sorted(files), evaluation.local.attached)
    upload, sent = f"/api/evaluations/{suite_id}/uploads/{new_id()}", 0
    for batch in case_batches(case.model_dump_json(exclude_defaults=True).encode() for case in evaluation.cases):
        client.api.send("PUT", f"{upload}/batches/{sent}", batch)
        sent += 1
    request = {
        "spec": evaluation.spec,
        "batches": sent,
        **({"label": label} if label else {}),
        **({"hasBaseline": True} if has_baseline else {}),
        **({"git": git} if git else {}),
        **(fewer.model_dump(exclude_defaults=True) if fewer else {}),
        **({"partial": evaluation.subset} if evaluation.subset else {}),
    }
    return received(Run, client.api.send("POST", f"{upload}/runs", request))


def _local_only(evaluation: Evaluation) -> Iterator[str]:
    spec = evaluation.spec
    for variant in spec.variants:
        yield from providers.local_only(variant.model)
        yield from providers.local_only(variant.model.model_copy(update={"config": variant.prompt.config}))
        if variant.prompt.function:
            yield f"the prompt function {variant.prompt.title}"
    if spec.judge:
        yield from providers.local_only(spec.judge)
