"""A suite's images and PDFs, as base64."""

from base64 import b64decode, b64encode

from aws_lambda_powertools.event_handler.router import APIGatewayHttpRouter
from pydantic import Field

from promptgauge.http import services
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.attachment import PREFIX, media_type_of
from promptgauge.model.shape import Shape
from promptgauge_api.parameters import SUITE

FILE = f"{SUITE}/attachments/<name>"

router = APIGatewayHttpRouter()


class FileData(Shape):
    data: str = Field(description="The bytes, as base64.")


class Attachment(Shape):
    reference: str = Field(description="The value to give a case's variable. The file's `name` follows its colon.")
    media_type: str


class AttachmentData(Attachment, FileData):
    pass


@router.post(f"{SUITE}/attachments", summary="Upload an image or PDF, for cases to use as a variable", status_code=201)
def add_attachment(suite_id: str, request: FileData) -> Attachment:
    try:
        content = b64decode("".join(request.data.split()), validate=True)
    except ValueError:
        raise InvalidInput("data: this is not base64.") from None
    reference = services.attachments(suite_id).add(content)
    return Attachment(reference=reference, media_type=media_type_of(reference))


@router.get(FILE, summary="Read an image or PDF")
def read_attachment(suite_id: str, name: str) -> AttachmentData:
    data = b64encode(services.attachments(suite_id).content(PREFIX + name)).decode()
    return AttachmentData(reference=PREFIX + name, media_type=media_type_of(name), data=data)


@router.get(f"{FILE}/thumbnail", summary="Read an image's thumbnail, which is a JPEG. A PDF's is empty")
def read_thumbnail(suite_id: str, name: str) -> FileData:
    return FileData(data=b64encode(services.attachments(suite_id).thumbnail(PREFIX + name)).decode())
