"""Counts what a judged run uses on AWS, by taking it through the synthesized machine under moto, and prices it.

python -m benchmarks.hosted                    # 10,000 results at 2 s a call: about 25 minutes
python -m benchmarks.hosted --cases 100        # a tenth of that
python -m benchmarks.hosted --cold-starts      # only each handler's cold start
"""

import argparse
import io
import json
import logging
import math
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import redirect_stdout
from pydoc_data.topics import topics

import tests.conftest  # noqa: F401 (dummy credentials, so that nothing can reach AWS)
from promptgauge.model.clock import Clock
from tests.stack.harness import deployed
from tests.stack.runs import JUDGE, start, suite_of
from tests.support.fake_server import FakeServer

MODELS = [f"acme/model-{number}" for number in range(10)]
# Real prose, since how well a text compresses decides what it costs to store.
_ENGLISH = " ".join(" ".join(topics.values()).split())
# List prices in us-east-1.
USD = {
    "Step Functions transitions": 0.025 / 1000,
    "Lambda GB-seconds": 0.0000133334,
    "Lambda requests": 0.20 / 1e6,
    "DynamoDB write units": 0.625 / 1e6,
    "DynamoDB read units": 0.125 / 1e6,
    "S3 writes and lists": 0.005 / 1000,
    "S3 reads": 0.0004 / 1000,
    "Secrets Manager reads": 0.05 / 10_000,
}
# What a handler does before it can make its first request of AWS.
_COLD_START = """
import os, sys, time
from importlib import import_module
import_module(f"{sys.argv[1]}.handler")
imported = time.process_time()
from promptgauge.hosting.aws import open_aws_backend
from promptgauge.storage.backends.clients import Clients
import_module(f"{sys.argv[1]}.app").create_handler(open_aws_backend(os.environ))
Clients()["dynamodb"]
print(imported, time.process_time())
"""


class SkippingClock(Clock):
    """Jumps over the machine's waits, which cost nothing."""

    skipped_s = 0.0

    def now(self):
        return time.time() + self.skipped_s

    async def sleep(self, seconds):
        self.skipped_s += seconds


def prose(chars, seed):
    first = random.Random(seed).randrange(len(_ENGLISH) - chars)
    return _ENGLISH[first : first + chars]


def size_of(item):
    """As DynamoDB bills it: the names and the values, of which the binary ones travel in base64."""
    sizes = (len(value["B"]) * 3 // 4 if "B" in value else len(str(*value.values())) for value in item.values())
    return sum(map(len, item)) + sum(sizes)


def units_of(operation, request, reply):
    def written(write):
        return max(1, math.ceil(size_of(write.get("Item", {})) / 1024))

    match operation:
        case "GetItem" | "Query":
            items = reply.get("Items", [reply.get("Item", {})])
            return "DynamoDB read units", max(1, math.ceil(sum(map(size_of, items)) / 4096))
        case "BatchWriteItem":
            (writes,) = request["RequestItems"].values()
            return "DynamoDB write units", sum(written(*write.values()) for write in writes)
        case "TransactWriteItems":
            return "DynamoDB write units", 2 * sum(written(*write.values()) for write in request["TransactItems"])
    return "DynamoDB write units", written(request)


def meter(network):
    used, carry = Counter(), network.carry

    def counted(request, send):
        reply = carry(request, send)
        service, _, operation = request.headers.get("X-Amz-Target", b"").decode().partition(".")
        if service.startswith("DynamoDB"):
            name, units = units_of(operation, json.loads(request.body), json.loads(reply.content))
            used[name] += units
        elif service == "secretsmanager":
            used["Secrets Manager reads"] += 1
        elif ".s3." in request.url:
            used[
                "S3 reads" if request.method == "GET" and "list-type" not in request.url else "S3 writes and lists"
            ] += 1
        return reply

    network.carry = counted
    return used


def measure_run(stack, cases):
    owner, worker = stack.user("owner"), stack.functions["worker"]
    suite = suite_of(owner, [prose(1024, seed) for seed in range(cases)], mustInclude=["the"], maxChars=2000)
    used = meter(stack.network)
    began = stack.clock.now()
    run = start(owner, suite, models=MODELS, judgeModel=JUDGE, maxConcurrency=32)
    while not stack.is_idle():
        time.sleep(1)
    used, minutes = used.copy(), (stack.clock.now() - began) / 60
    summary = owner.get(run)["summary"]
    assert (summary["total"], summary["errors"], summary["pending"]) == (cases * len(MODELS), 0, 0), summary

    executions, seconds = stack.executions(), sum(invocation.seconds for invocation in worker.invocations)
    used["Step Functions transitions"] = sum(len(stack.states(execution)) + 2 for execution in executions)
    used["Lambda requests"] = len(worker.invocations)
    used["Lambda GB-seconds"] = seconds * worker.megabytes / 1024
    events = sum(len(stack.history(execution)) for execution in executions)
    return [
        f"{summary['total']:,} judged results in {minutes:.1f} minutes, {seconds:,.0f} s of them in Lambda.",
        f"{events:,} history events in {len(executions)} execution(s).\n",
        "| What | Count | USD |\n|---|---:|---:|",
        *(f"| {name} | {used[name]:,.0f} | {used[name] * price:.4f} |" for name, price in USD.items()),
        f"| Total | | {sum(used[name] * price for name, price in USD.items()):.4f} |",
    ]


def measure_cold_starts(stack):
    lines = ["| Function | Import, CPU s | Ready for its first request, CPU s |\n|---|---:|---:|"]
    for name, function in stack.functions.items():
        command = [sys.executable, "-c", _COLD_START, f"promptgauge_{name}"]
        env = function.env | {"AWS_DEFAULT_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
        tries = [list(map(float, subprocess.check_output(command, env=env).split())) for _ in range(5)]
        lines.append("| {} | {:.2f} | {:.2f} |".format(name, *min(tries)))
    return lines


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cases", type=int, default=1000, help=f"each goes to {len(MODELS)} models")
    parser.add_argument("--latency-ms", type=float, default=2000)
    parser.add_argument("--cold-starts", action="store_true")
    arguments = parser.parse_args()
    logging.disable(logging.INFO)
    with FakeServer() as fake, deployed(fake, clock=SkippingClock()) as stack, redirect_stdout(io.StringIO()):
        fake.options.latency_ms = arguments.latency_ms
        fake.script(json.dumps({"score": 80, "reason": prose(200, -1)}), model=JUDGE)
        lines = measure_cold_starts(stack) if arguments.cold_starts else measure_run(stack, arguments.cases)
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
