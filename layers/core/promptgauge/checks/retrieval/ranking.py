"""Whether the right passages came back, and how near the top. It needs no judge."""

from math import log2
from typing import Any

from promptgauge.checks.check import Check, CheckVerdict, NoVerdict, quoted, terms
from promptgauge.checks.check_input import CheckInput
from promptgauge.checks.json_values import parse_json
from promptgauge.checks.retrieval.passages import passages_of
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.case import CheckSpec
from promptgauge.model.wording import count


class Retrieval(Check):
    type = "retrieval"
    hint = "The share of these passages that were retrieved reaches the threshold."
    example = "refunds, shipping"
    default_threshold = 1.0

    def prepare(self, value: Any) -> None:
        listed = parse_json(value) if isinstance(value, str) else None
        self.relevant = dict.fromkeys(terms(listed if isinstance(listed, list) else value))
        self.k = _k_of(self.spec)
        if self.k is not None and (type(self.k) is not int or self.k < 1):
            raise InvalidInput("`k` in its config must be a whole number, 1 or more.")
        if unknown := (self.spec.config or {}).keys() - {"k"}:
            raise InvalidInput(f"its config takes only `k`, not {quoted(min(unknown))}.")

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        passages = await passages_of(self.spec, subject, ranked=True)
        # Several chunks of one document take one rank. A bare text stands for its own id.
        ranked = list(dict.fromkeys(passage.text if passage.id is None else passage.id for passage in passages))
        if _are_prose(ranked) and all(passage.id is None for passage in passages) and not _are_prose([*self.relevant]):
            raise NoVerdict("The passages have no ids. Give each as {id, text}.")
        top = ranked[: self.k]
        ranks = [rank for rank, id_ in enumerate(top, 1) if id_ in self.relevant]
        best = range(1, min(len(self.relevant), self.k or len(self.relevant)) + 1)
        metrics = {
            "recall": len(ranks) / len(self.relevant),
            "precision": len(ranks) / (self.k or len(top) or 1),
            "mrr": 1 / ranks[0] if ranks else 0.0,
            "ndcg": sum(1 / log2(rank + 1) for rank in ranks) / sum(1 / log2(rank + 1) for rank in best),
        }
        verdict = self.scored(metrics["recall"], self._reason(top, len(ranks)))
        # Figures at different depths must not be averaged together.
        depths = {_k_of(spec) for spec in subject.case.checks if spec.type == self.type}
        suffix = f"@{self.k}" if self.k and len(depths) > 1 else ""
        return verdict._replace(metrics={name + suffix: value for name, value in metrics.items()})

    def _reason(self, top: list[str], found: int) -> str:
        among = f"the top {self.k}" if self.k else f"the {len(top):,} retrieved"
        reason = f"Found {found} of {count(len(self.relevant), 'relevant passage')} in {among}"
        seen = set(top)
        missing = [quoted(id_) for id_ in self.relevant if id_ not in seen]
        return f"{reason}; missing {', '.join(missing[:10])}." if missing else f"{reason}."


def _k_of(spec: CheckSpec) -> Any:
    return (spec.config or {}).get("k")


def _are_prose(texts: list[str]) -> bool:
    return bool(texts) and all(text.count(" ") >= 3 for text in texts)


CHECKS = (Retrieval,)
