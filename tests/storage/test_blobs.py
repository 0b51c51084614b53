"""What the repositories rely on, of files and S3 alike."""

import random
from urllib.parse import parse_qs, urlsplit

import pytest

from promptgauge.model.errors import StorageError
from promptgauge.storage.backends.clients import Clients
from promptgauge.storage.backends.s3 import S3Blobs

MEGABYTE = random.Random(0).randbytes(1 << 20)


@pytest.mark.parametrize("parts", [[], [b"one ", b"", b"two"], [MEGABYTE] * 8, [MEGABYTE] * 17], ids=len)
def test_a_blob_is_its_parts_joined(blobs, parts):
    blobs.put("a/b", iter(parts))

    assert blobs.get("a/b") == b"".join(parts)
    assert b"".join(blobs.stream("a/b")) == b"".join(parts)


def test_a_missing_blob_is_none_and_can_be_deleted_but_not_streamed(blobs):
    blobs.delete("a/b")
    blobs.delete_folder("a")

    assert blobs.get("a/b") is None
    with pytest.raises(StorageError):
        list(blobs.stream("a/b"))


@pytest.mark.parametrize("megabytes", [1, 9])
def test_a_write_that_breaks_off_leaves_the_old_blob(blobs, megabytes):
    def parts():
        yield from [MEGABYTE] * megabytes
        raise ZeroDivisionError

    blobs.put("a/b", [b"old"])
    with pytest.raises(ZeroDivisionError):
        blobs.put("a/b", parts())

    assert blobs.get("a/b") == b"old"


def test_deleting_a_folder_spares_one_whose_name_begins_the_same(blobs):
    names = ["runs/1/spec", "runs/1/cases/0", "runs/12/spec", "runs/13/spec"]
    for name in names:
        blobs.put(name, [b"x"])

    blobs.delete_folder("runs/1")
    blobs.delete("runs/13/spec")

    assert [name for name in names if blobs.get(name)] == ["runs/12/spec"]


def test_s3_is_sent_a_large_blob_while_it_is_still_being_made(aws):
    def parts():
        yield from [MEGABYTE] * 9
        s3 = aws.clients["s3"]
        (upload,) = s3.list_multipart_uploads(Bucket="blobs")["Uploads"]
        assert len(s3.list_parts(Bucket="blobs", Key="export", UploadId=upload["UploadId"])["Parts"]) == 1
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        aws.blobs.put("export", parts())

    assert "Uploads" not in aws.clients["s3"].list_multipart_uploads(Bucket="blobs")


def test_a_link_to_s3_is_signed_short_lived_and_names_the_download(aws):
    link = urlsplit(aws.blobs.link("exports/a/b", download_as="promptgauge.json", expires_in_s=300))

    query = parse_qs(link.query)
    assert link.path.endswith("/exports/a/b")
    assert (query["X-Amz-Algorithm"], query["X-Amz-Expires"]) == (["AWS4-HMAC-SHA256"], ["300"])
    assert query["response-content-disposition"] == ['attachment; filename="promptgauge.json"']


@pytest.mark.parametrize("variable", ["AWS_DEFAULT_REGION", "AWS_REGION"])
@pytest.mark.parametrize("region", ["us-east-1", "eu-west-1", "af-south-1"])
def test_a_link_leads_to_the_buckets_own_region(monkeypatch, variable, region):
    monkeypatch.setenv(variable, region)

    link = urlsplit(S3Blobs(Clients(), "blobs").link("a", download_as="a", expires_in_s=300))

    assert link.netloc == f"blobs.s3.{region}.amazonaws.com"
    assert f"/{region}/s3/" in parse_qs(link.query)["X-Amz-Credential"][0]
