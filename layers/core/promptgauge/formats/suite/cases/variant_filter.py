"""The variants of a suite, and which of them each provider and test is tied to."""

from collections.abc import Iterable
from itertools import product

from promptgauge.formats.problems import Fault, Problems, choices
from promptgauge.formats.suite.models.providers import PlacedProvider
from promptgauge.formats.suite.prompts import PlacedPrompt
from promptgauge.model.inputs.variant import Variant, variants_of

# The names that are asked for, and where.
Tie = tuple[list[str], str]


class VariantFilter:
    def __init__(self, prompts: list[PlacedPrompt], providers: list[PlacedProvider], problems: Problems) -> None:
        self._prompt_names = [{placed.prompt.label or "", *placed.aliases} - {""} for placed in prompts]
        self._provider_names = [{provider.model.id, provider.model.name} for provider in providers]
        allowed = [set(range(len(prompts)))] * len(providers)
        for n, provider in enumerate(providers):
            if provider.prompts is not None:
                with problems.at(provider.place):
                    allowed[n] = _chosen(([*map(str, provider.prompts)], provider.place), self._prompt_names, "prompt")
        variants = variants_of([placed.prompt for placed in prompts], [provider.model for provider in providers])
        pairs = product(range(len(prompts)), range(len(providers)))
        self._pairs = {
            pair: variant for pair, variant in zip(pairs, variants, strict=True) if pair[0] in allowed[pair[1]]
        }

    @property
    def all(self) -> list[Variant]:
        return list(self._pairs.values())

    def variants(self, prompts: Tie | None, providers: Tie | None) -> list[str] | None:
        if (prompts is None and providers is None) or not self._pairs:
            return None
        prompt_numbers = _chosen(prompts, self._prompt_names, "prompt")
        provider_numbers = _chosen(providers, self._provider_names, "provider")
        names = [each.name for (p, m), each in self._pairs.items() if p in prompt_numbers and m in provider_numbers]
        if not names:
            raise Fault("no provider runs this test: its 'prompts' and 'providers' leave no variant")
        return names


def _chosen(tie: Tie | None, names: list[set[str]], kind: str) -> set[int]:
    if tie is None:
        return set(range(len(names)))
    chosen = set()
    for wanted in tie[0]:
        found = {n for n, own in enumerate(names) if _matches(wanted, own)}
        if not found:
            raise Fault(f"no {kind} is called {wanted!r}{choices(wanted, sorted(set().union(*names)))}", tie[1])
        chosen |= found
    return chosen


def _matches(wanted: str, names: Iterable[str]) -> bool:
    """`math` and `math:*` both choose `math:basic`."""
    start = wanted[:-1] if wanted.endswith("*") else f"{wanted}:"
    return any(name == wanted or name.startswith(start) for name in names)
