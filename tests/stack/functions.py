"""Lambda, in this process: each invocation has a sandbox to itself, which is kept for the next."""

import json
import threading
import time
import traceback
import uuid
from importlib import import_module
from types import SimpleNamespace

from botocore.session import Session

from promptgauge.hosting.aws import open_aws_backend
from promptgauge.storage.backends.clients import Clients
from tests.stack.policies import Policy, needs

MOST_PAYLOAD_BYTES = 6 << 20
_MODELS = Session().get_component("data_loader")  # slow to load, so sandboxes share them


class Killed(Exception):
    pass


class Sandbox:
    """It dies or stalls at its next call to AWS, which is all that the world could see of either."""

    def __init__(self, function):
        self._function = function
        self.killed = False
        self.awake = threading.Event()
        self.awake.set()
        session = Session()
        session.register_component("data_loader", _MODELS)
        session.register("provide-client-params", self._before_call)
        backend = open_aws_backend(function.env, clock=function.clock, clients=Clients(session))
        self.handler = function.create_handler(backend)

    def _before_call(self, params, model, **_):
        self.awake.wait()
        if self.killed:
            raise Killed
        for need in needs(model.service_model.service_name, model.name, params):
            self._function.calls.add(need)


class Function:
    def __init__(self, clients, configuration, clock, env):
        # moto does not stand in for Cognito's issuer, so signing in needs one named in `env`.
        variables = configuration["Environment"]["Variables"].items()
        self.env = {name: value for name, value in variables if not name.startswith("PROMPTGAUGE_OIDC_")} | env
        self.clock = clock
        self.policy = Policy(clients["iam"], configuration["Role"])
        self.timeout_s = configuration["Timeout"]
        self.megabytes = configuration["MemorySize"]
        self._package = configuration["Handler"].partition(".")[0]
        self.calls = set()
        self.invocations = []
        self.busy = []
        self._idle = []
        self._lock = threading.Lock()

    def create_handler(self, backend):
        settings = {"env": self.env} if self._package == "promptgauge_web" else {}
        return import_module(f"{self._package}.app").create_handler(backend, **settings)

    def invoke(self, event):
        """Returns the reply as JSON, and whether it is an error."""
        assert len(json.dumps(event)) < MOST_PAYLOAD_BYTES
        with self._lock:
            sandbox = self._idle.pop() if self._idle else Sandbox(self)
            self.busy.append(sandbox)
        started = time.monotonic()
        context = SimpleNamespace(
            aws_request_id=str(uuid.uuid4()),
            get_remaining_time_in_millis=lambda: (started + self.timeout_s - time.monotonic()) * 1000,
        )
        try:
            reply, failed = sandbox.handler(event, context), False
        except Exception as error:
            traceback.print_exception(error)  # as Lambda logs it
            reply, failed = {"errorType": type(error).__name__, "errorMessage": str(error)}, True
        if sandbox.killed:
            reply, failed = {"errorType": "Runtime.ExitError", "errorMessage": "signal: killed"}, True
        text = json.dumps(reply)
        with self._lock:
            self.invocations.append(SimpleNamespace(event=event, seconds=time.monotonic() - started, bytes=len(text)))
            self.busy.remove(sandbox)
            self._idle += [] if sandbox.killed else [sandbox]
        assert len(text) < MOST_PAYLOAD_BYTES
        return text, failed

    def denied(self):
        return sorted(call for call in self.calls.copy() if not self.policy.allows(*call))
