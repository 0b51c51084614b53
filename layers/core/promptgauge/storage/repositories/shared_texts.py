"""A long variable that several of a run's cases have is stored once. Their lines, and their results', hold a token."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

from pydantic_core import from_json, to_json

from promptgauge.model.errors import StorageError
from promptgauge.model.inputs.case import Case
from promptgauge.storage.backends.blobs import FORMAT_LINE, Blobs, read_documents

_MIN_CHARS = 4096
# Readers hold them all. Texts past this stay in their lines.
_MOST_CHARS = 8 << 20
# Random and never shown, so no text of a user's is one.
_TOKEN = re.compile(rb"<shared:[0-9a-f]{24}>")
_ERASED = "(deleted)"


class SharedTexts:
    def __init__(self, blobs: Blobs, run_path: str) -> None:
        self._blobs, self._name = blobs, f"{run_path}/texts"

    def collecting(self, cases: Iterable[Case]) -> Iterator[Case]:
        """Gives a text its token when it is seen again, and stores the texts once the cases end."""
        self._tokens, room = {}, _MOST_CHARS
        seen: set[int] = set()
        for case in cases:
            for text in _long_texts(case):
                if hash(text) in seen and text not in self._tokens and len(text) <= room:
                    self._tokens[text], room = f"<shared:{os.urandom(12).hex()}>", room - len(text)
                seen.add(hash(text))
            yield case
        if self._tokens:
            self._put({token: text for text, token in self._tokens.items()})

    def shortened(self, line: bytes, case: Case) -> bytes:
        """The JSON of the case, or of one of its results."""
        for text in _long_texts(case) if len(line) >= _MIN_CHARS else ():
            if token := self._tokens.get(text):
                line = token.encode().join(line.split(_escaped(text)))  # `replace` would search twice
        return line

    def restored(self, line: bytes) -> bytes:
        if b"<shared:" not in line:
            return line
        return _TOKEN.sub(lambda found: _escaped(self._texts.get(token := found[0].decode(), token)), line)

    def keep_only(self, cases: Iterable[Case]) -> None:
        """Erases the texts that none of these cases has."""
        unused = set(self._tokens) - {_ERASED}
        for case in cases if unused else ():
            unused.difference_update(_long_texts(case))
            if not unused:
                break
        if unused:
            self._put({token: _ERASED if text in unused else text for token, text in self._texts.items()})

    @cached_property
    def _texts(self) -> dict[str, str]:
        try:
            return dict(from_json(read_documents(self._blobs, self._name, "texts") or b"{}"))
        except ValueError:
            raise StorageError(f"The stored file {self._name} is damaged, so this run cannot be read.") from None

    @cached_property
    def _tokens(self) -> dict[str, str]:
        return {text: token for token, text in self._texts.items()}

    def _put(self, texts: dict[str, str]) -> None:
        self._blobs.put(self._name, [FORMAT_LINE, to_json(texts)])
        self._texts = texts


def _long_texts(case: Case) -> list[str]:
    return [value for value in case.variables.values() if type(value) is str and len(value) >= _MIN_CHARS]


@lru_cache(maxsize=8)
def _escaped(text: str) -> bytes:
    return to_json(text)[1:-1]
