"""Synthesizes the stack, once for each set of options, and creates it under moto."""

import io
import json
import tempfile
import zipfile
from functools import cache
from pathlib import Path
from unittest.mock import patch

from moto.stepfunctions.parser.models import stepfunctions_parser_backends

from infra.bundle import ROOT, copy_sources

URL = "https://promptgauge.test"
ACCOUNT = "123456789012"
POOLS = f"arn:aws:cognito-idp:us-east-1:{ACCOUNT}:userpool/"
_FOLDER = tempfile.TemporaryDirectory(prefix="promptgauge-cdk-")
# What moto's CloudFormation cannot make, or makes without the attributes that the template asks for.
_LEFT_OUT = (
    "ApiGatewayV2",
    "Cognito",
    "SecretsManager",
    "CloudWatch",
    "SNS",
    "Lambda::EventInvokeConfig",
    "S3::BucketPolicy",
)


def synthesized(**options):
    """The folder of the cloud assembly."""
    return _synthesize(json.dumps(options, sort_keys=True))


def template(**options):
    return json.loads((synthesized(**options) / "promptgauge.template.json").read_text(encoding="utf-8"))


def resources(template, kind):
    return {name: found for name, found in template["Resources"].items() if found["Type"] == f"AWS::{kind}"}


@cache
def _synthesize(options):
    from aws_cdk import App

    from infra.app import synthesize

    folder = Path(tempfile.mkdtemp(dir=_FOLDER.name))
    copy_sources(folder / "bundle")
    context = json.loads((ROOT / "cdk.json").read_text(encoding="utf-8"))["context"]
    context["promptgauge"] = json.loads(options) | {"bundle": str(folder / "bundle")}
    synthesize(App(context=context, outdir=str(folder / "out")))
    return folder / "out"


def create_stack(clients, template):
    """Returns its outputs."""
    secret = clients["secretsmanager"].create_secret(Name="keys", SecretString="{}")["ARN"]
    pool = clients["cognito-idp"].create_user_pool(PoolName="people", UsernameAttributes=["email"])["UserPool"]["Id"]
    stand_ins = {"AWS::SecretsManager::Secret": secret, "AWS::Cognito::UserPool": pool, "AWS::ApiGatewayV2::Api": URL}
    left_out = {
        name: stand_ins.get(found["Type"], name)
        for name, found in template["Resources"].items()
        if found["Type"].removeprefix("AWS::").startswith(_LEFT_OUT)
    }

    def filled(node):
        match node:
            case {"Fn::GetAtt": [name, "Arn"]} if left_out.get(name) == pool:
                return POOLS + pool
            case {"Ref": name} | {"Fn::GetAtt": [name, _]} if name in left_out:
                return left_out[name]
            case dict():
                return {key: filled(value) for key, value in node.items()}
            case list():
                return list(map(filled, node))
        return node

    kept = {name: found for name, found in template["Resources"].items() if name not in left_out}
    _bootstrap(clients, kept)
    with patch("moto.stepfunctions.models.stepfunctions_backends", stepfunctions_parser_backends):
        clients["cloudformation"].create_stack(
            StackName="promptgauge", TemplateBody=json.dumps(filled(template | {"Resources": kept}))
        )
    (stack,) = clients["cloudformation"].describe_stacks(StackName="promptgauge")["Stacks"]
    return {output["OutputKey"]: output["OutputValue"] for output in stack["Outputs"]}


def _bootstrap(clients, resources):
    clients["ssm"].put_parameter(Name="/cdk-bootstrap/hnb659fds/version", Value="99", Type="String")
    assets, empty = f"cdk-hnb659fds-assets-{ACCOUNT}-us-east-1", io.BytesIO()
    clients["s3"].create_bucket(Bucket=assets)
    zipfile.ZipFile(empty, "w").close()
    for found in resources.values():
        if code := found.get("Properties", {}).get("Code") or found.get("Properties", {}).get("Content"):
            clients["s3"].put_object(Bucket=assets, Key=code["S3Key"], Body=empty.getvalue())
