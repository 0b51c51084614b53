"""Calls a script from code that is not asynchronous, such as the reader of a suite."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.sandbox.javascript import run_javascript
from promptgauge.sandbox.python import call_python
from promptgauge.sandbox.references import is_python


def run_script(reference: str, python_function: str, args: list[Any], local: LocalAccess | None) -> Any:
    if is_python(reference):
        return _finish(call_python(reference, python_function, args, local))
    return run_javascript(reference, "default", args, local)


def _finish(call: Coroutine[Any, Any, Any]) -> Any:
    # The caller's thread may have a running loop, as in a notebook.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, call).result()
