"""Sweeps from a gateway event, through the synthesized machine."""

from tests.support.deployments import expect
from tests.support.sweeps import JUDGE, WRITER, passes_second_time, prompts


def test_feedback_reaches_the_next_prompt_and_the_first_pass_ends_the_execution(stack, fake):
    passes_second_time(fake)
    pro = stack.user("pro")
    request = {"prompt": "Write.", "model": WRITER, "judgeModel": JUDGE, "criteria": ["tone"], "iterations": 5}
    path = f"/api/sweeps/{expect(pro.http.post('/api/sweeps', json=request), 202)['id']}"

    sweep = pro.wait(path)
    stack.settle()

    assert (sweep["status"], sweep["trend"], pro.remaining()) == ("completed", [0.4, 0.9], 6)
    assert "Mention the API keys." in prompts(fake)[1]
    (execution,) = stack.executions()
    steps = [state for state in stack.states(execution) if state in ("Generate", "Judge", "Summarise")]
    assert (execution["status"], steps) == ("SUCCEEDED", ["Generate", "Judge", "Generate", "Judge", "Summarise"])
    (exported,) = stack.client().get(pro.export()["downloadUrl"]).json()["sweeps"]
    assert [one["output"] for one in exported["iterations"]] == ["First draft", "Second draft"]
    expect(pro.http.delete(path), 204)
    assert [key for key in stack.stored() if sweep["id"] in key and not key.startswith("exports")] == []
