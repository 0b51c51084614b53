"""Builds the layer and the functions' code for Lambda, on any machine and without Docker."""

import os
import shutil
import subprocess
from pathlib import Path

from promptgauge.model.errors import SetupError

ROOT = Path(__file__).parent.parent
FUNCTIONS = ("api", "web", "worker", "export")
PYTHON = "3.13"
PLATFORM = "aarch64-manylinux_2_28"
# Dependencies that no function can import.
ONLY_FOR_THE_CLI = (
    "opentelemetry-proto",
    "opentelemetry-sdk",
    "awscrt",
    "click",
    "filelock",
    "platformdirs",
    "python-dotenv",
    "rich",
    "waitress",
)

# Of the 400 and more that botocore describes.
SERVICES = {"cloudformation", "cognito-idp", "dynamodb", "lambda", "s3", "secretsmanager", "stepfunctions", "sts"}
# Lambda takes 250 MiB of a function and its layers, unzipped.
_MOST_BYTES = 250 << 20


def build(folder: Path, *, platform: str | None = PLATFORM, python: str = PYTHON) -> Path:
    """With no `platform`, builds for this machine, as an emulator needs."""
    shutil.rmtree(folder, ignore_errors=True)
    layer = folder / "layer" / "python"
    _install_dependencies(layer, platform, python)
    copy_sources(folder)
    # Lambda cannot write bytecode, and zipping loses the times by which the usual kind is checked.
    compile_all = ["-m", "compileall", "-q", "-j0", "--invalidation-mode", "unchecked-hash", "-s", str(folder)]
    _uv("run", "--no-project", "--isolated", "--python", python, "python", *compile_all, str(folder))
    # Lambda runs as another user, and the zip keeps the modes that this machine's umask gave.
    for path in folder.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)
    if (size := sum(path.stat().st_size for path in folder.rglob("*"))) > _MOST_BYTES:
        raise SetupError(f"The layer and functions come to {size >> 20} MiB, and Lambda takes {_MOST_BYTES >> 20}.")
    return folder


def copy_sources(folder: Path) -> None:
    packages = {"layer/python": ROOT / "layers/core/promptgauge"}
    packages |= {name: ROOT / f"functions/promptgauge_{name}" for name in FUNCTIONS}
    for place, package in packages.items():
        shutil.copytree(package, folder / place / package.name, ignore=shutil.ignore_patterns("__pycache__", ".*"))


def _install_dependencies(layer: Path, platform: str | None, python: str) -> None:
    pruned = (f"--prune={name}" for name in ONLY_FOR_THE_CLI)
    locked = _uv("export", "--frozen", "--no-default-groups", "--extra=aws", "--no-emit-project", *pruned)
    target = [f"--target={layer}", f"--python-version={python}", "--only-binary=:all:", "--link-mode=copy"]
    target += [f"--python-platform={platform}"] if platform else []
    _uv("pip", "install", "--quiet", "--no-deps", *target, "-r", "-", stdin=locked)
    services = (path for path in (layer / "botocore/data").iterdir() if path.is_dir())
    for unused in [layer / "bin", *(path for path in services if path.name not in SERVICES)]:
        shutil.rmtree(unused, ignore_errors=True)


def _uv(*arguments: str, stdin: str = "") -> str:
    uv = os.environ.get("UV") or shutil.which("uv")  # `uv run` names itself to the programs that it starts
    if not uv:
        raise SetupError("Building the layer needs uv. Run `make deploy`, which installs it.")
    command = [uv, "--color=never", *arguments]  # the CDK CLI sets FORCE_COLOR, which would colour the requirements
    done = subprocess.run(command, cwd=ROOT, input=stdin, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise SetupError(f"`uv {arguments[0]}` failed while building the layer:\n{done.stderr or done.stdout}")
    return done.stdout
