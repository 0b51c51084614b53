import asyncio
import threading

from promptgauge.jobs.tasks import in_thread
from promptgauge.model.errors import StorageError
from promptgauge.runs.writer import Writer
from promptgauge.storage.backends.table import Item, Key


async def in_a_cancelled_flush(put_all, item, begun, release):
    writer = Writer(put_all)
    writer.add(lambda: item, 0)
    background = asyncio.create_task(writer.flush())
    await in_thread(begun.wait)
    background.cancel()
    release.set()
    await asyncio.wait([background])
    await writer.flush()


def test_a_batch_that_fails_just_as_the_step_ends_is_not_taken_for_stored():
    begun, release, stored, item = threading.Event(), threading.Event(), [], Item(Key("run", "0"))

    def put_all(items):
        if not begun.is_set():
            begun.set()
            release.wait()
            raise StorageError("The disk is full.")
        stored.extend(items)

    asyncio.run(in_a_cancelled_flush(put_all, item, begun, release))

    assert stored == [item]


def test_results_are_stored_while_users_functions_fill_the_loops_threads():
    stored, release = [], threading.Event()

    async def flush_beside_them():
        busy = [asyncio.get_running_loop().run_in_executor(None, release.wait) for _ in range(40)]
        writer = Writer(stored.extend)
        writer.add(lambda: Item(Key("run", "0")), 0)
        await asyncio.wait([asyncio.create_task(writer.flush())], timeout=10)
        count = len(stored)
        release.set()
        await asyncio.gather(*busy)
        return count

    assert asyncio.run(flush_beside_them()) == 1
