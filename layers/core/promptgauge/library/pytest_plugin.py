"""Adds the failing cases to a failed `assert outcome`, since pytest shortens an object's own text to one line.

pytest loads this for every project in the environment, so it imports nothing of promptgauge.
"""

import sys
import traceback
from collections.abc import Generator
from typing import Any

import pytest


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call() -> Generator[None, Any, None]:
    called = yield
    module = sys.modules.get("promptgauge.library.local.outcomes.outcome")
    if module is None or called.excinfo is None or not isinstance(error := called.excinfo[1], AssertionError):
        return
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    # pytest keeps each part of a failed assertion among the frame's variables.
    outcomes = {value.run.id: value for value in frame.f_locals.values() if isinstance(value, module.Outcome)}
    for run_id, outcome in outcomes.items():
        if run_id in str(error) and not outcome:
            error.add_note(str(outcome))
