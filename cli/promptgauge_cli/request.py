"""Turns a command's options into the library's request."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from promptgauge.formats.suite.request import EvalRequest

Options = Mapping[str, Any]


def request_of(options: Options) -> EvalRequest:
    names = {field.name for field in fields(EvalRequest)}
    return EvalRequest(**{name: value for name, value in options.items() if name in names and value not in (None, ())})
