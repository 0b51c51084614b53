"""Where things are kept. A partition's name is also the folder of its blobs, so one path finds all that belongs to it.

accounts/A                     suite/S, cases-in/S, runs-in/S, source/…, suite-of/R, once/…, quota/…,
                               key/K, session/…, reservation/…,
                               export/E, download/D, purge/A, sweep/W, sweep-spec/W, iteration/W/N
accounts/A/gone                tombstones
accounts/A/suites/S            case/C, run/R, upload/U/N, mark/R/N[-author], file/F, import/F, hide/F,
                               judging/J, preference/J/N-N
                               push/P, push-of/R, on-branch/…/R
accounts/A/suites/S/runs/R     results by position; blobs: spec, cases/N, texts, scores/N
directory                      account/A (with its members), email/…, member/…/A, person/…, identity/…
active                         jobs that have not ended
exports/A                      blobs only, apart from the rest so that they can expire
"""

import hashlib
import re

from promptgauge.model.errors import NotFound

ID = re.compile(r"[A-Za-z0-9_-]{1,64}")


def checked(id_: str) -> str:
    """Ids come from URLs and become parts of keys and paths."""
    if not ID.fullmatch(id_):
        raise NotFound("There is nothing with that id.")
    return id_


def digest_of(text: str) -> str:
    """For a key that is made of a secret, or of any text."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def position_id(position: int) -> str:
    return f"{position:010d}"


def account_path(account_id: str) -> str:
    return f"accounts/{checked(account_id)}"


def exports_path(account_id: str) -> str:
    return f"exports/{checked(account_id)}"


def suite_path(account_id: str, suite_id: str) -> str:
    return f"{account_path(account_id)}/suites/{checked(suite_id)}"


def run_path(account_id: str, suite_id: str, run_id: str) -> str:
    return f"{suite_path(account_id, suite_id)}/runs/{checked(run_id)}"
