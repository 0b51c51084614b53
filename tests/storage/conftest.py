from types import SimpleNamespace

import pytest

from promptgauge.storage.backends.blobs import FileBlobs
from promptgauge.storage.backends.clients import Clients
from promptgauge.storage.backends.dynamodb import DynamoTable
from promptgauge.storage.backends.s3 import S3Blobs
from promptgauge.storage.backends.sqlite import SqliteTable
from tests.support.emulator import emulated_aws

# Making a client is slow, and they hold no data.
CLIENTS = Clients()


@pytest.fixture
def aws():
    with emulated_aws() as network:
        CLIENTS["s3"].create_bucket(Bucket="blobs")
        CLIENTS["dynamodb"].create_table(
            TableName="items",
            KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
            AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk")],
            BillingMode="PAY_PER_REQUEST",
        )
        network.operations.clear()
        blobs = S3Blobs(CLIENTS, "blobs")
        table = DynamoTable(CLIENTS, "items", blobs, pause=lambda seconds: None)
        yield SimpleNamespace(table=table, blobs=blobs, network=network, clients=CLIENTS)


@pytest.fixture
def laptop(tmp_path):
    table = SqliteTable(tmp_path / "store.sqlite")
    return SimpleNamespace(table=table, blobs=FileBlobs(tmp_path / "blobs"))


@pytest.fixture(params=["laptop", "aws"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def table(store):
    return store.table


@pytest.fixture
def blobs(store):
    return store.blobs
