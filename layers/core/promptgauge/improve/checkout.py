"""What an agent has changed in a git checkout.

Snapshots are trees made with a private index and object store, so nothing is written to the user's repository.
"""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from promptgauge.model.errors import SetupError
from promptgauge.providers.secrets import keys_in, without_keys

_MAX_CHARS = 100_000
# So that one generated file cannot push out the rest.
_MAX_FILE_CHARS = 30_000
_MAX_LISTED_FILES = 200
_DEADLINE_S = 300
# Shorter values, such as `TOKEN_TYPE=bearer`, are words that code has its own use for.
_MIN_KEY_CHARS = 12


class Checkout:
    def __init__(self, folder: Path, scratch: Path, env: Mapping[str, str], ours: Iterable[Path]) -> None:
        self._folder, self._scratch, self._env = folder, scratch, dict(os.environ)
        self._keys = {secret for secret in keys_in(env) if len(secret) >= _MIN_KEY_CHARS}
        found = self._git("rev-parse", "--show-toplevel", "--git-path", "index", "--git-path", "objects")
        root, index, objects = ((folder / line).resolve() for line in found.splitlines())
        (scratch / "objects").mkdir()
        with suppress(FileNotFoundError):  # it spares hashing every file again, and a new repository has none
            shutil.copy2(index, scratch / "index")
        self._folder = root
        self._env |= {
            "GIT_INDEX_FILE": str(scratch / "index"),
            "GIT_OBJECT_DIRECTORY": str(scratch / "objects"),
        }
        (scratch / "objects" / "info").mkdir()
        (scratch / "objects" / "info" / "alternates").write_bytes(os.fsencode(objects) + b"\n")
        inside = (path.relative_to(root) for path in map(Path.resolve, ours) if root in path.parents)
        self._paths = ["--", ".", *(f":(exclude,literal){path.as_posix()}" for path in inside)]
        self._before = self._snapshot()

    def changes(self) -> str:
        """Since the sweep began, as a list of files and a patch. Empty if there are none. Raises `SetupError`."""
        patch = self._scratch / "patch"
        how = ["-r", "-M", "-p", "--stat=200", f"--stat-count={_MAX_LISTED_FILES}", f"--output={patch}"]
        self._git("diff-tree", *how, self._before, self._snapshot(), *self._paths)
        with patch.open(encoding="utf-8", errors="replace") as file:
            return without_keys("".join(_bounded(iter(partial(file.readline, _MAX_CHARS), ""))), self._keys)

    def _snapshot(self) -> str:
        # Exit code 1 is a path left out: one that is ignored or unreadable, or a nested repository with no commit.
        self._git("add", "--all", "--ignore-errors", *self._paths, tolerated=1)
        return self._git("write-tree").strip()

    def _git(self, *arguments: str, tolerated: int = 0) -> str:
        settings = ["core.splitIndex=false", "core.fsmonitor=false", "core.safecrlf=false", "core.quotePath=false"]
        settings.append(f"core.hooksPath={self._scratch}")
        try:
            ended = subprocess.run(
                ["git", *(word for setting in settings for word in ("-c", setting)), *arguments],
                cwd=self._folder,
                env=self._env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_DEADLINE_S,
            )
        except (OSError, subprocess.TimeoutExpired) as fault:
            cause = getattr(fault, "strerror", f"it took over {_DEADLINE_S} s")
        else:
            if ended.returncode in (0, tolerated):
                return os.fsdecode(ended.stdout)
            cause = ended.stderr.decode(errors="replace").strip()[:500]
        raise SetupError(f"The judge must see the agent's changes in {self._folder}, but git failed: {cause}")


@contextmanager
def watching(folder: Path, env: Mapping[str, str], ours: Iterable[Path]) -> Iterator[Checkout | None]:
    """None outside a checkout. `ours` are the files and folders that the sweep itself writes."""
    if not any((each / ".git").exists() for each in (folder, *folder.parents)):
        yield None
        return
    with TemporaryDirectory(prefix="promptgauge-", ignore_cleanup_errors=True) as scratch:
        yield Checkout(folder, Path(scratch), env, ours)


def _bounded(lines: Iterable[str]) -> Iterator[str]:
    """Cuts only between lines, since a cut inside one could leave half of a key."""
    in_all = in_file = 0
    for line in lines:
        if line.startswith("diff --git "):
            in_file = 0
        if in_file > _MAX_FILE_CHARS:
            continue
        in_file += len(line)
        kept = line if in_file <= _MAX_FILE_CHARS else "[The rest of this file's changes is left out.]\n"
        in_all += len(kept)
        if in_all > _MAX_CHARS:
            yield "[The rest of the changes is left out.]\n"
            return
        yield kept
