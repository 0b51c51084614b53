"""A suite's images and PDFs on a deployment."""

from base64 import b64decode, b64encode
from collections.abc import Iterable

from promptgauge.library.remote.connection import Connection
from promptgauge.model.errors import InvalidInput, NotFound
from promptgauge.model.inputs.attachment import MAX_UPLOAD_BYTES, PREFIX, ReadAttachment, labelled


def upload(api: Connection, suite_id: str, content: bytes, name: str) -> str:
    if len(content) > MAX_UPLOAD_BYTES:
        raise InvalidInput(f"{name} is larger than the {MAX_UPLOAD_BYTES >> 20} MB that a deployment takes.")
    body = {"data": b64encode(content).decode()}
    return str(api.send("POST", f"/api/evaluations/{suite_id}/attachments", body)["reference"])


def send_attachments(api: Connection, suite_id: str, references: Iterable[str], read: ReadAttachment) -> None:
    """Sends those that the suite does not have yet."""
    for reference in references:
        if thumbnail(api, suite_id, reference) is None and (content := read(reference)):
            upload(api, suite_id, content, labelled(reference))


def thumbnail(api: Connection, suite_id: str, reference: str) -> bytes | None:
    try:
        found = api.get(f"/api/evaluations/{suite_id}/attachments/{reference.removeprefix(PREFIX)}/thumbnail")
    except NotFound:
        return None
    return b64decode(found["data"])
