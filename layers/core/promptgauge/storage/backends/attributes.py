"""How items and writes are spelt for DynamoDB. The names are short because every byte written is billed.

pk, sk    the key                          b   the body,
v         the version                      z   or the body, compressed,
n         a counter's total                o   or the name of the blob that holds it, compressed
x         when the item expires            w   the mark of the last single write
f         the format version               r   the marks of a counter's single subtractions
"""

import os
import secrets
import zlib
from collections import defaultdict
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from promptgauge.model.shape import FORMAT_VERSION
from promptgauge.storage.backends.s3 import S3Blobs
from promptgauge.storage.backends.table import ABSENT, Add, Item, Key
from promptgauge.storage.migrations.upgrade import kind_of, upgraded

Attributes = dict[str, Any]

# With its key, a longer body would take a second write unit of 1 KB.
_PLAIN_BYTES = 850
# An item can hold 400 KB.
INLINE_BYTES = 350_000


class Bodies:
    """Packs items into attributes, keeping in blobs the bodies that do not fit."""

    def __init__(self, blobs: S3Blobs) -> None:
        self._blobs = blobs

    def pack(self, item: Item, room: int = INLINE_BYTES) -> Attributes:
        packed = key_attributes(item.key) | {"v": _number(item.version), "f": _number(FORMAT_VERSION)}
        if item.total:
            packed["n"] = _number(item.total)
        if item.expires_at is not None:
            packed["x"] = _number(item.expires_at)
        if len(item.body) <= _PLAIN_BYTES:
            return packed | {"b": {"B": item.body}} if item.body else packed
        compressed = zlib.compress(item.body)
        if len(compressed) <= room:
            return packed | {"z": {"B": compressed}}
        # A new name each time, so that a write whose condition fails has not touched the stored body.
        name = f"{_folder(item.key)}{secrets.token_hex(8)}"
        self._blobs.put(name, [compressed])
        return packed | {"o": {"S": name}}

    def unpack(self, stored: Attributes) -> Item | None:
        """In the current format, which the next write of it stores. None if its blob has gone."""
        if "o" in stored:
            if (compressed := self._blobs.get(stored["o"]["S"])) is None:
                return None
            body = zlib.decompress(compressed)
        elif "z" in stored:
            body = zlib.decompress(stored["z"]["B"])
        else:
            body = stored["b"]["B"] if "b" in stored else b""
        total, expires_at = (int(stored[name]["N"]) if name in stored else None for name in "nx")
        key = key_of(stored)
        body = upgraded(kind_of(key.sort), body, int(stored["f"]["N"]))
        return Item(key, body, int(stored["v"]["N"]), total or 0, expires_at)

    def discard(self, unwritten: Iterable[Attributes]) -> None:
        self._blobs.delete_all(packed["o"]["S"] for packed in unwritten if "o" in packed)

    def forget(self, keys: Iterable[Key]) -> None:
        """Removes every body that these deleted items ever kept in a blob."""
        folders: dict[str, set[str]] = defaultdict(set)
        for key in keys:
            folders[key.partition].add(_folder(key))
        for wanted in folders.values():
            names = self._blobs.names(os.path.commonprefix(list(wanted)))  # noqa: RUF071 (S3 lists by characters)
            self._blobs.delete_all(name for name in names if name[: name.rindex("/") + 1] in wanted)


def sort_attribute(sort: str) -> Attributes:
    return {"S": f"#{sort}"}  # DynamoDB refuses an empty key


def key_attributes(key: Key) -> Attributes:
    return {"pk": {"S": key.partition}, "sk": sort_attribute(key.sort)}


def key_of(stored: Attributes) -> Key:
    return Key(stored["pk"]["S"], stored["sk"]["S"][1:])


def version_condition(if_version: int | None) -> Attributes:
    if if_version is None:
        return {}
    if if_version == ABSENT:
        return {"ConditionExpression": "attribute_not_exists(pk)"}
    return {"ConditionExpression": "v = :v", "ExpressionAttributeValues": {":v": _number(if_version)}}


def addition(add: Add, mark: str | None) -> Attributes:
    """With a `mark`, the condition fails if the same request has already been applied.

    An addition is recognised until the next write, after which a repeat only costs the account some allowance. A
    repeated subtraction would grant too much, so each is remembered for as long as the counter lasts.
    """
    sets, adds, conditions = ["v = :one", "f = :f"], ["n :amount"], []
    values = {":one": _number(1), ":f": _number(FORMAT_VERSION), ":amount": _number(add.amount)}
    if add.expires_at is not None:
        sets.append("x = :x")
        values[":x"] = _number(add.expires_at)
    if add.at_most is not None:
        conditions.append("(attribute_not_exists(n) OR n <= :most)" if add.amount <= add.at_most else "n <= :most")
        values[":most"] = _number(add.at_most - add.amount)
    if mark and add.amount < 0:
        adds.append("r :marks")
        conditions.append("(attribute_not_exists(r) OR NOT contains(r, :mark))")
        values |= {":mark": {"S": mark}, ":marks": {"SS": [mark]}}
    elif mark:
        sets.append("w = :mark")
        conditions.append("(attribute_not_exists(w) OR w <> :mark)")
        values[":mark"] = {"S": mark}
    update = {"UpdateExpression": f"SET {', '.join(sets)} ADD {', '.join(adds)}", "ExpressionAttributeValues": values}
    return update | {"ConditionExpression": " AND ".join(conditions)} if conditions else update


def bears(stored: Attributes, mark: str) -> bool:
    return stored.get("w") == {"S": mark} or mark in stored.get("r", {}).get("SS", ())


def _folder(key: Key) -> str:
    return f"{key.partition}/large/{quote(key.sort, safe='')}/"


def _number(value: int) -> Attributes:
    return {"N": str(value)}
