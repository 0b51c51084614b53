"""The Lambda's entry point."""

import os
from functools import cache
from typing import Any

from promptgauge.hosting.aws import open_aws_backend
from promptgauge.http.request import Handler
from promptgauge_web.app import create_handler


@cache
def _handler() -> Handler:
    return create_handler(open_aws_backend(os.environ), env=os.environ)


def handler(event: dict[str, Any], context: Any) -> dict[str, Any]:
    return _handler()(event, context)
