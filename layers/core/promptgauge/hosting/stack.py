"""A deployed stack, reached by its name with the operator's own AWS credentials."""

from dataclasses import dataclass

from promptgauge.jobs.backend import Backend
from promptgauge.model.errors import SetupError


@dataclass(frozen=True)
class Stack:
    backend: Backend
    url: str


def open_stack(name: str) -> Stack:
    try:
        from promptgauge.hosting.aws import open_aws_backend
        from promptgauge.storage.backends.clients import Clients, aws_faults, ignoring
    except ModuleNotFoundError:
        raise SetupError('Reaching a stack needs boto3. In the project\'s folder, run: pip install ".[aws]"') from None

    clients, outputs = Clients(), {}
    with aws_faults("CloudFormation"), ignoring("ValidationError"):
        (described,) = clients["cloudformation"].describe_stacks(StackName=name)["Stacks"]
        outputs = {output["OutputKey"]: output["OutputValue"] for output in described.get("Outputs", [])}
    if "ApiFunction" not in outputs:
        region = clients["cloudformation"].meta.region_name
        raise SetupError(f"There is no promptgauge stack named {name!r} in {region}. Check the name and the region.")
    # The API's own settings, so that both agree on the plans.
    with aws_faults("Lambda"):
        env = clients["lambda"].get_function_configuration(FunctionName=outputs["ApiFunction"])["Environment"]
    # A stack deployed by 0.1.0 names its pool only in its outputs.
    variables = env["Variables"] | {"PROMPTGAUGE_USER_POOL": outputs.get("UserPool", "")}
    return Stack(open_aws_backend(variables, clients=clients), outputs["Url"])
