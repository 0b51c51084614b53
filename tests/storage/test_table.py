"""What the repositories rely on, of SQLite and DynamoDB alike."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from promptgauge.jobs.backend import Backend
from promptgauge.jobs.quota import Quota
from promptgauge.model.errors import TooManyRequests
from promptgauge.model.service.plan import Plan
from promptgauge.storage.backends.table import ABSENT, Add, ConditionFailed, Delete, Item, Key, Put, Require
from tests.support.clocks import StoppedClock

A, B, COUNTER = Key("p", "a"), Key("p", "b"), Key("p", "counter")


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def sorts(items):
    return [item.key.sort for item in items]


def racing(count, act):
    start = threading.Barrier(count)

    def run(number):
        start.wait()
        return act(number)

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(run, range(count)))


@pytest.mark.parametrize(
    "body",
    [b"", b"small", b"words " * 1000, noise(5000), b"words " * 400_000, noise(1_200_000)],
    ids=lambda body: str(len(body)),
)
def test_an_item_comes_back_as_it_was_stored(table, body):
    one, other = Item(A, body, version=7, total=-3, expires_at=4_000_000_000), Item(B, body)

    table.write(Put(one))
    table.put_all([other])

    assert table.get(A) == one
    assert list(table.query("p")) == [one, other]


def test_a_missing_item_is_none(table):
    assert table.get(A) is None


def test_a_query_keeps_to_its_partition_and_inclusive_bounds(table):
    table.put_all([Item(Key("p", sort)) for sort in ["", "/", "a", "a/1", "b", "c", "é"]] + [Item(Key("p/q", "b"))])

    assert sorts(table.query("p")) == ["", "/", "a", "a/1", "b", "c", "é"]
    assert sorts(table.query("p", "a", "b")) == ["a", "a/1", "b"]
    assert sorts(table.query("p", "a", "c", descending=True, limit=2)) == ["c", "b"]
    assert sorts(table.query("p", "c", "a")) == []
    assert sorts(table.query("p", limit=0)) == []


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("limit", [None, 45])
def test_a_query_reads_on_past_its_first_page(table, descending, limit):
    names = [f"{number:03}" for number in range(60)]
    table.put_all([Item(Key("p", name), noise(40_000)) for name in names])

    assert sorts(table.query("p", descending=descending, limit=limit)) == sorted(names, reverse=descending)[:limit]


def test_many_items_are_stored_and_deleted(table):
    keys = [Key("p", f"{number:03}") for number in range(230)]

    table.put_all([Item(key) for key in keys])
    table.delete_all([*keys[1:], keys[1], Key("p", "never stored")])
    table.put_all([])
    table.delete_all([])

    assert sorts(table.query("p")) == ["000"]


@pytest.mark.parametrize("company", [[], [Put(Item(B))]], ids=["alone", "in a transaction"])
@pytest.mark.parametrize(
    "write",
    [
        Put(Item(A, b"new"), ABSENT),
        Put(Item(A, noise(500_000, 1)), 1),
        Put(Item(COUNTER), 1),
        Delete(A, 1),
        Delete(COUNTER, 1),
        Require(A, 1),
        Require(A, ABSENT),
        Add(COUNTER, 11, at_most=10),
    ],
    ids=lambda write: type(write).__name__,
)
def test_a_failed_condition_names_its_write_and_changes_nothing(table, write, company):
    stored = Item(A, noise(500_000), version=2)
    table.write(Put(stored))

    with pytest.raises(ConditionFailed) as failed:
        table.write(*company, write)

    assert failed.value.write is write
    assert list(table.query("p")) == [stored]


def test_of_several_failed_conditions_the_first_is_named(table):
    first = Require(B, 1)

    with pytest.raises(ConditionFailed) as failed:
        table.write(Put(Item(COUNTER)), first, Require(A, 1))

    assert failed.value.write is first


def test_writes_whose_conditions_hold_are_all_made(table):
    gone = Key("q", "gone")
    table.put_all([Item(A, b"old"), Item(gone)])

    table.write(Put(Item(A, b"new", 2), 1), Delete(gone, 1), Require(B, ABSENT), Add(COUNTER, 2, at_most=2))

    assert list(table.query("p")) == [Item(A, b"new", 2), Item(COUNTER, total=2)]
    assert table.get(gone) is None


def test_a_transaction_takes_more_than_four_megabytes(table):
    items = [Item(Key("p", f"{number:02}"), noise(300_000, number)) for number in range(15)]

    table.write(*map(Put, items))

    assert list(table.query("p")) == items


def test_a_counter_stops_at_its_limit_and_can_go_down(table):
    table.write(Add(COUNTER, 6, 10, 4_000_000_000))
    with pytest.raises(ConditionFailed):
        table.write(Add(COUNTER, 5, 10, 4_000_000_000))
    for amount in (-1, -1, 6):
        table.write(Add(COUNTER, amount, 10, 4_000_000_000))

    assert table.get(COUNTER) == Item(COUNTER, total=10, expires_at=4_000_000_000)


def test_of_writers_racing_from_one_version_one_wins(table):
    table.write(Put(Item(A)))

    def replace(number):
        try:
            table.write(Put(Item(A, b"%d" % number, 2), 1))
        except ConditionFailed:
            return None
        return b"%d" % number

    assert list(filter(None, racing(12, replace))) == [table.get(A).body]


def test_fifty_requests_racing_for_ten_permits_are_granted_ten(store):
    clock = StoppedClock(4_000_000_000)
    quota = Quota(
        Backend(store.table, store.blobs, None, clock, None, dict, None), "acme", Plan(requests_per_minute=10)
    )

    def granted(_):
        try:
            quota.take(1)
        except TooManyRequests:
            return False
        return True

    assert sum(racing(50, granted)) == 10
    assert quota.remaining() == 0
