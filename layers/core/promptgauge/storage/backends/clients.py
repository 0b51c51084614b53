"""Clients of AWS services, each made when first used: making one takes about as long as a request."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, NoRegionError
from botocore.session import Session

from promptgauge.model.aws_sign_in import sign_in_advice
from promptgauge.model.errors import SetupError, StorageError

_CONFIG = Config(
    connect_timeout=3,
    read_timeout=10,
    retries={"mode": "standard", "total_max_attempts": 8},
    max_pool_connections=32,
    tcp_keepalive=True,
)
# Without these, a signed link uses an old signature and the global host, which redirects while a bucket is new and
# never serves the newer regions.
_S3_CONFIG = _CONFIG.merge(
    Config(signature_version="s3v4", s3={"addressing_style": "virtual", "us_east_1_regional_endpoint": "regional"})
)


class Clients:
    def __init__(self, session: Session | None = None) -> None:
        self._session = session or Session()
        self._made: dict[str, Any] = {}
        self._lock = threading.Lock()  # clients can be shared by threads, but a session cannot

    def __getitem__(self, service: str) -> Any:
        with self._lock:
            if service not in self._made:
                config = _S3_CONFIG if service == "s3" else _CONFIG
                region = os.environ.get("AWS_REGION") or None  # the CDK and the AWS CLI put it first; botocore skips it
                self._made[service] = self._session.create_client(service, region, config=config)
            return self._made[service]


def code_of(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


@contextmanager
def ignoring(code: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        if code_of(error) != code:
            raise


@contextmanager
def aws_faults(service: str) -> Iterator[None]:
    """Reports only the kind of fault: AWS's own messages can quote what was sent, and name the AWS account."""
    try:
        yield
    except (NoCredentialsError, NoRegionError) as missing:
        raise SetupError(f"{missing} Set AWS_PROFILE and AWS_DEFAULT_REGION, or run `aws configure`.") from None
    except ClientError as error:
        raise StorageError(f"{service} refused {error.operation_name}: {code_of(error)}.") from None
    except BotoCoreError as error:
        if advice := sign_in_advice(error):
            raise SetupError(advice) from None
        raise StorageError(f"Cannot reach {service}: {type(error).__name__}.") from None
