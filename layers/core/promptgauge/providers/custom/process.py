"""Runs a program without a shell, under a deadline that ends everything it has started."""

import asyncio
import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from promptgauge.providers.encoding import MAX_REPLY_BYTES
from promptgauge.providers.failures import Failure
from promptgauge.sandbox import reaper

_MAX_ERROR_BYTES = 16 * MAX_REPLY_BYTES
_ERROR_TAIL_BYTES = 16_384
_SIZE_CHECK_S = 0.05


class Ended(NamedTuple):
    code: int
    output: str
    # Only the end of it.
    errors: str


async def run_process(words: list[str], stdin: bytes, folder: Path, env: Mapping[str, str], deadline_s: float) -> Ended:
    try:
        # Files, because a pipe stays open for as long as any background child holds it.
        with TemporaryFile() as given, TemporaryFile() as output, TemporaryFile() as errors:
            given.write(stdin)
            given.seek(0)
            process = await asyncio.create_subprocess_exec(
                *words, stdin=given, stdout=output, stderr=errors, cwd=folder, env=env, start_new_session=True
            )
            reaper.watch(process.pid)
            exited = asyncio.ensure_future(process.wait())
            try:
                async with asyncio.timeout(deadline_s):
                    while not exited.done():
                        await asyncio.wait([exited], timeout=_SIZE_CHECK_S)
                        if _size(output) > MAX_REPLY_BYTES or _size(errors) > _MAX_ERROR_BYTES:
                            raise Failure("final", f"The command wrote more than {MAX_REPLY_BYTES // 2**20} MB.")
            finally:
                if not exited.done():
                    reaper.end_tree(process.pid)
                reaper.forget(process.pid)
                await exited
            return Ended(exited.result(), _tail(output, MAX_REPLY_BYTES), _tail(errors, _ERROR_TAIL_BYTES))
    except TimeoutError:
        raise Failure("final", f"The command did not finish within {deadline_s:g} s, and was stopped.") from None
    except (OSError, ValueError) as problem:
        raise Failure("final", f"Cannot run {words[0]}: {getattr(problem, 'strerror', problem)}.") from None


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _tail(file: IO[bytes], size: int) -> str:
    file.seek(max(_size(file) - size, 0))
    return file.read(size).decode(errors="replace").replace(os.linesep, "\n")
