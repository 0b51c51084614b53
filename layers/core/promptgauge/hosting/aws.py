"""An installation on AWS, as the stack describes it in each function's environment."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from pydantic import TypeAdapter, ValidationError

from promptgauge.hosting.cognito import CognitoPool
from promptgauge.hosting.steps import steps_of
from promptgauge.jobs.backend import Backend
from promptgauge.jobs.drivers.executions import ExecutionDriver
from promptgauge.model.clock import Clock
from promptgauge.model.errors import SetupError
from promptgauge.model.service.settings import read_settings
from promptgauge.storage.backends.clients import Clients
from promptgauge.storage.backends.dynamodb import DynamoTable
from promptgauge.storage.backends.s3 import S3Blobs

if TYPE_CHECKING:
    from aws_lambda_powertools.utilities.parameters import SecretsProvider

OWNER_REQUESTS_PER_MINUTE = 600
# How long a changed key can take to reach a function that is already running.
_SECRET_LIFE_S = 30
_ROLE_CREDENTIALS = {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"}


def open_aws_backend(env: Mapping[str, str], *, clock: Clock | None = None, clients: Clients | None = None) -> Backend:
    """Makes no request, and no client."""
    clients = clients or Clients()
    try:
        table, bucket, machine, export, secret = (
            env[f"PROMPTGAUGE_{name}"] for name in ("TABLE", "BUCKET", "MACHINE", "EXPORT_FUNCTION", "SECRET")
        )
    except KeyError as missing:
        raise SetupError(f"{missing.args[0]} is not set. The stack sets it for each of its functions.") from None
    blobs = S3Blobs(clients, bucket)
    return Backend(
        DynamoTable(clients, table, blobs),
        blobs,
        ExecutionDriver(clients, machine, export),
        clock or Clock(),
        read_settings(env, owner_requests_per_minute=OWNER_REQUESTS_PER_MINUTE),
        _ProviderEnv(clients, secret, env),
        steps_of,
        CognitoPool(clients, pool) if (pool := env.get("PROMPTGAUGE_USER_POOL")) else None,
    )


class _ProviderEnv:
    """The secret's keys, over the function's own settings."""

    def __init__(self, clients: Clients, secret: str, env: Mapping[str, str]) -> None:
        self._clients, self._secret = clients, secret
        self._settings = {name: value for name, value in env.items() if name not in _ROLE_CREDENTIALS}

    def __call__(self) -> Mapping[str, str]:
        from aws_lambda_powertools.utilities.parameters import GetParameterError

        try:
            text = self._secrets.get(self._secret, max_age=_SECRET_LIFE_S)
        except GetParameterError:
            raise SetupError("The provider keys cannot be read from Secrets Manager. Ask the operator.") from None
        try:
            keys = TypeAdapter(dict[str, str]).validate_json(str(text))
        except ValidationError:  # whose message would quote the keys
            raise SetupError(
                'The operator must make the secret of provider keys a JSON object, as in {"OPENROUTER_API_KEY": "…"}.'
            ) from None
        return self._settings | {name: value.strip() for name, value in keys.items() if value.strip()}

    @cached_property
    def _secrets(self) -> "SecretsProvider":
        from aws_lambda_powertools.utilities.parameters import SecretsProvider  # imports all of boto3

        return SecretsProvider(boto3_client=self._clients["secretsmanager"])
