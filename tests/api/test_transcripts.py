import json

from tests.agents.test_transcripts import CHAT
from tests.support.deployments import expect


def test_recorded_steps_are_graded_shown_and_exported(deployment, pro):
    # Larger than an item of the table.
    long = [*CHAT[:2], CHAT[2] | {"content": "rain " * 100_000}, CHAT[3]]
    checks = [{"type": "trajectory:tool-used", "value": "sky"}]
    rows = [{"vars": {"input": "q"}, "providerOutput": {"messages": chat}, "assert": checks} for chat in (long, [1])]
    suite = pro.suite_with([])
    pro.upload(suite, "log.jsonl", "\n".join(map(json.dumps, rows)))

    whole, broken = pro.items(f"{pro.run(suite)}/results")

    assert (whole["status"], broken["error"]) == ("passed", "The reply's messages[0] must be a mapping, not 1.")
    assert (whole["output"], len(whole["transcript"][1]["result"])) == ("It rains.", 500_000)
    exported = expect(deployment.client().get(pro.export()["downloadUrl"]), 200)
    assert exported["results"][0]["transcript"] == whole["transcript"]
