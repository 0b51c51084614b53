"""Notices when a file that a suite reads has changed."""

import time
from contextlib import suppress
from dataclasses import replace
from hashlib import blake2b, file_digest
from pathlib import Path

from promptgauge.formats.suite.evaluation import load_evaluation
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.library.local.running.code_under_test import code_digests
from promptgauge.model.errors import PromptgaugeError

_POLL_S = 0.2


class SuiteWatcher:
    """It polls, which works alike on every system and file system, and with editors that save by renaming."""

    def __init__(self, request: EvalRequest) -> None:
        self._request = request
        self._files: set[Path] = set()
        self._stamps: dict[Path, object] = {}
        self.digests = self._read()

    def wait(self) -> list[Path]:
        """Returns the files that differ from when it was made, or last returned. Saving a file as it was is nothing."""
        while True:
            seen = self._stamps
            while (now := _stamps_of(self._files, self._request.folder)) == self._stamps or now != seen:
                seen = now
                time.sleep(_POLL_S)
            before, after = self.digests, self._read()
            self.digests = after
            if changed := sorted(path for path in {*before, *after} if before.get(path) != after.get(path)):
                return changed

    def _read(self) -> dict[Path, bytes]:
        stamps, found = _stamps_of(self._files, self._request.folder), set[Path]()
        try:
            evaluation = load_evaluation(replace(self._request, files_read=found), extensions=True)
            local = evaluation.read_all()
            scripts = [path for path in found if path.suffix in (".py", ".js", ".mjs", ".cjs", ".ts")]
            self._files = found | set(map(Path, code_digests(evaluation.spec.variants, local, scripts)))
        except PromptgaugeError:  # the run will say what is wrong, and the mend may be in any file known so far
            self._files |= found
        now = _stamps_of(self._files, self._request.folder)
        self._stamps = {path: stamps.get(path, stamp) for path, stamp in now.items()}
        digests = {}
        for path in self._files:
            with suppress(OSError):
                if path.is_file():
                    with path.open("rb") as file:
                        digests[path] = file_digest(file, blake2b).digest()
        return digests


def _stamps_of(files: set[Path], folder: Path) -> dict[Path, object]:
    """With their folders, which change when a file that a glob may match is added."""
    stamps: dict[Path, object] = {}
    for path in {folder, *files, *(file.parent for file in files)}:
        with suppress(OSError):
            status = path.stat()
            stamps[path] = status.st_mtime_ns, status.st_ctime_ns, status.st_size
    return stamps
