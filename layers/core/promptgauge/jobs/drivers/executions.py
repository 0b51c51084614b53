"""The driver on AWS: a Step Functions execution for each attempt at a job, and a Lambda of its own for an export."""

import json

from promptgauge.model.service.job import Job
from promptgauge.storage.backends.clients import Clients, aws_faults, ignoring


class ExecutionDriver:
    leaves_workers = True

    def __init__(self, clients: Clients, machine_arn: str, export_function: str) -> None:
        self._clients, self._machine_arn, self._export_function = clients, machine_arn, export_function

    def start(self, job: Job) -> None:
        payload = json.dumps({"job": job.model_dump(), "steps": 0})
        if job.kind == "export":
            with aws_faults("Lambda"):
                self._clients["lambda"].invoke(
                    FunctionName=self._export_function, InvocationType="Event", Payload=payload
                )
        else:
            with aws_faults("Step Functions"), ignoring("ExecutionAlreadyExists"):
                self._clients["stepfunctions"].start_execution(
                    stateMachineArn=self._machine_arn, name=job.name, input=payload
                )

    def is_driving(self, job: Job) -> bool:
        # Lambda cannot be asked about an export, so only its lease shows that it is alive.
        if job.kind != "export":
            arn = f"{self._machine_arn.replace(':stateMachine:', ':execution:')}:{job.name}"
            with aws_faults("Step Functions"), ignoring("ExecutionDoesNotExist"):
                return bool(self._clients["stepfunctions"].describe_execution(executionArn=arn)["status"] == "RUNNING")
        return False
