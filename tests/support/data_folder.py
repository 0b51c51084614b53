"""What the commands have left in a data folder."""

import sqlite3
from contextlib import closing


def stored(home, column="sort"):
    with closing(sqlite3.connect(home / "store.sqlite")) as store:
        return [value for (value,) in store.execute(f"SELECT {column} FROM items ORDER BY rowid")]


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]
