"""How a case's images and PDFs are shown."""

from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol, runtime_checkable

from promptgauge.model.inputs.attachment import attachments_in, is_image, labelled, usable
from promptgauge.model.inputs.case import Case
from promptgauge.model.results.run import RunView


@dataclass(frozen=True)
class ShownFile:
    variable: str
    reference: str
    label: str
    is_image: bool


@runtime_checkable
class _HasThumbnails(Protocol):
    def thumbnail(self, reference: str) -> bytes | None: ...


def attached_to(case: Case) -> list[ShownFile]:
    return [
        ShownFile(name, reference, labelled(reference).strip("[]"), is_image(reference))
        for name, value in case.variables.items()
        for reference in usable(attachments_in({name: value}))
    ]


def inline_thumbnails(view: RunView) -> Callable[[str, str | None], str | None]:
    """Gives a thumbnail as a data URL. A results file has none."""

    @lru_cache(maxsize=64)
    def address(reference: str, _suite_id: str | None) -> str | None:
        small = view.thumbnail(reference) if isinstance(view, _HasThumbnails) else None
        return f"data:image/jpeg;base64,{b64encode(small).decode()}" if small else None

    return address
