"""Ways to wait that leave nothing running behind them."""

import asyncio
import signal
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from types import FrameType
from typing import Any, TypeVar

T = TypeVar("T")

STOP_SIGNALS = [sign for sign in signal.Signals if sign.name in ("SIGINT", "SIGTERM", "SIGHUP")]


async def beside(background: Coroutine[Any, Any, object], work: Awaitable[T]) -> T:
    """Awaits `work` while `background` runs. A fault in either stops the other, and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            task = group.create_task(background)
            value = await work
            task.cancel()
    except BaseExceptionGroup as faults:
        fault: BaseException = faults
        while isinstance(fault, BaseExceptionGroup):
            fault = fault.exceptions[0]
        raise fault from fault.__cause__
    return value


async def in_thread(work: Callable[[], T]) -> T:
    """A thread cannot be stopped, so a cancelled caller waits for it: no write lands after the lease is released."""
    # A thread of its own: users' functions can fill the loop's pool, and the store and the lease cannot wait.
    thread = ThreadPoolExecutor(1)
    future = asyncio.get_running_loop().run_in_executor(thread, work)
    thread.shutdown(wait=False)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        await asyncio.gather(future, return_exceptions=True)
        raise


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Runs to the end, from a script or from a notebook, whose own event loop is already running."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _beside_a_running_loop(work)
    return (
        asyncio.run(_interruptible(work))
        if threading.current_thread() is threading.main_thread()
        else asyncio.run(work)
    )


async def _interruptible(work: Coroutine[Any, Any, T]) -> T:
    """asyncio turns Ctrl-C into a cancellation only under Python's own handler. This does it under any."""
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    handlers = {sign: handler for sign in STOP_SIGNALS if callable(handler := signal.getsignal(sign))}
    interrupted = False

    def handle(sign: int, frame: FrameType | None) -> None:
        nonlocal interrupted
        try:
            handlers[signal.Signals(sign)](sign, frame)
        except KeyboardInterrupt:
            if interrupted or task is None or task.cancelling():
                raise
            interrupted = True
            loop.call_soon_threadsafe(task.cancel)

    for sign in handlers:
        signal.signal(sign, handle)
    try:
        return await work
    finally:
        for sign, handler in handlers.items():
            signal.signal(sign, handler)
        if interrupted:
            raise KeyboardInterrupt


def _beside_a_running_loop(work: Coroutine[Any, Any, T]) -> T:
    with ThreadPoolExecutor(1) as thread:
        runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        loop = runner.get_loop()
        task = loop.create_task(work)
        try:
            return thread.submit(loop.run_until_complete, task).result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)
            raise
        finally:
            thread.submit(runner.close).result()
