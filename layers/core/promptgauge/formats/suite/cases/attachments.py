"""A variable that names an image or a PDF."""

from pathlib import Path

from promptgauge.formats.attachments import reference_of
from promptgauge.formats.files import open_bytes, shown
from promptgauge.formats.problems import Fault
from promptgauge.formats.suite.syntax.context import ParseContext
from promptgauge.model.inputs.attachment import MAX_BYTES, UNUSABLE

_FILES_NAMED = 5


def read_attachment(path: Path, parsing: ParseContext) -> str:
    """Its reference. A file that is there but unusable is noted, and costs only its own cases."""
    assert parsing.local
    if path not in parsing.attachments:
        with open_bytes(path) as stream:
            content = stream.read(MAX_BYTES + 1)
        try:
            reference = reference_of(content, shown(path), MAX_BYTES)
            parsing.local.attachments[reference] = path
        except Fault as fault:
            reference = f"{UNUSABLE}{fault.cause}."
            if sum(known.startswith(UNUSABLE) for known in parsing.attachments.values()) < _FILES_NAMED:
                parsing.notes.append(f"{fault.cause}. Its cases will be errors.")
        parsing.attachments[path] = reference
    return parsing.attachments[path]
