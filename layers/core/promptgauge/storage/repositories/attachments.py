"""A suite's images and PDFs. Each is one blob, whatever the number of cases and runs that use it."""

from collections.abc import Collection, Iterator

from promptgauge.model.inputs.attachment import PREFIX, REFERENCE
from promptgauge.storage.backends.blobs import Blobs
from promptgauge.storage.repositories.layout import suite_path

_THUMBNAIL = ".thumbnail"


class AttachmentStore:
    """A file is here once its thumbnail is, which for a PDF is empty."""

    def __init__(self, blobs: Blobs, account_id: str, suite_id: str) -> None:
        self._blobs, self._folder = blobs, f"{suite_path(account_id, suite_id)}/attachments"

    def put(self, reference: str, content: bytes, thumbnail: bytes) -> None:
        self._blobs.put(self._name(reference), [content])
        self._blobs.put(self._name(reference) + _THUMBNAIL, [thumbnail])

    def content(self, reference: str) -> bytes | None:
        return self._blobs.get(self._name(reference)) if REFERENCE.fullmatch(reference) else None

    def thumbnail(self, reference: str) -> bytes | None:
        return self._blobs.get(self._name(reference) + _THUMBNAIL) if REFERENCE.fullmatch(reference) else None

    def has(self, reference: str) -> bool:
        return self.thumbnail(reference) is not None

    def references(self) -> Iterator[str]:
        names = (PREFIX + name.rpartition("/")[2] for name in self._blobs.names(f"{self._folder}/"))
        return (name for name in names if REFERENCE.fullmatch(name))

    def delete(self, references: Collection[str]) -> None:
        for reference in references:
            self._blobs.delete(self._name(reference) + _THUMBNAIL)
            self._blobs.delete(self._name(reference))

    def _name(self, reference: str) -> str:
        return f"{self._folder}/{reference.removeprefix(PREFIX)}"
