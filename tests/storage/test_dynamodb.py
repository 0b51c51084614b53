"""What only DynamoDB does: throttle, conflict, lose replies, bill by size and limit it."""

import random

import pytest

from promptgauge.model.errors import StorageError
from promptgauge.storage.backends.table import ABSENT, Add, ConditionFailed, Delete, Item, Key, Put

A, B, COUNTER = Key("accounts/x", "a"), Key("accounts/x", "a/b"), Key("accounts/x", "counter")
LARGE = random.Random(0).randbytes(1_100_000)


def stored(aws):
    return aws.clients["dynamodb"].scan(TableName="items")["Items"]


def test_unprocessed_items_are_sent_again(aws):
    items = [Item(Key("p", f"{number:02}"), b"%d" % number) for number in range(60)]
    aws.network.leave_unprocessed(times=9)
    aws.table.put_all(items)
    assert list(aws.table.query("p")) == items

    aws.network.leave_unprocessed(times=9)
    aws.table.delete_all([item.key for item in items])
    assert list(aws.table.query("p")) == []


def test_a_batch_that_is_never_processed_is_an_error(aws):
    aws.network.leave_unprocessed(times=100)

    with pytest.raises(StorageError, match="too busy"):
        aws.table.put_all([Item(A)])


def test_throttled_requests_are_sent_again(aws):
    for operation in ("BatchWriteItem", "UpdateItem", "Query"):
        aws.network.refuse(operation, "ProvisionedThroughputExceededException", times=3)

    aws.table.put_all([Item(A)])
    aws.table.write(Add(COUNTER, 1))

    assert list(aws.table.query(A.partition)) == [Item(A), Item(COUNTER, total=1)]


def test_a_refusal_is_reported_without_the_words_that_came_with_it(aws):
    aws.network.refuse("PutItem", "ValidationException", message="Bad value: the user's prompt")

    with pytest.raises(StorageError) as refused:
        aws.table.write(Put(Item(A)))

    assert str(refused.value) == "DynamoDB refused PutItem: ValidationException."


@pytest.mark.parametrize("reason", ["TransactionConflict", "ThrottlingError"])
def test_a_transaction_cancelled_for_a_passing_reason_is_sent_again(aws, reason):
    reasons = [{"Code": "None"}, {"Code": reason}]
    aws.network.refuse("TransactWriteItems", "TransactionCanceledException", times=5, CancellationReasons=reasons)

    aws.table.write(Put(Item(A), ABSENT), Add(COUNTER, 1))

    assert aws.table.get(COUNTER).total == 1


def test_a_write_that_collides_with_a_transaction_is_sent_again(aws):
    aws.network.refuse("PutItem", "TransactionConflictException", times=3)

    aws.table.write(Put(Item(A, b"x"), ABSENT))

    assert aws.table.get(A).body == b"x"


@pytest.mark.parametrize(
    ("operation", "writes", "left"),
    [
        ("PutItem", [Put(Item(A, LARGE, 2), 1)], [Item(A, LARGE, 2)]),
        ("DeleteItem", [Delete(A, 1)], []),
        ("UpdateItem", [Add(COUNTER, 3, at_most=10)], [Item(A), Item(COUNTER, total=3)]),
        ("UpdateItem", [Add(COUNTER, 10, at_most=10)], [Item(A), Item(COUNTER, total=10)]),
        ("TransactWriteItems", [Delete(A, 1), Add(COUNTER, 1)], [Item(COUNTER, total=1)]),
    ],
    ids=["put", "delete", "add", "add up to the limit", "transaction"],
)
def test_a_write_whose_reply_is_lost_succeeds_once(aws, operation, writes, left):
    aws.table.put_all([Item(A)])
    aws.network.lose_reply(operation)

    aws.table.write(*writes)

    assert aws.network.operations.count(operation) == 2
    assert list(aws.table.query(A.partition)) == left


def test_permits_are_given_back_once_even_if_others_write_before_the_retry(aws):
    aws.table.write(Add(COUNTER, 10))
    aws.network.lose_reply("UpdateItem", meanwhile=lambda: [aws.table.write(Add(COUNTER, n)) for n in (-1, 2)])

    aws.table.write(Add(COUNTER, -4))

    assert aws.table.get(COUNTER).total == 7


def test_a_single_write_does_not_pay_for_a_transaction(aws):
    for write in (Put(Item(A), ABSENT), Add(COUNTER, 1, at_most=10), Delete(A, 1)):
        aws.table.write(write)

    assert aws.network.operations[:3] == ["PutItem", "UpdateItem", "DeleteItem"]


def test_a_long_body_is_stored_compressed(aws):
    aws.table.put_all([Item(A, b"again and " * 100_000)])

    assert len(stored(aws)[0]["z"]["B"]) < 3000
    assert list(aws.blobs.names("")) == []


@pytest.mark.parametrize(
    "delete",
    [
        lambda table: table.delete_all([A, COUNTER]),
        lambda table: table.write(Delete(A)),
        lambda table: table.write(Delete(A), Add(COUNTER, 1)),
    ],
    ids=["batch", "single", "transaction"],
)
def test_deleting_an_item_removes_every_blob_that_it_had_and_no_other(aws, delete):
    aws.table.put_all([Item(A, LARGE), Item(B, LARGE)])
    aws.table.put_all([Item(A, LARGE[::-1])])
    aws.table.put_all([Item(A, b"small at last")])
    assert len(list(aws.blobs.names("accounts/x/"))) == 3

    delete(aws.table)

    assert len(list(aws.blobs.names(""))) == 1
    assert aws.table.get(B).body == LARGE


def test_a_refused_write_leaves_no_blob(aws):
    with pytest.raises(ConditionFailed):
        aws.table.write(Put(Item(A, LARGE), 1))

    assert list(aws.blobs.names("")) == []


def test_an_item_deleted_while_its_page_is_read_is_left_out(aws):
    aws.table.put_all([Item(A), Item(B, LARGE), Item(COUNTER)])
    items = aws.table.query(A.partition)
    next(items)

    aws.table.delete_all([B])

    assert list(items) == [Item(COUNTER)]


def test_a_lost_blob_is_an_error_and_not_a_missing_item(aws):
    aws.table.put_all([Item(A, LARGE)])
    aws.blobs.delete_folder("accounts")

    with pytest.raises(StorageError, match="The bucket has lost accounts/x/large/a/"):
        aws.table.get(A)


def test_an_item_from_a_newer_version_is_refused(aws):
    aws.table.put_all([Item(A)])
    aws.clients["dynamodb"].put_item(TableName="items", Item=stored(aws)[0] | {"f": {"N": "99"}})

    with pytest.raises(StorageError, match=r"newer promptgauge \(format 99\)"):
        aws.table.get(A)
