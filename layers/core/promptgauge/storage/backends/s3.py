"""Blobs on AWS: objects in one S3 bucket."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain, islice
from typing import TYPE_CHECKING
from urllib.parse import quote

from botocore.exceptions import BotoCoreError, ClientError

from promptgauge.model.errors import StorageError
from promptgauge.storage.backends.clients import Clients, aws_faults, ignoring

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_s3.type_defs import CompletedPartTypeDef

# S3 takes 10,000 parts of at least 5 MiB, so a blob can reach 80 GB.
_PART_BYTES = 8 << 20
_DELETES_A_REQUEST = 1000


class S3Blobs:
    def __init__(self, clients: Clients, bucket: str) -> None:
        self._clients, self._bucket = clients, bucket

    @property
    def _s3(self) -> "S3Client":
        client: S3Client = self._clients["s3"]
        return client

    def get(self, name: str) -> bytes | None:
        with aws_faults("S3"), ignoring("NoSuchKey"):
            return self._s3.get_object(Bucket=self._bucket, Key=name)["Body"].read()
        return None

    def put(self, name: str, parts: Iterable[bytes]) -> None:
        blocks = _blocks(parts)
        first = next(blocks, b"")
        with aws_faults("S3"):
            if len(first) < _PART_BYTES:
                self._s3.put_object(Bucket=self._bucket, Key=name, Body=first)
            else:
                self._upload(name, chain([first], blocks))

    def delete(self, name: str) -> None:
        with aws_faults("S3"):
            self._s3.delete_object(Bucket=self._bucket, Key=name)

    def delete_folder(self, folder: str) -> None:
        self.delete_all(self.names(f"{folder.rstrip('/')}/"))

    def names(self, prefix: str) -> Iterator[str]:
        with aws_faults("S3"):
            for page in self._s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=prefix):
                yield from (entry["Key"] for entry in page.get("Contents", []))

    def delete_all(self, names: Iterator[str]) -> None:
        while batch := list(islice(names, _DELETES_A_REQUEST)):
            with aws_faults("S3"):
                reply = self._s3.delete_objects(
                    Bucket=self._bucket, Delete={"Objects": [{"Key": name} for name in batch], "Quiet": True}
                )
            if refused := reply.get("Errors"):
                raise StorageError(f"S3 refused to delete {len(refused)} objects: {refused[0].get('Code')}.")

    def link(self, name: str, *, download_as: str, expires_in_s: int) -> str:
        request = {
            "Bucket": self._bucket,
            "Key": name,
            "ResponseContentDisposition": f'attachment; filename="{quote(download_as)}"',
        }
        with aws_faults("S3"):
            return self._s3.generate_presigned_url("get_object", request, expires_in_s)

    def stream(self, name: str) -> Iterator[bytes]:
        with aws_faults("S3"), closing(self._s3.get_object(Bucket=self._bucket, Key=name)["Body"]) as body:
            yield from body.iter_chunks(1 << 20)

    def _upload(self, name: str, blocks: Iterator[bytes]) -> None:
        s3, bucket = self._s3, self._bucket
        upload = s3.create_multipart_upload(Bucket=bucket, Key=name, ChecksumAlgorithm="CRC32")["UploadId"]
        sent: list[CompletedPartTypeDef] = []
        try:
            for number, block in enumerate(blocks, 1):
                part = s3.upload_part(
                    Bucket=bucket, Key=name, UploadId=upload, PartNumber=number, Body=block, ChecksumAlgorithm="CRC32"
                )
                sent.append({"PartNumber": number, "ETag": part["ETag"]})
                if checksum := part.get("ChecksumCRC32"):
                    sent[-1]["ChecksumCRC32"] = checksum
            s3.complete_multipart_upload(Bucket=bucket, Key=name, UploadId=upload, MultipartUpload={"Parts": sent})
        except BaseException:
            with suppress(BotoCoreError, ClientError):  # the bucket's lifecycle rule removes what this leaves
                s3.abort_multipart_upload(Bucket=bucket, Key=name, UploadId=upload)
            raise


def _blocks(parts: Iterable[bytes]) -> Iterator[bytes]:
    """Only the last is shorter than an upload's part."""
    block = bytearray()
    for part in parts:
        block += part
        if len(block) >= _PART_BYTES:
            yield bytes(block)
            block.clear()
    if block:
        yield bytes(block)
