"""The process's environment, with what an env file adds."""

import io
import os
from pathlib import Path

from promptgauge.formats.files import read_text

DEFAULT_ENV_FILE = ".env"


def read_env(env_file: str | Path | None = None, folder: Path | None = None) -> dict[str, str]:
    """A file that is asked for overrides the environment; the folder's `.env` only fills its gaps."""
    path = Path(folder or "", env_file or DEFAULT_ENV_FILE)
    if env_file:
        return {**os.environ, **_values(path)}
    return {**(_values(path) if path.is_file() else {}), **os.environ}


def _values(path: Path) -> dict[str, str]:
    from dotenv import dotenv_values

    values = dotenv_values(stream=io.StringIO(read_text(path)))
    return {name: value for name, value in values.items() if value is not None}
