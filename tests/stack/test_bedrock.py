"""A deployment with no provider key, whose roles call a stand-in for Bedrock that holds them to their policies."""

import os

import pytest

from infra.options import read_options
from promptgauge.model.errors import SetupError
from tests.stack.harness import deployed
from tests.stack.runs import start, suite_of
from tests.stack.template import ACCOUNT
from tests.support.fake_vendor import FakeVendor, bedrock_error, bedrock_model, converse_reply, signer_of

JUDGE, MODEL = "global.anthropic.claude-sonnet-4-6", "amazon.nova-lite-v1:0"
VERDICT = '{"pass": true, "score": 1, "reason": "Right."}'
HERE = "arn:aws:bedrock:us-east-1"
PROJECT = f"{HERE}:{ACCOUNT}:project/default"
CHECKED = {
    MODEL: [PROJECT, f"{HERE}::foundation-model/{MODEL}"],
    JUDGE: [
        PROJECT,
        f"{HERE}:{ACCOUNT}:inference-profile/{JUDGE}",
        *(f"arn:aws:bedrock:{region}::foundation-model/anthropic.claude-sonnet-4-6" for region in ("", "eu-west-1")),
    ],
}


def may_call(function, model):
    return all(function.policy.allows("bedrock:InvokeModel", resource) for resource in CHECKED[model])


def test_a_judged_suite_runs_on_the_workers_role_alone(fake):
    def answer(request):
        model = bedrock_model(request)
        signed = signer_of(request, os.environ["AWS_SECRET_ACCESS_KEY"], "us-east-1")  # moto sets its own
        if not (signed and may_call(stack.functions["worker"], model)):
            return bedrock_error(403, "AccessDeniedException", "Denied.")
        return converse_reply({"text": VERDICT} if model == JUDGE else request.body["messages"][0]["content"][0])

    options = {"bedrockModels": [JUDGE, MODEL], "environment": {"PROMPTGAUGE_ENHANCEMENT_MODEL": f"bedrock:{MODEL}"}}
    with FakeVendor(answer) as bedrock, deployed(fake, env={"BEDROCK_BASE_URL": bedrock.url}, **options) as stack:
        stack.set_secret("{}")
        owner = stack.user("owner")
        suite = suite_of(owner, ["one", "two"], checks=[{"type": "llm-rubric", "value": "Is right."}])

        run = start(owner, suite, models=[f"bedrock:{MODEL}"], judgeModel=None)
        stack.settle()

        results = owner.items(f"{run}/results")
        assert [result["error"] for result in results] == [None, None]
        assert [(result["output"], result["status"]) for result in results] == [("one", "passed"), ("two", "passed")]
        assert sorted(map(bedrock_model, bedrock.requests)) == [MODEL, MODEL, JUDGE, JUDGE]

        refused = owner.start_run(suite, models=["bedrock:amazon.nova-pro-v1:0"], judgeModel=None)
        assert ("bedrockModels" in refused.text, len(bedrock.requests)) == (True, 4)
        allowed = {name: [one for one in CHECKED if may_call(each, one)] for name, each in stack.functions.items()}
        assert allowed == {"worker": [MODEL, JUDGE], "api": [MODEL], "web": [MODEL], "export": []}
        assert not stack.functions["worker"].policy.allows("bedrock:InvokeModel", f"{HERE}::foundation-model/other")


def test_by_default_no_role_may_call_any_model(stack):
    assert [name for name, each in stack.functions.items() if each.policy.allows("bedrock:InvokeModel", PROJECT)] == []


@pytest.mark.parametrize("model", ["*", "anthropic.*", "bedrock:amazon.nova-lite-v1:0", "a.b,c.d", "arn:aws:s3:::b"])
def test_only_whole_model_ids_can_be_listed(model):
    with pytest.raises(SetupError, match="bedrockModels"):
        read_options({"bedrockModels": [model]})
