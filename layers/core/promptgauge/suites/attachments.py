"""The images and PDFs that are uploaded to one suite."""

from collections.abc import Iterable, Iterator
from itertools import islice

from promptgauge.jobs.backend import Backend
from promptgauge.model.errors import InvalidInput, NotFound
from promptgauge.model.inputs.attachment import MAX_UPLOAD_BYTES, REFERENCE, attachments_in, labelled, usable
from promptgauge.model.inputs.case import Case
from promptgauge.model.service.account import Account
from promptgauge.storage.backends.table import LAST, Item, Key, Put
from promptgauge.storage.repositories.attachments import AttachmentStore
from promptgauge.storage.repositories.frozen import Frozen
from promptgauge.storage.repositories.layout import suite_path
from promptgauge.storage.repositories.runs import run_records
from promptgauge.storage.repositories.suites import SuiteStore

# How long an upload is spared while no case names it yet.
_WAITS_S = 24 * 3600
_WAITING = "waiting/"
_FILES_A_CASE = 5
# For more than this, one listing is quicker than asking for each.
_ASKED_FOR_SINGLY = 20


class Attachments:
    def __init__(self, backend: Backend, account: Account, suite_id: str) -> None:
        self._backend, self._account, self._suite_id = backend, account, suite_id
        self._suites = SuiteStore(backend.table, account.id)
        self._store = AttachmentStore(backend.blobs, account.id, suite_id)

    def add(self, content: bytes, name: str = "The file") -> str:
        """Returns the reference for a variable to hold."""
        from promptgauge.formats.attachments import reference_of, thumbnail_of

        self._suites.require(self._suite_id)
        reference = reference_of(content, name, MAX_UPLOAD_BYTES)
        if not self._store.has(reference):
            self._check_room()
            self._store.put(reference, content, thumbnail_of(reference, content))
        waiting = Item(self._waiting_key(reference), expires_at=int(self._backend.clock.now()) + _WAITS_S)
        try:
            self._suites.write_within(self._suite_id, Put(waiting))
        except NotFound:  # its purge may have passed already
            self._store.delete([reference])
            raise
        return reference

    def content(self, reference: str) -> bytes:
        self._suites.require(self._suite_id)
        return _found(self._store.content(reference))

    def thumbnail(self, reference: str) -> bytes:
        """Empty for a PDF."""
        self._suites.require(self._suite_id)
        return _found(self._store.thumbnail(reference))

    def claim(self, cases: Iterable[Case]) -> None:
        """Refuses cases that name a file which this suite lacks. From now on, only they keep their files."""
        wanted = {reference for case in cases for reference in usable(attachments_in(case.variables))}
        if not wanted:
            return
        has = set(self._store.references()).__contains__ if len(wanted) > _ASKED_FOR_SINGLY else self._store.has
        if lacking := next((reference for reference in wanted if not has(reference)), None):
            raise InvalidInput(f"variables: this suite does not have the file {labelled(lacking)}. Upload it first.")
        self._backend.table.delete_all([self._waiting_key(reference) for reference in wanted])

    def _check_room(self) -> None:
        plan = self._backend.plan_of(self._account)
        most = plan.max_cases * _FILES_A_CASE
        if not plan.waits and sum(1 for _ in islice(self._store.references(), most)) >= most:
            raise InvalidInput("Delete a case, or start another suite.", title=f"A suite can have up to {most:,} files")

    def _waiting_key(self, reference: str) -> Key:
        return Key(suite_path(self._account.id, self._suite_id), _WAITING + reference)


def remove_unused(backend: Backend, account_id: str, suite_id: str) -> Iterator[int]:
    """Deletes the files that no case or run of the suite names. It yields 0 between parts, as a purge does."""
    store = AttachmentStore(backend.blobs, account_id, suite_id)
    if not (unused := set(store.references())):
        return
    # Before the cases are read, since a file stops waiting when a case takes it.
    for item in backend.table.query(suite_path(account_id, suite_id), _WAITING, _WAITING + LAST):
        if (item.expires_at or 0) > backend.clock.now():
            unused.discard(item.key.sort.removeprefix(_WAITING))
    for case in SuiteStore(backend.table, account_id).cases(suite_id).all():
        unused.difference_update(attachments_in(case.variables))
    for record in run_records(backend.table, account_id, suite_id).all():
        for line in Frozen(backend.blobs, record.job).lines() if unused else ():
            unused.difference_update(found[0] for found in REFERENCE.finditer(line.decode()))
        yield 0
    store.delete(unused)


def _found(content: bytes | None) -> bytes:
    if content is None:
        raise NotFound("This suite has no such file.")
    return content
