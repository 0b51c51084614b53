"""Ctrl-C, a closed terminal, and the SIGTERM of a CI job that is cancelled or times out."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from promptgauge.jobs.tasks import STOP_SIGNALS
from promptgauge_cli.main import INTERRUPTED

# A launcher such as `uv run` passes on a Ctrl-C that the terminal has already sent.
_SAME_SIGNAL_S = 1.0
_SHOW_CURSOR = b"\x1b[?25h\n"


@contextmanager
def stopping_in_good_order() -> Iterator[None]:
    """The first signal raises KeyboardInterrupt. A later one ends the process, which a run survives as it does a kill.

    A second KeyboardInterrupt would land anywhere in the first one's tidying, and can leave a lock held for ever.
    """
    first: float | None = None

    def handle(sign: int, frame: FrameType | None) -> None:
        nonlocal first
        if first is None:
            first = time.monotonic()
            raise KeyboardInterrupt
        if time.monotonic() - first > _SAME_SIGNAL_S:
            if os.isatty(2):
                os.write(2, _SHOW_CURSOR)
            os._exit(INTERRUPTED)

    before = {sign: signal.signal(sign, handle) for sign in STOP_SIGNALS if signal.getsignal(sign) != signal.SIG_IGN}
    try:
        yield
    finally:
        if first is None:  # otherwise the process is on its way out
            for sign, handler in before.items():
                signal.signal(sign, handler)
