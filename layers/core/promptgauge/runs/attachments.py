"""Stores the files that a run on the user's own machine attaches."""

from collections.abc import Iterable

from promptgauge.formats.attachments import thumbnail_of
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.storage.repositories.attachments import AttachmentStore


def keep_files(store: AttachmentStore, references: Iterable[str], local: LocalAccess) -> None:
    for reference in references:
        if reference in local.attachments and not store.has(reference):
            if (content := local.attached(reference)) is None:
                raise InvalidInput(f"{local.attachments[reference]} changed while it was being read. Run this again.")
            store.put(reference, content, thumbnail_of(reference, content))
