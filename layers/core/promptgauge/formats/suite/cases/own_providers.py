"""A test's own `provider`, which runs that test in place of the suite's."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from promptgauge.formats.problems import Fault
from promptgauge.formats.suite.syntax.context import ParseContext
from promptgauge.formats.suite.syntax.layout import listed
from promptgauge.formats.suite.syntax.references import Folder, is_script
from promptgauge.formats.suite.variants.providers import PlacedProvider, read_providers
from promptgauge.model.inputs.simulated_user import SIMULATED_USER_ID

_YAML = re.compile(r"\.ya?ml$|\*$", re.IGNORECASE)


def is_own_provider(given: Any) -> bool:
    return given is not None and (given.get("id") if isinstance(given, dict) else given) != SIMULATED_USER_ID


def read_own_provider(given: Any, place: str, folder: Folder, parsing: ParseContext) -> PlacedProvider | None:
    """None when a problem with it has been noted."""
    if parsing.local is None or folder.is_data:
        raise Fault(f"here a test's 'provider' can only be {SIMULATED_USER_ID}; only a suite's own tests name a model")
    found = read_providers(given, place, folder, parsing)
    if len(found) > 1:
        raise Fault("a test has one 'provider'; list several under the suite's, and name them in its 'providers'")
    return found[0] if found else None


def may_name_providers(given: Any, folder: Folder, depth: int = 0) -> bool:
    """A look at tests or scenarios as they are written, which spares most suites another pass over their cases."""
    for entry in listed(given) if depth < 5 else ():
        if isinstance(entry, dict):
            inner = [each for key in ("tests", "config", "path") for each in listed(entry.get(key))]
            if is_own_provider(entry.get("provider")) or (inner and may_name_providers(inner, folder, depth + 1)):
                return True
        elif isinstance(entry, str) and not is_script(entry):
            with suppress(Fault):  # reading the tests reports it
                if any(may_name_providers(each, beside, depth + 1) for each, beside in _documents(entry, folder)):
                    return True
    return False


def _documents(reference: str, folder: Folder) -> Iterator[tuple[Any, Folder]]:
    for path in folder.paths(reference) if _YAML.search(reference) else ():
        if _YAML.search(path.name) and re.search(r"provider|\$ref|\.ya?ml", folder.text(path)):
            document = folder.document(path)
            wrapped = document.values() if isinstance(document, dict) else ()
            yield from ((each, folder.beside(path)) for each in (document, *wrapped) if not isinstance(each, str))


def with_own_providers(providers: list[PlacedProvider], named: Iterable[PlacedProvider | None]) -> list[PlacedProvider]:
    """Each is a provider of the run, so its results carry its name. The suite's are left out if no test uses them."""
    own: list[PlacedProvider] = []
    needs_suites = False
    for placed in named:
        needs_suites = needs_suites or placed is None
        if placed and all(placed.model != other.model for other in own):
            own.append(placed._replace(only_when_named=True))
    kept = providers if needs_suites or not own else []
    return kept + [placed for placed in own if all(placed.model != other.model for other in kept)]
