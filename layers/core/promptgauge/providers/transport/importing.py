"""Imports the HTTP libraries without the work that they do for callers other than us."""

import os
import sys

_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR")
_sole_user = False


def declare_sole_user() -> None:
    """For a process in which nothing but promptgauge uses aiohttp. A library's host may use it too."""
    global _sole_user
    _sole_user = True


def import_http() -> None:
    # Where click and rich are installed, httpx imports its own command line, which doubles its import time.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    if not _sole_user:
        return
    # aiohttp loads the system's certificates twice, into default contexts that we never use: each request brings its
    # own. That is a sixth of a small run. Left empty, those contexts trust nobody.
    before = {name: os.environ.get(name) for name in _CERTIFICATES}
    os.environ.update(dict.fromkeys(_CERTIFICATES, os.devnull))
    try:
        import aiohttp  # noqa: F401
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
