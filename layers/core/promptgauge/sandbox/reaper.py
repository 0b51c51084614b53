"""Ends users' programs when promptgauge cannot, because it was killed.

This file is also the program that does it: it reads which processes to watch, and acts when its input ends.
"""

import atexit
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

_lock = threading.Lock()
_reaper: "subprocess.Popen[bytes] | None" = None


def watch(pid: int) -> None:
    """For a process that was started in a session of its own."""
    global _reaper
    with _lock, suppress(OSError):
        if _reaper is None:
            _reaper = subprocess.Popen(
                [sys.executable, "-I", "-S", __file__, *filter(None, sys.path)],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
    _tell(pid)


def forget(pid: int) -> None:
    _tell(-pid)


def end_group(pid: int) -> None:
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


def end_tree(pid: int) -> None:
    """The walk finds children that have left the process group, and the group holds those whose parent has gone."""
    import psutil

    tree = []
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        tree = [root, *root.children(recursive=True)]
    end_group(pid)
    for member in tree:
        with suppress(psutil.Error):
            member.kill()


def _tell(number: int) -> None:
    if _reaper and _reaper.stdin:
        with suppress(OSError, ValueError):
            _reaper.stdin.write(b"%d\n" % number)


@atexit.register
def _dismiss() -> None:
    if _reaper:
        with suppress(subprocess.TimeoutExpired):  # a forked process may hold its input open
            _reaper.communicate(timeout=1)


def _main() -> None:
    sys.path += sys.argv[1:]
    watched: set[int] = set()
    for number in map(int, sys.stdin):
        (watched.add if number > 0 else watched.discard)(abs(number))
    for pid in watched:
        end_tree(pid)


if __name__ == "__main__":
    _main()
