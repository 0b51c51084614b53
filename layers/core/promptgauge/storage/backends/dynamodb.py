"""The table on AWS: one DynamoDB table, with S3 for the bodies that it cannot hold."""

import random
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from botocore.exceptions import ClientError

from promptgauge.model.errors import StorageError
from promptgauge.storage.backends.attributes import (
    INLINE_BYTES,
    Attributes,
    Bodies,
    addition,
    bears,
    key_attributes,
    key_of,
    sort_attribute,
    version_condition,
)
from promptgauge.storage.backends.clients import Clients, aws_faults, code_of
from promptgauge.storage.backends.s3 import S3Blobs
from promptgauge.storage.backends.table import LAST, Add, ConditionFailed, Delete, Item, Key, Put, Write

T = TypeVar("T")

_BATCH_ITEMS = 25
_BATCHES_AT_ONCE = 8
_TRANSACTION_BYTES = 3_500_000  # of the 4 MB allowed
_TRIES = 20
# Why a transaction may be cancelled and yet succeed if sent again. The SDK retries none of these.
_PASSING = {"None", "TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded"}
_OPERATIONS = {"Put": "put_item", "Delete": "delete_item", "Update": "update_item"}


class DynamoTable:
    def __init__(
        self, clients: Clients, name: str, blobs: S3Blobs, pause: Callable[[float], None] = time.sleep
    ) -> None:
        self._clients, self._name, self._pause = clients, name, pause
        self._bodies = Bodies(blobs)

    @property
    def _db(self) -> Any:
        return self._clients["dynamodb"]

    def get(self, key: Key) -> Item | None:
        stored = self._read(key)
        return self._item(stored) if stored else None

    def query(
        self, partition: str, first: str = "", last: str = LAST, *, descending: bool = False, limit: int | None = None
    ) -> Iterator[Item]:
        request: Attributes = {
            "TableName": self._name,
            "KeyConditionExpression": "pk = :pk AND sk BETWEEN :first AND :last",
            "ExpressionAttributeValues": {
                ":pk": {"S": partition},
                ":first": sort_attribute(first),
                ":last": sort_attribute(last),
            },
            "ScanIndexForward": not descending,
            "ConsistentRead": True,
        }
        left = -1 if limit is None else limit
        while left and first <= last:
            with aws_faults("DynamoDB"):
                page = self._db.query(**request, **({"Limit": left} if left > 0 else {}))
            for item in filter(None, map(self._item, page["Items"])):
                left -= 1
                yield item
            if "LastEvaluatedKey" not in page:
                return
            request["ExclusiveStartKey"] = page["LastEvaluatedKey"]

    def put_all(self, items: Sequence[Item]) -> None:
        self._in_batches(items, lambda item: {"PutRequest": {"Item": self._bodies.pack(item)}})

    def delete_all(self, keys: Sequence[Key]) -> None:
        self._in_batches(list(dict.fromkeys(keys)), lambda key: {"DeleteRequest": {"Key": key_attributes(key)}})
        self._bodies.forget(keys)

    def write(self, *writes: Write) -> None:
        if not writes:
            return
        # A transaction has a token by which DynamoDB knows it again. A single write, at half the price, needs a mark.
        mark = secrets.token_urlsafe(6) if len(writes) == 1 else None
        room = min(INLINE_BYTES, _TRANSACTION_BYTES // len(writes))
        requests = [self._request(write, room, mark) for write in writes]
        with aws_faults("DynamoDB"):
            if mark and requests[0][0] in _OPERATIONS:
                failed = self._write_one(*requests[0], mark)
            else:
                failed = self._transact(requests)
        if failed is not None:
            self._bodies.discard(request["Item"] for action, request in requests if action == "Put")
            raise ConditionFailed(writes[failed])
        self._bodies.forget(write.key for write in writes if isinstance(write, Delete))

    def _read(self, key: Key) -> Attributes | None:
        with aws_faults("DynamoDB"):
            reply = self._db.get_item(TableName=self._name, Key=key_attributes(key), ConsistentRead=True)
        stored: Attributes | None = reply.get("Item")
        return stored

    def _item(self, stored: Attributes) -> Item | None:
        if item := self._bodies.unpack(stored):
            return item
        # Its blob has gone, as it does when the item is deleted between the two reads.
        again = self._read(key_of(stored))
        if again == stored:
            raise StorageError(f"The bucket has lost {stored['o']['S']}. Restore it from its earlier version.")
        return self._item(again) if again else None

    def _request(self, write: Write, room: int, mark: str | None) -> tuple[str, Attributes]:
        table = {"TableName": self._name}
        if isinstance(write, Put):
            item = self._bodies.pack(write.item, room) | ({"w": {"S": mark}} if mark else {})
            return "Put", table | {"Item": item} | version_condition(write.if_version)
        keyed = table | {"Key": key_attributes(write.key)}
        if isinstance(write, Add):
            return "Update", keyed | addition(write, mark)
        return "Delete" if isinstance(write, Delete) else "ConditionCheck", keyed | version_condition(write.if_version)

    def _write_one(self, action: str, request: Attributes, mark: str) -> int | None:
        """Returns 0 if its condition does not hold."""
        for _ in self._tries():
            try:
                getattr(self._db, _OPERATIONS[action])(**request, ReturnValuesOnConditionCheckFailure="ALL_OLD")
            except ClientError as error:
                if code_of(error) == "TransactionConflictException":
                    continue
                if code_of(error) != "ConditionalCheckFailedException":
                    raise
                # When a reply is lost, the SDK sends the write again, and it trips over its own first effect.
                reply: Attributes = dict(error.response)
                stored, resent = reply.get("Item", {}), reply["ResponseMetadata"].get("RetryAttempts")
                if not (bears(stored, mark) or (action == "Delete" and resent and not stored)):
                    return 0
            break
        return None

    def _transact(self, requests: list[tuple[str, Attributes]]) -> int | None:
        """Returns the place of the first condition that does not hold."""
        for _ in self._tries():
            try:
                self._db.transact_write_items(
                    TransactItems=[{action: request} for action, request in requests],
                    ClientRequestToken=secrets.token_hex(16),
                )
            except ClientError as error:
                reasons = [reason.get("Code", "None") for reason in error.response.get("CancellationReasons", ())]
                if "ConditionalCheckFailed" in reasons:
                    return reasons.index("ConditionalCheckFailed")
                if not reasons or not _PASSING.issuperset(reasons):
                    raise
            else:
                break
        return None

    def _in_batches(self, subjects: Sequence[T], request_for: Callable[[T], Attributes]) -> None:
        def send(start: int) -> None:
            left = [request_for(subject) for subject in subjects[start : start + _BATCH_ITEMS]]
            for _ in self._tries():
                with aws_faults("DynamoDB"):
                    reply = self._db.batch_write_item(RequestItems={self._name: left})
                if not (left := reply.get("UnprocessedItems", {}).get(self._name)):
                    return

        starts = range(0, len(subjects), _BATCH_ITEMS)
        if len(starts) == 1:
            send(0)
        else:
            with ThreadPoolExecutor(_BATCHES_AT_ONCE, "dynamodb") as threads:
                list(threads.map(send, starts))

    def _tries(self) -> Iterator[None]:
        for tried in range(_TRIES):
            yield
            self._pause(random.uniform(0, min(1.5, 0.025 * 2**tried)))
        raise StorageError("DynamoDB is too busy to take a write. Try again shortly.")
