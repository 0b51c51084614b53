import asyncio
import threading

import promptgauge
from promptgauge.jobs.tasks import in_thread
from promptgauge.model.errors import StorageError
from promptgauge.model.results.result import Result
from promptgauge.runs.window import Window


def window_with_a_result(put_all):
    outcome = promptgauge.evaluate(cases=["hello"], models="echo")
    return Window(outcome.view, 1, put_all), outcome.view.one(0)


def test_a_batch_that_fails_just_as_the_step_ends_is_not_taken_for_stored():
    begun, release, stored = threading.Event(), threading.Event(), []

    def put_all(items):
        if not begun.is_set():
            begun.set()
            release.wait()
            raise StorageError("The disk is full.")
        stored.extend(items)

    window, (case, result) = window_with_a_result(put_all)

    async def end_during_a_flush():
        await window.add(case, result)
        await in_thread(begun.wait)
        asyncio.get_running_loop().call_soon(release.set)

    asyncio.run(window.storing(end_during_a_flush()))

    assert [Result.model_validate_json(item.body) for item in stored] == [result]


def test_results_are_stored_while_users_functions_fill_the_loops_threads():
    stored, release = [], threading.Event()
    window, (case, result) = window_with_a_result(stored.extend)

    async def store_beside_them():
        busy = [asyncio.get_running_loop().run_in_executor(None, release.wait) for _ in range(40)]
        await asyncio.wait([asyncio.create_task(window.storing(window.add(case, result)))], timeout=10)
        count = len(stored)
        release.set()
        await asyncio.gather(*busy)
        return count

    assert asyncio.run(store_beside_them()) == 1
