"""Threads for users' functions. One that never returns cannot be stopped, so it must not keep Python from exiting."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any

_work: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
_idle = threading.Semaphore(0)


def submit(function: Callable[[], Any]) -> Future[Any]:
    future: Future[Any] = Future()
    _work.put((function, future))
    if not _idle.acquire(blocking=False):
        threading.Thread(target=_serve, name="function", daemon=True).start()
    return future


def _serve() -> None:
    while True:
        _run(*_work.get())
        _idle.release()


def _forget_threads() -> None:
    while _idle.acquire(blocking=False):
        pass


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)


def _run(function: Callable[[], Any], future: Future[Any]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)
