import json
from collections import Counter

import pytest

from promptgauge.formats.datasets.logs import LogColumns
from promptgauge.formats.datasets.sample import Sampled, sample_logs
from promptgauge.model.errors import InvalidInput

LOGS = "date,model,prompt,validated_response\n" + "".join(
    f"2026-03-01,acme/small,q{n},{f'a{n}' if n % 2 else ''}\n" for n in range(20)
)


def test_a_sample_is_a_dataset_of_validated_rows(project):
    counts = sample_logs(project.write("logs.csv", LOGS), project.root / "out.jsonl", n=4, seed=1)
    cases = project.cases(datasets=["out.jsonl"])

    assert counts == Sampled(rows=20, unvalidated=10, without_input=0, written=4)
    assert [case.expected for case in cases] == [case.variables["input"].replace("q", "a") for case in cases]
    assert cases[0].metadata == {"source": "logs.csv", "date": "2026-03-01", "original_model": "acme/small"}


def test_the_seed_decides_the_sample_and_every_row_is_as_likely(project):
    logs, output = project.write("logs.csv", LOGS), project.root / "out.jsonl"

    def drawn(seed):
        sample_logs(logs, output, n=3, seed=seed)
        return [json.loads(line)["input"] for line in output.read_text().splitlines()]

    times = Counter(text for seed in range(500) for text in drawn(seed))

    assert drawn(7) == drawn(7) != drawn(8)
    assert len(times) == 10
    assert all(115 < count < 185 for count in times.values())


def test_a_missing_column_is_named_and_nothing_is_written(project):
    with pytest.raises(InvalidInput, match="has no column 'promt'; did you mean 'prompt'"):
        sample_logs(project.write("logs.csv", LOGS), project.root / "out.jsonl", 3, columns=LogColumns(input="promt"))

    assert not (project.root / "out.jsonl").exists()


def test_a_sample_never_replaces_its_logs(project):
    logs = project.write("logs.jsonl", '{"prompt": "a", "validated_response": "b"}')

    with pytest.raises(InvalidInput, match="would replace the logs"):
        sample_logs(logs, logs, n=1)
