"""Where a run's files came from, and what people call it."""

from typing import Annotated

from pydantic import Field, StringConstraints

from promptgauge.model.errors import InvalidInput
from promptgauge.model.shape import Shape

# `--baseline branch:NAME`
BRANCH = "branch:"
MAX_LABEL_CHARS = 120

Label = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_LABEL_CHARS)]
Branch = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=255)]


class Git(Shape):
    commit: str = Field(pattern=r"^[0-9a-f]{7,64}$")
    # Null on a detached head, unless CI names the branch.
    branch: Branch | None = None
    # Whether a tracked file had been changed, or the run read a file that git does not track or ignore.
    dirty: bool = False

    @property
    def short(self) -> str:
        return f"{self.branch + '@' if self.branch else ''}{self.commit[:7]}{'+changes' if self.dirty else ''}"


def label_of(text: str | None) -> str | None:
    if len(label := " ".join((text or "").split())) > MAX_LABEL_CHARS:
        raise InvalidInput(f"A label can have up to {MAX_LABEL_CHARS} characters, and this one has {len(label):,}.")
    return label or None
