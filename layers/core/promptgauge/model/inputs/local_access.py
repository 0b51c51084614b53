"""What only a run on the user's own machine may use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

# Where `bound` has a suite's extensions while they are running.
EXTENSIONS = " extensions"


@dataclass(frozen=True, eq=False)
class Tracing:
    # 0 leaves the choice to the run.
    port: int
    # How long after a reply its spans may still take.
    timeout_s: float


@dataclass(frozen=True, repr=False)
class LocalAccess:
    """Never stored. Code that is handed `None` in its place must refuse files, processes, `env` and own addresses."""

    # The process's environment, `.env` and the suite file's `env`.
    env: Mapping[str, str]
    # Where scripts and commands run: the suite file's folder.
    folder: Path
    # By `Model.binding`, a dict of secret settings or a Python function; by a `function` check's value, the function.
    bound: dict[str, Any] = field(default_factory=dict)
    # How the suite's templates name the environment, such as `env.TOKEN`. It grows as the cases are read.
    env_used: set[str] = field(default_factory=set)
    # Every file that the suite reads or refers to. It grows as the cases are read.
    inputs: set[Path] = field(default_factory=set)
    # What the user should hear before any call. The cases may be read more than once, so a note may repeat.
    notes: list[str] = field(default_factory=list)
    tracing: Tracing | None = None
    # The file behind each attachment's reference. It grows as the cases are read.
    attachments: dict[str, Path] = field(default_factory=dict)

    def attached(self, reference: str) -> bytes | None:
        """None if the file has gone or changed."""
        try:
            content = self.attachments[reference].read_bytes()
        except (KeyError, OSError):
            return None
        return content if sha256(content).hexdigest() in reference else None
