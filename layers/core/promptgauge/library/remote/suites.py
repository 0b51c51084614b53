"""A deployment's suite for a file that stays on this machine."""

from pathlib import Path

from promptgauge.library.checkout import checkout_of, known_by
from promptgauge.library.remote.connection import Connection
from promptgauge.model.inputs.suite import GIT, MAX_NAME_CHARS


def open_suite(api: Connection, source: str, name: str, description: str, cases: int, folder: str = "") -> str:
    """Returns its id. `folder` is in the suite's checkout, for a source that no longer says where that is."""
    checkout, known = checkout_of(source) or checkout_of(folder), known_by(source)
    described = {
        "source": known,
        "name": name.strip()[:MAX_NAME_CHARS] or "Suite",
        "description": description[:4000],
        "caseCount": cases,
    }
    # Without a remote, and in 0.1.0, a suite is known by a path from its checkout's name.
    if checkout and known.startswith(GIT):
        described["formerSource"] = f"{checkout.root.name}/{known.split(':', 2)[2]}"
    elif checkout and Path(source).is_relative_to(checkout.root):
        described["source"] = Path(source).relative_to(checkout.root.parent).as_posix()
    return str(api.send("POST", "/api/remote-evaluations", described)["id"])
