import json

from tests.agents.test_transcripts import CHAT
from tests.support.deployments import expect


def test_recorded_steps_are_graded_and_exported(deployment, pro):
    long = [*CHAT[:2], CHAT[2] | {"content": "rain " * 20_000}, CHAT[3]]
    checked = {"outputIsReply": True, "checks": [{"type": "trajectory:tool-used", "value": "sky"}]}
    cases = [
        {"id": name, "name": name, "providerOutput": json.dumps({"messages": chat}), **checked}
        for name, chat in (("whole", long), ("broken", [1]))
    ]
    suite = pro.http.post("/api/remote-evaluations", json={"source": "log.jsonl", "name": "Log"}).json()
    upload = f"/api/evaluations/{suite['id']}/uploads/log"
    expect(pro.http.put(f"{upload}/batches/0", json={"cases": cases}), 204)
    variant = {"name": "recorded", "prompt": {"template": "-"}, "model": {"id": "echo"}}

    run = pro.started(pro.http.post(f"{upload}/runs", json={"spec": {"variants": [variant]}, "batches": 1}))

    pro.wait(run)
    whole, broken = pro.items(f"{run}/results")
    assert (whole["status"], broken["error"]) == ("passed", "The reply's messages[0] must be a mapping, not 1.")
    assert (whole["output"], len(whole["transcript"][1]["result"])) == ("It rains.", 100_000)
    exported = expect(deployment.client().get(pro.export()["downloadUrl"]), 200)
    assert exported["results"][0]["transcript"] == whole["transcript"]
