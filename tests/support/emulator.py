"""moto, made safe for threads, and a way to put faults between the SDK and it."""

import json
import threading
from contextlib import contextmanager
from unittest.mock import patch

from botocore.awsrequest import AWSResponse
from botocore.exceptions import ReadTimeoutError
from moto import mock_aws
from moto.core.botocore_stubber import BotocoreStubber, MockRawResponse
from moto.dynamodb.responses import DynamoHandler
from moto.s3.responses import S3Response


class Network:
    """What moto does not do by itself: fail, and recognise a transaction that it has seen before."""

    def __init__(self):
        self._faults = []
        self._transactions = set()
        self._lock = threading.RLock()
        self.operations = []

    def refuse(self, operation, code, *, times=1, **fields):
        body = {"__type": f"com.amazonaws.dynamodb.v20120810#{code}", "message": "refused", **fields}
        self._plan(operation, times, lambda request, send: _reply(request, 400, body))

    def lose_reply(self, operation, meanwhile=lambda: None):
        def lose(request, send):
            send()
            meanwhile()
            raise ReadTimeoutError(endpoint_url=request.url)

        self._plan(operation, 1, lose)

    def leave_unprocessed(self, *, times):
        """Only the first half of a batch is written."""

        def halve(request, send):
            ((table, writes),) = json.loads(request.body)["RequestItems"].items()
            half = len(writes) // 2
            if half:
                request.body = json.dumps({"RequestItems": {table: writes[:half]}}).encode()
                send()
            return _reply(request, 200, {"UnprocessedItems": {table: writes[half:]}})

        self._plan("BatchWriteItem", times, halve)

    def mend(self):
        with self._lock:
            self._faults.clear()

    def carry(self, request, send):
        operation = request.headers.get("X-Amz-Target", b"").decode().partition(".")[2]
        with self._lock:
            self.operations.append(operation)
            fault = next((fault for fault in self._faults if fault[0] == operation), None)
            if fault:
                self._faults.remove(fault)

        def send_once():
            if operation != "TransactWriteItems":
                return send()
            token = json.loads(request.body)["ClientRequestToken"]
            if token in self._transactions:
                return _reply(request, 200, {})
            reply = send()
            if reply.status_code == 200:
                self._transactions.add(token)
            return reply

        return fault[1](request, send_once) if fault else send_once()

    def _plan(self, operation, times, fault):
        with self._lock:
            self._faults += [(operation, fault)] * times


def _reply(request, status, body):
    return AWSResponse(request.url, status, {}, MockRawResponse(json.dumps(body)))


@contextmanager
def emulated_aws():
    network, stubber, lock = Network(), BotocoreStubber.__call__, threading.RLock()

    def one_at_a_time(method):
        def locked(*args, **kwargs):
            with lock:
                return method(*args, **kwargs)

        return locked

    def carried(self, event_name, request, **kwargs):
        return network.carry(request, lambda: stubber(self, event_name, request, **kwargs))

    with (
        mock_aws(config={"stepfunctions": {"execute_state_machine": True}}),
        patch.object(DynamoHandler, "call_action", one_at_a_time(DynamoHandler.call_action)),
        patch.object(S3Response, "key_response", one_at_a_time(S3Response.key_response)),
        patch.object(S3Response, "bucket_response", one_at_a_time(S3Response.bucket_response)),
        patch.object(BotocoreStubber, "__call__", carried),
        patch("botocore.retries.standard.ExponentialBackoff.delay_amount", return_value=0),
    ):
        yield network
