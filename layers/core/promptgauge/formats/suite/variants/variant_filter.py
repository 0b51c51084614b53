"""Which of a suite's variants are left when a provider or a test names the only ones that it runs."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from promptgauge.formats.problems import Fault, Problems, choices
from promptgauge.formats.suite.variants.prompts import PlacedPrompt
from promptgauge.formats.suite.variants.providers import PlacedProvider
from promptgauge.model.inputs.variant import Variant

# The names that are asked for, and where.
Tie = tuple[list[str], str]


@dataclass
class VariantFilter:
    prompts: list[PlacedPrompt]
    providers: list[PlacedProvider]
    # Every prompt with every provider.
    variants: list[Variant]
    problems: Problems

    @cached_property
    def allowed(self) -> dict[tuple[int, int], Variant]:
        """Those that the providers' own `prompts` leave, by the numbers of their prompt and provider."""
        runs = [set(range(len(self.prompts)))] * len(self.providers)
        for n, provider in enumerate(self.providers):
            if provider.prompts is not None:
                with self.problems.at(provider.place):
                    runs[n] = _chosen(([*map(str, provider.prompts)], provider.place), self._prompt_names, "prompt")
        pairs = product(range(len(self.prompts)), range(len(self.providers)))
        return {(p, m): variant for (p, m), variant in zip(pairs, self.variants, strict=True) if p in runs[m]}

    @cached_property
    def has_own(self) -> bool:
        return any(provider.only_when_named for provider in self.providers)

    def names(self, prompts: Tie | None, providers: Tie | None, own: PlacedProvider | None) -> list[str] | None:
        if not self.allowed:
            return None
        prompt_numbers = _chosen(prompts, self._prompt_names, "prompt")
        if own:
            provider_numbers = {n for n, each in enumerate(self.providers) if each.model == own.model}
            if not provider_numbers:
                raise Fault("name its model under the suite's providers, and in this test's 'providers'", own.place)
        else:
            of_suite = [{each.model.id, each.model.name} for each in self.providers if not each.only_when_named]
            provider_numbers = _chosen(providers, of_suite, "provider")
        names = [each.name for (p, m), each in self.allowed.items() if p in prompt_numbers and m in provider_numbers]
        if not names:
            raise Fault("no provider runs this test: its 'prompts' and 'providers' leave no variant")
        return names

    @cached_property
    def _prompt_names(self) -> list[set[str]]:
        return [{placed.prompt.label or "", *placed.aliases} - {""} for placed in self.prompts]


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
