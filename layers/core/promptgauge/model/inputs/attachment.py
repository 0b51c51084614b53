"""An image or a PDF as a variable. The variable holds only a reference, and the bytes are kept once, by digest."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

PREFIX = "attachment:"
# In place of the reference to a file that cannot be used, and before the reason. It costs that case's results.
UNUSABLE = f"{PREFIX}unusable:"
MEDIA_TYPES = {
    "png": "image/png",
    "jpg": "image/jpeg",
    "gif": "image/gif",
    "webp": "image/webp",
    "pdf": "application/pdf",
}
SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf")
REFERENCE = re.compile(rf"{PREFIX}([0-9a-f]{{64}})\.({'|'.join(MEDIA_TYPES)})")
MAX_BYTES = 20 << 20
# As base64, this fits one request to a Lambda.
MAX_UPLOAD_BYTES = 3 << 20

# Takes a reference, and gives None for one that it does not have.
ReadAttachment = Callable[[str], bytes | None]


def attachments_in(variables: Mapping[str, Any]) -> list[str]:
    """The references that are variables, or entries of a variable's list."""
    found: list[str] = []
    for value in variables.values():
        if type(value) is str and not value.startswith(PREFIX):
            continue
        for each in value if type(value) is list else (value,):
            is_one = type(each) is str and each.startswith(PREFIX)
            if is_one and (REFERENCE.fullmatch(each) or each.startswith(UNUSABLE)) and each not in found:
                found.append(each)
    return found


def usable(references: Iterable[str]) -> list[str]:
    return [reference for reference in references if not reference.startswith(UNUSABLE)]


def media_type_of(reference: str) -> str:
    return MEDIA_TYPES[reference.rpartition(".")[2]]


def is_image(reference: str) -> bool:
    return not reference.endswith(".pdf")


def labelled(text: str) -> str:
    """With each reference as a person would read it."""
    if PREFIX not in text:
        return text
    text = text.replace(UNUSABLE, "")
    return REFERENCE.sub(lambda found: f"[{'image' if is_image(found[0]) else 'PDF'} {found[1][:8]}]", text)
