"""What the stack promises, read from what it synthesizes. Synthesis itself fails on any finding of cdk-nag's."""

import json

import pytest
from cfnlint import api as cfn_lint

from infra.options import MOST_STEPS, read_options
from promptgauge.model.errors import SetupError
from tests.stack.template import ACCOUNT, resources, synthesized, template

CUSTOM = {
    "domain": {"name": "evals.example.com", "certificateArn": f"arn:aws:acm:us-east-1:{ACCOUNT}:certificate/1"},
    "issuer": {"url": "https://id.example.com", "clientId": "promptgauge", "trustEmails": True},
    "bedrockModels": ["us.anthropic.claude-sonnet-4-6", "amazon.nova-lite-v1:0"],
    "environment": {"OPENROUTER_BASE_URL": "https://gateway.example.com/v1"},
    "table": "restored",
    "bucket": "kept",
    "alarmEmail": "ops@example.com",
    "dashboard": False,
    "logDays": 7,
}


def properties(kind, **options):
    return [found["Properties"] for found in resources(template(**options), kind).values()]


def variables(name, **options):
    functions = properties("Lambda::Function", **options)
    return next(each for each in functions if each["FunctionName"].endswith(name))["Environment"]["Variables"]


@pytest.mark.parametrize("options", [{}, CUSTOM], ids=["default", "custom"])
def test_cdk_nag_and_cfn_lint_find_nothing(options):
    report = json.loads((synthesized(**options) / "validation-report.json").read_text(encoding="utf-8"))
    # W3005: the CDK makes each function depend on its role, which it also refers to.
    findings = cfn_lint.lint(json.dumps(template(**options)), config=cfn_lint.ManualArgs(ignore_checks=["W3005"]))

    assert [plugin for plugin in report["pluginReports"] if plugin["violations"]] == []
    assert findings == []


def test_data_outlives_the_stack_and_can_be_restored():
    kept = {found["Type"] for found in template()["Resources"].values() if "Retain" in found.get("DeletionPolicy", "")}

    assert kept == {"AWS::DynamoDB::Table", "AWS::S3::Bucket", "AWS::SecretsManager::Secret", "AWS::Cognito::UserPool"}
    assert properties("DynamoDB::Table")[0]["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"]
    assert properties("S3::Bucket")[0]["VersioningConfiguration"] == {"Status": "Enabled"}


def test_the_pool_keeps_the_issuer_host_that_sign_in_expects():
    assert properties("Cognito::UserPool")[0]["IssuerConfiguration"] == {"Type": "ORIGINAL"}


def test_exports_are_private_encrypted_and_expire():
    (bucket,) = properties("S3::Bucket")
    expiring = [rule for rule in bucket["LifecycleConfiguration"]["Rules"] if "ExpirationInDays" in rule]

    assert list(bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4
    assert "AES256" in json.dumps(bucket["BucketEncryption"])
    assert [(rule["Prefix"], rule["ExpirationInDays"]) for rule in expiring] == [("exports/", 1)]


def test_an_idle_stack_costs_under_a_dollar_a_month():
    monthly_usd = {"AWS::SecretsManager::Secret": 0.40, "AWS::CloudWatch::Alarm": 0.10, "AWS::KMS::Key": 1.00}

    assert sum(monthly_usd.get(found["Type"], 0) for found in template()["Resources"].values()) < 1
    assert properties("DynamoDB::Table")[0]["BillingMode"] == "PAY_PER_REQUEST"
    assert not any("ScheduleExpression" in rule for rule in properties("Events::Rule"))


def test_an_execution_hands_over_before_its_history_can_fill(stack):
    machine = stack.functions["api"].env["PROMPTGAUGE_MACHINE"]
    definition = stack.clients["stepfunctions"].describe_state_machine(stateMachineArn=machine)["definition"]
    retries = sum(retry["MaxAttempts"] for retry in json.loads(definition)["States"]["Generate"]["Retry"])
    task, choices_and_wait, retry = 5, 6, 3

    assert (MOST_STEPS + 2) * (task + choices_and_wait + retry * retries) < 25_000


@pytest.mark.parametrize(
    ("function", "action", "resource"),
    [
        ("export", "secretsmanager:GetSecretValue", "{Secret}"),
        ("export", "s3:DeleteObject", "arn:aws:s3:::{Bucket}/accounts/a/suites/s/runs/r/spec"),
        ("worker", "s3:GetObject", "arn:aws:s3:::{Bucket}/exports/a/e.json"),
        ("api", "s3:PutObject", "arn:aws:s3:::{Bucket}/exports/a/e.json"),
        ("web", "dynamodb:Scan", f"arn:aws:dynamodb:us-east-1:{ACCOUNT}:table/{{Table}}"),
        ("web", "dynamodb:GetItem", f"arn:aws:dynamodb:us-east-1:{ACCOUNT}:table/another"),
    ],
)
def test_a_function_is_not_allowed_what_it_does_not_do(stack, function, action, resource):
    assert not stack.functions[function].policy.allows(action, resource.format(**stack.outputs))


def test_requests_are_throttled_and_logged_and_logs_expire():
    (stage,) = properties("ApiGatewayV2::Stage")

    assert stage["DefaultRouteSettings"] == {"ThrottlingBurstLimit": 200, "ThrottlingRateLimit": 100}
    assert "$context.status" in stage["AccessLogSettings"]["Format"]
    assert [group["RetentionInDays"] for group in properties("Logs::LogGroup")] == [30] * 5


def test_sign_in_is_by_invitation_and_returns_to_the_web_app():
    (pool,), (client,) = properties("Cognito::UserPool"), properties("Cognito::UserPoolClient")

    assert pool["AdminCreateUserConfig"]["AllowAdminCreateUserOnly"]
    assert client["AllowedOAuthFlows"] == ["code"]
    assert client["CallbackURLs"] == [{"Fn::Join": ["", [variables("web")["PROMPTGAUGE_PUBLIC_URL"], "/app/callback"]]}]


def test_an_operator_can_bring_a_domain_an_issuer_and_earlier_data():
    web = variables("web", **CUSTOM)

    assert web["PROMPTGAUGE_PUBLIC_URL"] == "https://evals.example.com"
    assert web["PROMPTGAUGE_OIDC_ISSUER"] == "https://id.example.com"
    assert (web["PROMPTGAUGE_TABLE"], web["PROMPTGAUGE_BUCKET"]) == ("restored", "kept")
    assert variables("worker", **CUSTOM)["OPENROUTER_BASE_URL"] == "https://gateway.example.com/v1"
    for kind in ("Cognito::UserPool", "DynamoDB::Table", "S3::Bucket", "CloudWatch::Dashboard"):
        assert properties(kind, **CUSTOM) == []


@pytest.mark.parametrize(
    ("context", "message"),
    [
        ({"alarmEmial": "a@example.com"}, "promptgauge.alarmEmial: Extra inputs"),
        ({"environment": {"OPENROUTER_API_KEY": "sk-or-1"}}, "OPENROUTER_API_KEY belongs in the stack's secret"),
        ({"plans": {"pro": {"maxCases": "many"}}}, "pro.maxCases: Input should be a valid integer"),
        ('{"stepsAnExecution": 5000}', "less than or equal to 250"),
        ({"logDays": 10}, "promptgauge.logDays: Input should be 1, 3, 5, 7"),
        ("{", "Invalid JSON"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_is_built(context, message):
    with pytest.raises(SetupError, match=message) as refused:
        read_options(context)

    assert "sk-or-1" not in str(refused.value)
