"""Each call in flight holds open files, and macOS allows a process only 256 unless it asks for more."""

import sys
from contextlib import suppress

_ENOUGH = 1024
_WANTED = 4096
# A program's three streams and its handle, and one for whatever else the run has open.
_FILES_A_CALL = 5


def calls_that_fit(in_flight: int) -> int:
    """Raises the limit if it can, and otherwise keeps under it."""
    if sys.platform == "win32":
        return in_flight
    import resource

    soft, hard = (_WANTED if limit < 0 else limit for limit in resource.getrlimit(resource.RLIMIT_NOFILE))
    if soft < min(in_flight * _FILES_A_CALL + 64, hard):
        with suppress(ValueError, OSError):
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (min(_WANTED, hard), resource.getrlimit(resource.RLIMIT_NOFILE)[1])
            )
            soft = min(_WANTED, hard)
    return in_flight if soft >= _ENOUGH else max(min(in_flight, soft // _FILES_A_CALL), 1)
