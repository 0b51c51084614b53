"""A deployed stack, reached by its name with the operator's own AWS credentials."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from promptgauge.jobs.backend import Backend
from promptgauge.model.errors import SetupError

if TYPE_CHECKING:
    from promptgauge.storage.backends.clients import Clients


@dataclass(frozen=True)
class Stack:
    backend: Backend
    url: str
    # None when people sign in through the operator's own issuer, which does its own inviting.
    user_pool_id: str | None
    clients: "Clients"

    def invite(self, email: str) -> None:
        """Has Cognito email a new temporary password, unless this person has already chosen their own."""
        # Verified, because only someone who reads that email can sign in.
        attributes = [{"Name": "email", "Value": email}, {"Name": "email_verified", "Value": "true"}]
        request = {"Username": email, "UserAttributes": attributes, "DesiredDeliveryMediums": ["EMAIL"]}
        if not self._ask_cognito("admin_create_user", "UsernameExistsException", **request):
            # The only way in for someone whose invitation was lost or has expired.
            self._ask_cognito("admin_create_user", "UnsupportedUserStateException", **request, MessageAction="RESEND")

    def remove(self, email: str) -> None:
        self._ask_cognito("admin_delete_user", "UserNotFoundException", Username=email)

    def _ask_cognito(self, operation: str, unless: str, **request: object) -> bool:
        from promptgauge.storage.backends.clients import aws_faults, ignoring

        if self.user_pool_id:
            with aws_faults("Cognito"), ignoring(unless):
                getattr(self.clients["cognito-idp"], operation)(UserPoolId=self.user_pool_id, **request)
                return True
        return False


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
    return Stack(open_aws_backend(env["Variables"], clients=clients), outputs["Url"], outputs.get("UserPool"), clients)
