"""How long each page of a 10,000-result run takes to render. Exits 1 if any takes 200 ms or more."""

import statistics
import sys
import tempfile
import time
from urllib.parse import urlsplit

from promptgauge.accounts.accounts import Accounts
from promptgauge.accounts.sessions import Sessions
from promptgauge.hosting.local import open_backend
from promptgauge.http.request import SESSION_COOKIE, Handler
from promptgauge.jobs.backend import Backend
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.variant import Prompt
from promptgauge.runs.reader import RunReader
from promptgauge.runs.requests import RunRequest
from promptgauge.runs.starter import RunStarter
from promptgauge.suites.requests import SuiteChanges, SuiteRequest
from promptgauge.suites.suites import Suites
from promptgauge_web.app import create_handler

CASES, TIMINGS, TARGET_MS = 5000, 7, 200
FILLER = "The parcel left the depot on Monday and should arrive within three working days. " * 4


def addresses(backend: Backend) -> dict[str, str]:
    account = Accounts(backend).local()
    suites, reader = Suites(backend, account), RunReader(backend, account.id)
    prompts = [Prompt(template="{{input}}"), Prompt(template="Politely: {{input}}")]
    suite = suites.create(SuiteRequest(name="Pages", prompts=prompts))
    cases = (
        Case(
            id="",
            name=f"Ticket {n}",
            variables={"input": f"{FILLER} Order {n}."},
            must_include=["politely" if n % 5 == 0 else "parcel"],
            metadata={"category": f"queue {n % 12}"},
        )
        for n in range(CASES)
    )
    suites.add_cases(suite.id, cases)
    ids = []
    # In the last run, one variant fails on every case.
    for second in (prompts[1], prompts[1], Prompt(template="{{ input.missing() }}")):
        suites.update(suite.id, SuiteChanges(prompts=[prompts[0], second]))
        ids.append(RunStarter(backend, account).start(suite.id, RunRequest(models=["echo"])).id)
        while not reader.view(suite.id, ids[-1]).run.ended:
            time.sleep(0.1)
    assert reader.view(suite.id, ids[-1]).run.progress.errors == CASES
    run = f"/app/evals/{suite.id}/runs/{ids[1]}"
    return {
        "Suite, with its latest run": f"/app/evals/{suite.id}",
        "Run, first page": run,
        "Run, last page": f"{run}?page={CASES}",
        "Run with 5,000 errors": f"/app/evals/{suite.id}/runs/{ids[2]}",
        "Failures": f"{run}?show=failures",
        "Search, one match": f"{run}?q=order+4321.",
        "Search, all match": f"{run}?q=parcel",
        "One result": f"{run}/results/{2 * CASES - 1}",
        "Compare its variants": f"/app/compare?baseline={ids[1]}&candidate={ids[1]}",
        "Compare two runs": f"/app/compare?baseline={ids[0]}&candidate={ids[1]}",
    }


def timed(handler: Handler, session: str, address: str) -> tuple[float, float]:
    """Milliseconds on the clock and of CPU."""
    parts = urlsplit(address)
    event = {
        "version": "2.0",
        "rawPath": parts.path,
        "rawQueryString": parts.query,
        "headers": {"host": "localhost"},
        "cookies": [f"{SESSION_COOKIE}={session}"],
        "requestContext": {"stage": "$default", "http": {"method": "GET", "path": parts.path}},
    }
    began, used = time.perf_counter(), time.process_time()
    assert handler(event, None)["statusCode"] == 200, address
    return (time.perf_counter() - began) * 1e3, (time.process_time() - used) * 1e3


def main() -> int:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        backend = open_backend({"PROMPTGAUGE_HOME": home})
        pages, handler = addresses(backend), create_handler(backend)
        session = Sessions(backend).open(Accounts(backend).local().id)
        print("| Page | Median ms | CPU ms |\n|---|---|---|")
        slowest = 0.0
        for name, address in pages.items():
            timings = [timed(handler, session, address) for _ in range(TIMINGS)]
            wall, cpu = map(statistics.median, zip(*timings, strict=True))
            slowest = max(slowest, wall)
            print(f"| {name} | {wall:.0f} | {cpu:.0f} |")
    return int(slowest >= TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
