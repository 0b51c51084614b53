"""Replays a judge's recorded verdicts through the pairwise judge, and counts how often its orders agree.

The file is JSON Lines in the form of LLMBar's: `input`, `output_1`, `output_2`, `label`, and the output (1 or 2) that
the judge chose in each order, as `gpt4_winner` and `gpt4_winner_swapped`.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import promptgauge


def main(path: Path) -> None:
    rows = [json.loads(line) for line in path.read_text("utf-8").splitlines()]

    def recorded_judge(prompt: str) -> str:
        for row in rows:
            for first, second, key in ((1, 2, "gpt4_winner"), (2, 1, "gpt4_winner_swapped")):
                a, b = row[f"output_{first}"], row[f"output_{second}"]
                if row["input"] in prompt and f"<output_a>\n{a}\n</output_a>\n\n<output_b>\n{b}\n</output_b>" in prompt:
                    return json.dumps({"winner": "A" if row[key] == first else "B", "reason": "Recorded."})
        raise LookupError("No verdict was recorded for this pair.")

    def run(side: int) -> promptgauge.Outcome:
        """Side 1 has each pair's labelled winner."""
        outputs = (row[f"output_{row['label'] if side else 3 - row['label']}"] for row in rows)
        cases = [
            {"id": str(number), "vars": {"input": row["input"]}, "providerOutput": output}
            for number, (row, output) in enumerate(zip(rows, outputs, strict=True))
        ]
        return promptgauge.evaluate({"prompts": ["{{input}}"], "providers": ["echo"], "tests": cases})

    (one,) = promptgauge.compare(run(0), run(1), metric="preference", judge=recorded_judge).comparisons
    agreed = round((one.order_agreement or 0) * one.cases)
    print(f"Of {one.cases} pairs, the orders agree on {agreed}, and both match the label on {one.improved_count}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["PROMPTGAUGE_HOME"] = home
        main(Path(sys.argv[1]))
