"""The git checkout that a suite is in. Where git is missing or refuses, there is none."""

import json
import re
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from promptgauge.model.inputs.suite import GIT
from promptgauge.model.results.git import Git

_INPUTS_ASKED = 200
_TIMEOUT_S = 30
# `scheme://user:secret@host:port/path`, or `user@host:path`.
_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:.*@)?(?P<host>\[[^\]]*\]|[^/:]*)(?::\d*)?(?P<path>[^?#]*)", re.IGNORECASE)
_SCP = re.compile(r"(?:.*@)?(?P<host>[^/\\:]{2,}):(?P<path>.*)")
# What GitHub, GitLab, Bitbucket and Azure DevOps put in only one of a repository's two addresses.
_SSH_HOST = re.compile(r"^(?:ssh|altssh|www)\.")
_ONE_SIDED = re.compile(r"^(?:v3|scm)/|(?<=/)_git/|\.git$")


@dataclass(frozen=True)
class Checkout:
    root: Path

    def remote(self) -> str | None:
        """`origin`, or else the first."""
        lines = (line.removesuffix(" (fetch)") for line in self._git("remote", "-v").splitlines())
        remotes = {name: url for name, _, url in (line.partition("\t") for line in lines) if not url.endswith(")")}
        url = remotes.get("origin") or next(iter(remotes.values()), None)
        return repository_name(url, self.root) if url else None

    def author(self) -> str | None:
        return self._git("config", "user.email").strip()[:320] or None

    def state(self, inputs: Iterable[Path], env: Mapping[str, str]) -> Git | None:
        """None before the first commit."""
        lines = self._git("status", "--porcelain=v2", "--branch", "--no-ahead-behind", "-uno").splitlines()
        facts = dict(line[2:].partition(" ")[::2] for line in lines if line.startswith("# "))
        if facts.get("branch.oid", "(initial)") == "(initial)":
            return None
        dirty = any(not line.startswith("# ") for line in lines) or self._any_untracked(inputs)
        branch = _branch(facts["branch.head"], env)
        return Git(commit=facts["branch.oid"], branch=branch[:255].strip() or None, dirty=dirty)

    def _any_untracked(self, inputs: Iterable[Path]) -> bool:
        within = (str(path) for path in map(Path.resolve, inputs) if path.is_relative_to(self.root))
        paths = list(islice(within, _INPUTS_ASKED))
        return bool(paths and self._git("--literal-pathspecs", "ls-files", "-o", "--exclude-standard", "--", *paths))

    def _git(self, *arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(self.root), *arguments]
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_S, check=True
            )
        except (OSError, subprocess.SubprocessError):
            return ""
        return done.stdout.decode(errors="replace")


def checkout_of(path: str | Path) -> Checkout | None:
    """`path` may be a suite's source, which for Python objects is `FOLDER#NAME`."""
    place = Path(path)
    if not place.is_absolute():
        return None
    with suppress(OSError):  # a name can be too long for a file's
        folders = [Path(str(path).partition("#")[0]), *place.parents] if not place.exists() else [place, *place.parents]
        return next((Checkout(folder) for folder in folders if (folder / ".git").exists()), None)
    return None


def known_by(source: str) -> str:
    """In a checkout with a remote, that remote and the path within it: the same in every clone."""
    checkout = checkout_of(source)
    if checkout is None or (remote := checkout.remote()) is None:
        return source
    return f"{GIT}{remote}:{Path(source).as_posix().removeprefix(checkout.root.as_posix()).lstrip('/')}"


def repository_name(url: str, root: Path) -> str:
    """The same for its SSH and HTTPS addresses, and without their credentials."""
    found = _URL.match(url) or _SCP.match(url)
    if found is None or not found["host"]:
        folder = (root / (found["path"] if found else url)).resolve()
        return folder.as_posix().removesuffix(".git").rstrip("/").replace(":", "")
    host, path = _SSH_HOST.sub("", found["host"].lower()), found["path"].lower().strip("/")
    return f"{host}/{_ONE_SIDED.sub('', path)}".replace(":", "")


def _branch(head: str, env: Mapping[str, str]) -> str:
    """CI mostly checks out a commit, and names its branch apart."""
    detached = head == "(detached)"
    if detached and (named := env.get("PROMPTGAUGE_BRANCH")):
        return named
    for source, target in (
        ("GITHUB_HEAD_REF", "GITHUB_BASE_REF"),
        ("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME"),
    ):
        if (branch := env.get(source)) and (detached or branch == head):
            # A fork's `main` is not the repository's.
            return f"fork/{branch}" if branch == env.get(target) or _is_from_a_fork(env) else branch
    return env.get("CI_COMMIT_BRANCH", "") if detached else head


def _is_from_a_fork(env: Mapping[str, str]) -> bool:
    with suppress(OSError, ValueError, LookupError, TypeError):
        request = json.loads(Path(env["GITHUB_EVENT_PATH"]).read_bytes())["pull_request"]
        return bool(request["head"]["repo"]["id"] != request["base"]["repo"]["id"])
    return env.get("CI_MERGE_REQUEST_SOURCE_PROJECT_ID") != env.get("CI_MERGE_REQUEST_PROJECT_ID")
