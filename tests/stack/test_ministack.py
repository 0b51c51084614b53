"""The real CDK CLI deploys the real bundle to ministack, whose Lambdas are processes that have only the layer."""

import json
import os
import re
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from infra.bundle import ROOT, build
from promptgauge.storage.backends.clients import Clients
from tests.stack.runs import JUDGE, VERDICT, start, suite_of
from tests.support.deployments import User
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name == "nt", reason="ministack needs POSIX")]

MINISTACK = "ministack==1.5.33"
CDK_VERSION = re.search(r"CDK_VERSION := (\S+)", (ROOT / "infra/targets.mk").read_text(encoding="utf-8"))[1]
PROGRAMS = Path(sys.executable).parent


def run(*command):
    done = subprocess.run(list(map(str, command)), cwd=ROOT, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url).is_success


@pytest.fixture
def ministack(tmp_path, monkeypatch):
    uv, home = os.environ.get("UV", "uv"), tmp_path / "ministack"
    run(uv, "venv", "--python", sys.executable, home)
    run(uv, "pip", "install", "--python", home, MINISTACK)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    monkeypatch.setenv("AWS_ENDPOINT_URL", url)
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", url)
    monkeypatch.setenv("PATH", f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}")
    settings = {"GATEWAY_PORT": str(port), "BIND_HOST": "127.0.0.1", "MINISTACK_HOST": "127.0.0.1"}
    settings |= {"IOT_MTLS_ENABLED": "0", "SFTP_ENABLED": "0", "TMPDIR": str(tmp_path)}
    with (tmp_path / "ministack.log").open("w") as log:
        server = subprocess.Popen([home / "bin/ministack"], env=os.environ | settings, stdout=log, stderr=log)
    try:
        until(lambda: answers(f"{url}/_ministack/health"))
        yield url
    finally:
        server.terminate()
        server.wait()


def test_a_deployed_stack_completes_a_judged_run_refuses_past_the_quota_and_exports(ministack, fake, tmp_path):
    fake.script(VERDICT, model=JUDGE)
    bundle = build(tmp_path / "bundle", platform=None, python=f"{sys.version_info.major}.{sys.version_info.minor}")
    options = {"bundle": str(bundle), "environment": {"OPENROUTER_BASE_URL": fake.url}}
    cdk, assembly = ["npx", "--yes", f"aws-cdk@{CDK_VERSION}", "--no-notices"], tmp_path / "cdk.out"
    run(*cdk, "synth", "--quiet", "--output", assembly, "--context", f"promptgauge={json.dumps(options)}")
    run(*cdk, "bootstrap", "--app", assembly)
    run(*cdk, "deploy", "--app", assembly, "--require-approval=never", "--outputs-file", tmp_path / "outputs.json")
    outputs = json.loads((tmp_path / "outputs.json").read_text(encoding="utf-8"))["promptgauge"]
    Clients()["secretsmanager"].put_secret_value(
        SecretId=outputs["Secret"], SecretString='{"OPENROUTER_API_KEY": "sk-or-from-the-secret"}'
    )

    def user_on(plan):
        command = ["account", "add", f"{plan}@example.com", "--plan", plan, "--stack", "promptgauge"]
        key = json.loads(run(PROGRAMS / "promptgauge", *command))["apiKey"]
        headers = {"Host": urlsplit(outputs["Url"]).netloc, "Authorization": f"Bearer {key}"}
        return User(httpx.Client(base_url=ministack, headers=headers, timeout=60), None, key)

    pro, owner = user_on("pro"), user_on("owner")
    inputs = [f"Question {number}" for number in range(5)]
    suite = suite_of(pro, inputs, mustInclude=["question"])
    judged = start(pro, suite, judgeModel=JUDGE)
    # Each takes the whole minute's allowance, and at most one new minute can begin.
    again = (pro.http.post(f"{suite}/runs", json={"models": ["acme/small"], "judgeModel": JUDGE}) for _ in range(2))
    refused = next(reply for reply in again if reply.status_code != 202)

    assert (refused.status_code, refused.json()["title"]) == (429, "Too many AI requests; try again in a minute")
    assert pro.wait(judged)["summary"]["passed"] == 5
    assert {request["authorization"] for request in fake.requests} == {"Bearer sk-or-from-the-secret"}

    link = pro.export()["downloadUrl"]
    assert link.startswith(ministack)
    exported = [result for result in httpx.get(link).json()["results"] if judged.endswith(result["runId"])]
    assert [(result["output"], result["judgeScore"]) for result in exported] == [(text, 0.8) for text in inputs]

    scripted = suite_of(owner, inputs[:2], checks=[{"type": "javascript", "value": "output.endsWith('1')"}])
    summary = owner.wait(start(owner, scripted))["summary"]
    assert (summary["passed"], summary["failed"]) == (1, 1)
    assert "Suites" in owner.http.get("/app/evals").text
