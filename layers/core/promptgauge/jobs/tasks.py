"""Ways to wait that leave nothing running behind them."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")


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


async def in_parts(parts: Iterator[int], stop_at: float) -> int | None:
    """Does parts in a thread until one asks for a wait, which is returned: 0 if time ran out, None after the last."""
    wait_s: int | None
    while (wait_s := await in_thread(partial(next, parts, None))) == 0 and time.monotonic() <= stop_at:
        pass
    return wait_s
