"""Tells what an image or PDF is from its bytes, whatever its name says."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from typing import TYPE_CHECKING

from promptgauge.formats.problems import Fault
from promptgauge.model.inputs.attachment import PREFIX, is_image

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 50_000_000
_THUMBNAIL_PIXELS = (320, 320)
# A phone's JPEG may hold a second picture, for depth, and is then an MPO.
_EXTENSIONS = {"PNG": "png", "JPEG": "jpg", "MPO": "jpg", "GIF": "gif", "WEBP": "webp"}
_PDF_MARGIN = 2048


def reference_of(content: bytes, name: str, most_bytes: int) -> str:
    """Raises `InvalidInput` unless the content is a whole image or PDF."""
    if len(content) > most_bytes:
        raise Fault(f"{name} is larger than {most_bytes >> 20} MB")
    if content[:_PDF_MARGIN].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"%PDF-"):
        if b"%%EOF" not in content.rstrip(b"\0")[-_PDF_MARGIN:]:
            raise Fault(f"{name} is a PDF that has been cut short")
        extension = "pdf"
    else:
        with _opened(content, name) as image:
            extension = _EXTENSIONS[image.format or ""]
    return f"{PREFIX}{sha256(content).hexdigest()}.{extension}"


def thumbnail_of(reference: str, content: bytes) -> bytes:
    """A small JPEG, without the original's metadata. Empty for a PDF, which is never shown."""
    if not is_image(reference):
        return b""
    from PIL import Image, ImageOps

    with _opened(content, "The file") as image:
        if image.mode.startswith("I"):  # 16 bits a pixel, which converting would clip to white
            image = image.convert("I").point(lambda value: value / 256).convert("L")
        small = ImageOps.exif_transpose(image).convert("RGBA")
    small.thumbnail(_THUMBNAIL_PIXELS)
    flat, saved = Image.new("RGB", small.size, "white"), io.BytesIO()
    flat.paste(small, mask=small)
    flat.save(saved, "JPEG", quality=80)
    return saved.getvalue()


@contextmanager
def _opened(content: bytes, name: str) -> Iterator["Image"]:
    from PIL import Image, UnidentifiedImageError

    too_large = Fault(f"{name} has more than {MAX_PIXELS // 10**6} million pixels")
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "GIF", "WEBP"))
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            image.draft(None, _THUMBNAIL_PIXELS)
            image.load()
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        if b"<svg" in content[:4096].lower():
            raise Fault(f"{name} is an SVG, which can hold scripts; save it as a PNG") from None
        raise Fault(f"{name} is not a PNG, JPEG, GIF, WebP or PDF file") from None
    except (OSError, SyntaxError, ValueError, EOFError, IndexError):  # as Pillow's decoders report it
        raise Fault(f"{name} is damaged or cut short") from None
    with image:
        yield image
