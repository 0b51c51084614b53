"""The synthesized stack under moto, executing its own state machine with the real handlers.

moto has no API Gateway, Lambda sandboxes or status-change events, so the files beside this one stand in for them,
following the template. On leaving, every call that a handler made to AWS is checked against its role's policy.
"""

import asyncio
import json
import threading
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import httpx
from moto.awslambda.models import LambdaFunction
from moto.events.models import EventPattern
from moto.stepfunctions.parser.asl.component.common.retry import retrier_decl
from moto.stepfunctions.parser.asl.component.state.wait.wait_function.wait_function import WaitFunction
from moto.stepfunctions.parser.backend.execution import BaseExecutionWorkerCommunication, Execution

from promptgauge.hosting.aws import open_aws_backend
from promptgauge.storage.backends.attributes import key_of
from promptgauge.storage.backends.clients import Clients
from tests.stack.functions import Function
from tests.stack.gateway import Gateway
from tests.stack.template import URL, create_stack, template
from tests.support.clocks import SetClock
from tests.support.deployments import Deployment
from tests.support.emulator import emulated_aws
from tests.support.waiting import until

_CLIENTS = Clients()


class EmulatedStack(Deployment):
    url = URL
    clients = _CLIENTS

    def __init__(self, template, network, fake, clock, env):
        self.network, self.fake, self.clock = network, fake, clock
        self.delivers_events = True
        self.outputs = create_stack(self.clients, template)
        self.functions = {
            found["FunctionName"].rpartition("-")[2]: Function(self.clients, found, clock, env)
            for found in self.clients["lambda"].list_functions()["Functions"]
        }
        self.transport = Gateway(template, self.functions)
        # The operator's view, which no policy limits.
        self.backend = open_aws_backend(self.functions["api"].env, clock=clock, clients=self.clients)
        self._machine = self.functions["api"].env["PROMPTGAUGE_MACHINE"]
        self._background = []
        self.returned = set()  # the executions whose threads have ended

    def client(self, **options):
        return httpx.Client(base_url=self.url, transport=self.transport, **options)

    def stored(self):
        pages = self.clients["dynamodb"].get_paginator("scan").paginate(TableName=self.outputs["Table"])
        keys = ["/".join(key_of(item)) for page in pages for item in page["Items"]]
        return [*keys, *self.backend.blobs.names("")]

    def settle(self):
        until(self.is_idle)

    def set_secret(self, text):
        self.clients["secretsmanager"].put_secret_value(SecretId=self.outputs["Secret"], SecretString=text)

    def executions(self, status=None):
        pages = self.clients["stepfunctions"].get_paginator("list_executions").paginate(stateMachineArn=self._machine)
        found = [execution for page in pages for execution in page["executions"]]
        return sorted((each for each in found if status in (None, each["status"])), key=lambda each: each["startDate"])

    def history(self, execution):
        return self.clients["stepfunctions"].get_execution_history(executionArn=execution["executionArn"])["events"]

    def states(self, execution):
        entered = (event.get("stateEnteredEventDetails") for event in self.history(execution))
        return [details["name"] for details in entered if details]

    def stop_executions(self):
        for execution in self.executions("RUNNING"):
            self.clients["stepfunctions"].stop_execution(executionArn=execution["executionArn"])

    def is_idle(self):
        return not (
            any(execution["executionArn"] not in self.returned for execution in self.executions())
            or any(function.busy for function in self.functions.values())
            or any(thread.is_alive() for thread in self._background)
        )

    def invoke(self, name, event):
        """What moto calls. Only the export is invoked without waiting for it."""
        function = self.functions[name.rpartition("-")[2]]
        if function is self.functions["export"]:
            self._later(function, event)
            return "", False, ""
        return *function.invoke(event), ""

    def announce(self, execution):
        event = {
            "source": "aws.states",
            "detail-type": "Step Functions Execution Status Change",
            "detail": {
                "executionArn": execution.exec_arn,
                "stateMachineArn": execution.state_machine.arn,
                "name": execution.name,
                "status": str(execution.exec_status.value),
                "input": execution.execution_input,
            },
        }
        for rule in self.clients["events"].list_rules()["Rules"] if self.delivers_events else []:
            if EventPattern.load(rule["EventPattern"]).matches_event(event):
                self._later(self.functions["worker"], event)

    def close(self):
        def ended():
            self.stop_executions()
            for sandbox in [sandbox for function in self.functions.values() for sandbox in function.busy]:
                sandbox.killed = True
                sandbox.awake.set()
            return self.is_idle()

        self.delivers_events = False
        until(ended)

    def _later(self, function, event):
        thread = threading.Thread(target=function.invoke, args=(event,), daemon=True)
        thread.start()
        self._background.append(thread)


@contextmanager
def deployed(fake, *, clock=None, env=None, **options):
    """The secret names the fake provider, `env` goes over each function's own, and `options` are those of cdk.json."""
    clock, synthesized = clock or SetClock(), template(**options)
    reflect_status, ask_to_stop = BaseExecutionWorkerCommunication.terminated, Execution.stop

    async def wait(execution, seconds):
        sleep = asyncio.create_task(clock.sleep(seconds))
        while execution.is_running() and not sleep.done():
            await asyncio.wait([sleep], timeout=0.02)

    def terminated(link):
        reflect_status(link)
        stack.announce(link.execution)
        stack.returned.add(link.execution.exec_arn)

    def stop(execution, *args, **kwargs):
        """AWS stops an execution at once and leaves its Lambda running, where moto waits for the Lambda."""
        until(lambda: execution.exec_worker.env)  # which its thread has yet to make, if it has only just started
        ask_to_stop(execution, *args, **kwargs)
        reflect_status(BaseExecutionWorkerCommunication(execution))
        stack.announce(execution)

    with emulated_aws() as network, ExitStack() as undo:
        stack = EmulatedStack(synthesized, network, fake, clock, env or {})
        stack.set_secret(json.dumps(fake.env))
        for owner, name, replacement in [
            (LambdaFunction, "_invoke_lambda", lambda function, event: stack.invoke(function.function_name, event)),
            (WaitFunction, "_wait_interval", lambda _, env, wait_seconds: asyncio.run(wait(env, wait_seconds))),
            (retrier_decl, "time", SimpleNamespace(sleep=lambda seconds: None)),
            (BaseExecutionWorkerCommunication, "terminated", terminated),
            (Execution, "stop", stop),
        ]:
            undo.enter_context(patch.object(owner, name, replacement))
        undo.callback(stack.close)
        yield stack
    denied = {name: calls for name, function in stack.functions.items() if (calls := function.denied())}
    assert not denied, f"The functions' policies do not allow: {denied}"
