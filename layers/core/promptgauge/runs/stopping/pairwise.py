"""What a run needs of a judge to stop early by preference."""

from typing import Protocol

from promptgauge.model.results.preference import Preference
from promptgauge.model.results.run import RunView
from promptgauge.providers.cache.replies import ReplyCache


class Pairwise(Protocol):
    spent_usd: float

    @property
    def preferences(self) -> list[Preference]: ...

    async def judge(
        self, baseline: RunView | None, candidate: RunView, cache: ReplyCache | None, spent_usd: float
    ) -> bool:
        """Adds the pairs that have no preference yet. False if the cost cap left some out."""
