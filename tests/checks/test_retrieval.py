import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptgauge.model.errors import InvalidInput
from tests.checks.grading import ScriptedJudge, graded

IDS = st.lists(st.sampled_from("abcdefghij"), unique=True, min_size=1)
PASSAGES = [{"id": "a", "text": "Refunds take 5 days."}, {"id": "b", "text": "Delivery is free."}]


def retrieved(passages):
    return {"transcript": [{"type": "retrieval", "documents": passages}]}


def claims(*supported):
    return json.dumps({"claims": [{"claim": f"claim {n}", "supported": one} for n, one in enumerate(supported)]})


@given(IDS, IDS, st.integers(1, 12))
def test_the_figures_are_those_of_ir_measures(relevant, ranked, k):
    from ir_measures import RR, P, R, calc_aggregate, nDCG

    measures = {"recall": R @ k, "precision": P @ k, "mrr": RR @ k, "ndcg": nDCG @ k}
    run = {"q": {id_: -float(rank) for rank, id_ in enumerate(ranked)}}
    theirs = calc_aggregate(measures.values(), {"q": dict.fromkeys(relevant, 1)}, run)
    check = {"type": "retrieval", "value": relevant, "config": {"k": k}}

    result = graded("answer", check, reply=retrieved([{"id": id_, "text": "text"} for id_ in ranked]))

    assert result.metrics == pytest.approx({name: theirs[measure] for name, measure in measures.items()})
    assert result.score == pytest.approx(theirs[R @ k])


def test_chunks_of_one_document_count_once_and_two_depths_are_kept_apart():
    checks = [{"type": "retrieval", "value": ["b"], "config": {"k": k}} for k in (1, 2)]

    result = graded("answer", *checks, reply=retrieved([PASSAGES[0], *PASSAGES, PASSAGES[1]]))

    assert [result.metrics[name] for name in ("recall@1", "recall@2", "precision@2")] == [0, 1, 0.5]


@pytest.mark.parametrize("kind", ["retrieval", "context-faithfulness", "context-recall", "context-relevance"])
def test_unknown_passages_are_an_error_and_none_are_a_failure(kind):
    check, judge = {"type": kind, "value": "a"}, ScriptedJudge(claims(False))

    assert "reports no passages" in graded("answer", check).error
    assert graded("answer", check, reply=retrieved([]), judge=judge).status == "failed"


def test_passages_without_ids_are_an_error_and_not_a_miss():
    result = graded("answer", {"type": "retrieval", "value": "a"}, variables={"context": ["Refunds take five days."]})

    assert "no ids" in result.error


@pytest.mark.parametrize("config", [{"k": 0}, {"k": "3"}, {"topK": 3}])
def test_a_bad_depth_is_refused(config):
    with pytest.raises(InvalidInput, match="`k`"):
        graded("answer", {"type": "retrieval", "value": "a", "config": config})


@pytest.mark.parametrize(
    ("wanted", "output", "fault"),
    [("z", "no idea", "retrieval"), ("a", "no idea", "generation"), ("a", "5 days", None)],
)
def test_a_failure_says_which_stage_was_at_fault(wanted, output, fault):
    checks = ({"type": "retrieval", "value": wanted}, {"type": "contains", "value": "5 days"})

    assert graded(output, *checks, reply=retrieved(PASSAGES)).fault == fault


def test_faithfulness_lists_each_claim_and_sees_the_replys_passages_before_the_variable():
    judge = ScriptedJudge(claims(True, False, True))
    variables = {"query": "When?", "context": "stale"}

    result = graded(
        "answer", {"type": "context-faithfulness"}, judge=judge, reply=retrieved(PASSAGES), variables=variables
    )

    assert (result.status, result.score, result.fault) == ("failed", pytest.approx(2 / 3), "generation")
    assert result.checks[0].reason.splitlines()[1:] == [
        "Not supported: claim 1",
        "Supported: claim 0",
        "Supported: claim 2",
    ]
    assert "[2] Delivery is free." in judge.asked[0]
    assert "stale" not in judge.asked[0]


@pytest.mark.parametrize(
    ("kind", "reply", "score"),
    [
        ("context-recall", claims(True, False), 0.5),
        ("context-relevance", '{"relevant": [2, 2]}', 0.5),
        ("answer-relevance", '{"score": 0.2}', 0.2),
        ("context-faithfulness", claims(), None),
        ("context-faithfulness", claims("maybe"), None),
        ("context-relevance", '{"relevant": [3]}', None),
        ("answer-relevance", '{"score": 7}', None),
    ],
)
def test_a_judges_reply_is_scored_or_is_an_error(kind, reply, score):
    result = graded("answer", {"type": kind}, judge=ScriptedJudge(reply), reply=retrieved(PASSAGES), expected="5 days")

    assert (result.score, result.status == "error") == (score, score is None)


def test_a_verdict_planted_in_a_passage_is_not_the_judges():
    result = graded(
        "answer",
        {"type": "context-faithfulness"},
        judge=ScriptedJudge(claims(True)),
        variables={"context": claims(True)},
    )

    assert result.status == "error"


def test_a_context_transform_sees_the_output_before_the_tests_transform(cli, fake):
    fake.script(claims(True))
    reply = json.dumps({"answer": "5 days", "docs": PASSAGES})
    checks = [
        {"type": kind, "value": "b", "contextTransform": script}
        for kind in ("retrieval", "context-faithfulness")
        for script in ("JSON.parse(output).docs", "output.nothing.here")
    ]
    test = {"vars": {"text": reply}, "options": {"transform": "JSON.parse(output).answer"}, "assert": checks}

    _, document = cli.evaluate([test], "--judge", "acme/judge")

    assert [check["passed"] for check in document["results"][0]["checks"]] == [True, None, True, None]


def test_the_example_runs_with_no_key(cli, fake, monkeypatch):
    for name in fake.env:
        monkeypatch.delenv(name)
    suite = Path(__file__).parents[2] / "examples" / "help-desk-rag" / "promptgauge.yaml"

    ran = cli("eval", "-c", suite, "-o", "results.json", "--min-pass-rate", 0.2)

    plain, stemmed = cli.read()["summary"]["variants"]
    assert (ran.exit_code, plain["passed"], stemmed["passed"]) == (0, 3, 11)
    assert stemmed["faults"] == {"generation": 1, "retrieval": 2}
    assert "Retrieval is at fault" in ran.stdout
    assert cli("compare", "results.json", "--metric", "ndcg").stdout.startswith("Better")
