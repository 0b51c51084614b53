"""Turns a command's options into the library's request, and the gate's rules."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from promptgauge.formats.suite.request import EvalRequest
from promptgauge.model.results.gate import GateRules

Options = Mapping[str, Any]


def request_of(options: Options) -> EvalRequest:
    names = {field.name for field in fields(EvalRequest)}
    return EvalRequest(**{name: value for name, value in options.items() if name in names and value not in (None, ())})


def rules_of(options: Options) -> GateRules:
    return GateRules(**{name: options.get(name) for name in GateRules.model_fields})
