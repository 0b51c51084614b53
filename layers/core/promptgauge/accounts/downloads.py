"""Short-lived links to blobs, which need no sign-in. S3 signs its own; under `serve` they are signed here."""

import hmac
import secrets
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from pydantic_core import from_json, to_json

from promptgauge.jobs.backend import Backend
from promptgauge.model.clock import new_id
from promptgauge.model.errors import NotFound
from promptgauge.model.shape import Shape
from promptgauge.storage.repositories.accounts import AccountStore
from promptgauge.storage.repositories.documents import Documents
from promptgauge.storage.repositories.layout import account_path, exports_path
from promptgauge.storage.repositories.tombstones import Tombstones

# Where a server that keeps its blobs in files takes `signed_file`'s token.
DOWNLOAD_PATH = "/downloads/"
_LINK_LIFE_S = 300
# Long enough to write the largest report, and then for its link to run out.
_KEPT_S = 3600


class File(NamedTuple):
    blob: str
    name: str
    media_type: str


class _Signer(Shape):
    """The record that keeps a blob also holds the key to its links, so they end with it."""

    signing_key: str


class _Download(_Signer):
    id: str
    blob: str
    expires_at: float


class Downloads:
    """`origin` goes before a link that this server answers itself."""

    def __init__(self, backend: Backend, account_id: str, origin: str = "") -> None:
        self._backend, self._account_id, self._origin = backend, account_id, origin
        self._records = Documents(backend.table, account_path(account_id), "download", _Download)

    def offer(self, parts: Iterable[bytes], name: str, media_type: str) -> str:
        """Streams a file into the store, for an hour, and returns its link."""
        backend, id_, key = self._backend, new_id(), secrets.token_hex(32)
        self.remove_expired()
        blob = f"{exports_path(self._account_id)}/{id_}{PurePosixPath(name).suffix}"
        record = _Download(id=id_, blob=blob, signing_key=key, expires_at=backend.clock.now() + _KEPT_S)
        Tombstones(backend.table, self._account_id).write_unless_deleted(self._records.creation(id_, record))
        try:
            backend.blobs.put(blob, parts)
        finally:
            if AccountStore(backend.table).find(self._account_id) is None:  # its purge may have passed already
                self._remove(record)
        return self.link(File(blob, name, media_type), "download", id_, key)

    def link(self, file: File, kind: Literal["download", "export"], record_id: str, signing_key: str) -> str:
        if link := self._backend.blobs.link(file.blob, download_as=file.name, expires_in_s=_LINK_LIFE_S):
            return link
        described, until = urlsafe_b64encode(to_json(file)).decode(), int(self._backend.clock.now()) + _LINK_LIFE_S
        claim = f"{self._account_id}.{kind}.{record_id}.{described}.{until}"
        return f"{self._origin}{DOWNLOAD_PATH}{claim}.{_signature(claim, signing_key)}"

    def remove_expired(self) -> None:
        for record in self._records.all():
            if record.expires_at > self._backend.clock.now():
                return
            self._remove(record)

    def _remove(self, record: _Download) -> None:
        self._backend.blobs.delete(record.blob)
        self._records.delete([record.id])


def signed_file(backend: Backend, token: str) -> File:
    """The file behind a link that this server signed."""
    claim, _, signature = token.rpartition(".")
    match claim.split("."):
        case [account_id, "download" | "export" as kind, record_id, described, until]:
            signer = Documents(backend.table, account_path(account_id), kind, _Signer).find(record_id)
            signed = signer and hmac.compare_digest(signature.encode(), _signature(claim, signer.signing_key).encode())
            if signed and backend.clock.now() < int(until) and AccountStore(backend.table).find(account_id):
                return File(*from_json(urlsafe_b64decode(described)))
    raise NotFound("This link has expired. Ask for the file again to get a new one.")


def _signature(claim: str, key: str) -> str:
    return hmac.new(key.encode(), claim.encode(), "sha256").hexdigest()
