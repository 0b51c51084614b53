"""The layer has all that the functions import, and little else."""

import os
import re
import stat
import subprocess
import sys
from importlib.metadata import packages_distributions

import grimp
import pytest

from infra.bundle import FUNCTIONS, ONLY_FOR_THE_CLI, ROOT, SERVICES, build


def test_no_function_can_import_what_the_layer_leaves_out():
    packages = [f"promptgauge_{name}" for name in FUNCTIONS]
    graph = grimp.build_graph(
        "promptgauge", *packages, include_external_packages=True, exclude_type_checking_imports=True, cache_dir=None
    )
    # Only a run on the user's own machine can ask for tracing.
    graph.remove_import(
        importer="promptgauge.providers.tracing.switch", imported="promptgauge.providers.tracing.tracer"
    )
    reached = set().union(*(graph.find_upstream_modules(f"{package}.handler") for package in packages))
    providers = packages_distributions()

    needed = {name.lower().replace("_", "-") for module in reached for name in providers.get(module, ())}

    assert "pydantic" in needed
    assert needed & set(ONLY_FOR_THE_CLI) == set()


def test_the_layer_describes_each_service_that_the_functions_call():
    source = "".join(path.read_text() for folder in ("layers", "functions") for path in (ROOT / folder).rglob("*.py"))

    called = set(re.findall(r'clients\["([\w-]+)"\]', source))

    assert "dynamodb" in called
    assert called <= SERVICES


def test_the_api_starts_without_the_libraries_that_only_some_requests_need(stack):
    listing = "import sys, promptgauge_api.handler; print(*sys.modules)"

    started = subprocess.run(
        [sys.executable, "-c", listing], env=stack.functions["api"].env, capture_output=True, text=True, check=True
    )

    assert {"boto3", "aiohttp", "httpx", "genai_prices", "joserfc"} & set(started.stdout.split()) == set()


@pytest.mark.slow
def test_the_layer_is_built_for_arm_with_bytecode_that_survives_zipping(tmp_path, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")  # as under the CDK CLI
    version = f"{sys.version_info.major}.{sys.version_info.minor}"

    umask = os.umask(0o077)
    try:
        layer = build(tmp_path, python=version) / "layer/python"
    finally:
        os.umask(umask)

    (extension,) = layer.glob("pydantic_core/*.so")
    (bytecode,) = layer.glob("promptgauge/jobs/__pycache__/backend.*.pyc")
    assert "aarch64" in extension.name
    assert bytecode.read_bytes()[4] == 0b01  # by hash, unchecked
    assert (layer / "promptgauge/templates/nunjucks.js").exists()
    assert bytecode.stat().st_mode & stat.S_IROTH
    assert not (layer / "rich").exists()
