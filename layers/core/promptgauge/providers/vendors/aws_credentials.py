"""Signs calls to Bedrock with the AWS credentials at hand, which botocore finds as the AWS CLI does."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from promptgauge.model.aws_sign_in import sign_in_advice
from promptgauge.model.errors import SetupError

if TYPE_CHECKING:
    from botocore.credentials import ReadOnlyCredentials

_OR_A_KEY = "Or set a Bedrock key in AWS_BEARER_TOKEN_BEDROCK."


class Signer:
    """A deployment's `env` lacks its role's credentials, so that no suite can name them. botocore still finds them."""

    def __init__(self, env: Mapping[str, str], profile: str | None, region: str) -> None:
        self._env, self._profile, self._region = env, profile, region
        self._found: Any = None
        self._finding = asyncio.Lock()

    def credentials(self) -> "ReadOnlyCredentials":
        """May ask AWS, and so may block."""
        try:
            from botocore.exceptions import BotoCoreError, ClientError
        except ModuleNotFoundError:
            raise SetupError(
                f'Calling Bedrock with AWS credentials needs boto3: pip install "boto3[crt]". {_OR_A_KEY}'
            ) from None
        try:
            self._found = self._found or self._find()
            if not self._found:
                raise SetupError(f"Bedrock needs AWS credentials: run `aws login`, or set AWS_PROFILE. {_OR_A_KEY}")
            frozen: ReadOnlyCredentials = self._found.get_frozen_credentials()
        except (BotoCoreError, ClientError, RuntimeError, OSError) as error:
            advice = sign_in_advice(error) or f"Try `aws sts get-caller-identity` ({type(error).__name__})."
            raise SetupError(f"Cannot get AWS credentials for Bedrock. {advice}") from None
        return frozen

    async def headers(self, url: str, body: bytes) -> dict[str, str]:
        async with self._finding:
            slow = not self._found or getattr(self._found, "refresh_needed", bool)()
            credentials = await asyncio.to_thread(self.credentials) if slow else self.credentials()
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        request = AWSRequest("POST", url, {"content-type": "application/json"}, body)
        SigV4Auth(credentials, "bedrock", self._region).add_auth(request)
        return {name.lower(): value for name, value in request.headers.items()}

    def _find(self) -> Any:
        from botocore.credentials import EnvProvider
        from botocore.session import Session

        # `env` may hold more than the process's own: a .env file, or a suite's `env`.
        given = None if self._profile else EnvProvider(dict(self._env)).load()
        return given or Session(profile=self._profile or self._env.get("AWS_PROFILE") or None).get_credentials()


def region_of_profile(profile: str | None) -> str | None:
    with suppress(ModuleNotFoundError):
        from botocore.exceptions import BotoCoreError
        from botocore.session import Session

        with suppress(BotoCoreError):
            return Session(profile=profile).get_scoped_config().get("region")
    return None
