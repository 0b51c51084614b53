"""The four Lambdas, their layer, and a role for each that allows only what it does."""

from pathlib import Path

from aws_cdk import ArnFormat, Duration, RemovalPolicy, Stack
from aws_cdk import aws_cognito as cognito
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from constructs import Construct

from infra.bedrock import invoked_resources
from infra.bundle import PYTHON
from infra.data import Data
from infra.findings import accept, accept_wildcard
from infra.options import Options

_RUNTIME = lambda_.Runtime(f"python{PYTHON}", lambda_.RuntimeFamily.PYTHON)
_ARM = lambda_.Architecture.ARM_64
_REQUEST = Duration.seconds(29)  # the gateway gives up at 30
_LONGEST = Duration.minutes(15)
_RECORDS = ["GetItem", "Query", "PutItem", "DeleteItem", "ConditionCheckItem"]
_READ, _WRITE, _DELETE = ["s3:GetObject"], ["s3:PutObject", "s3:AbortMultipartUpload"], ["s3:DeleteObject"]


def log_group(scope: Construct, name: str, options: Options) -> logs.LogGroup:
    group = logs.LogGroup(scope, name, removal_policy=RemovalPolicy.DESTROY)
    resource = group.node.default_child
    assert isinstance(resource, logs.CfnLogGroup)
    resource.retention_in_days = options.log_days
    return group


class Functions(Construct):
    def __init__(self, scope: Construct, options: Options, data: Data, bundle: Path, url: str) -> None:
        super().__init__(scope, "Functions")
        self._options, self._data, self._bundle = options, data, bundle
        stack, name = Stack.of(self), options.stack_name

        def arn(service: str, kind: str, resource: str) -> str:
            return stack.format_arn(
                service=service, resource=kind, resource_name=resource, arn_format=ArnFormat.COLON_RESOURCE_NAME
            )

        # By name: the machine refers to the worker, so the worker cannot refer to the machine.
        machine, executions = arn("states", "stateMachine", name), arn("states", "execution", f"{name}:*")
        self._environment = options.variables | {
            "PROMPTGAUGE_TABLE": data.table.table_name,
            "PROMPTGAUGE_BUCKET": data.bucket.bucket_name,
            "PROMPTGAUGE_SECRET": data.secret.secret_arn,
            "PROMPTGAUGE_MACHINE": machine,
            "PROMPTGAUGE_EXPORT_FUNCTION": f"{name}-export",
            "PROMPTGAUGE_PUBLIC_URL": url,
            "POWERTOOLS_SERVICE_NAME": name,
        }
        self._layer = lambda_.LayerVersion(
            self,
            "Core",
            code=lambda_.Code.from_asset(str(bundle / "layer")),
            compatible_runtimes=[_RUNTIME],
            compatible_architectures=[_ARM],
        )
        # At 1,769 MB a function has a whole core, which shortens cold starts. The worker mostly waits.
        self.api = self._function("api", 1769, _REQUEST)
        self.web = self._function("web", 1769, _REQUEST)
        self.worker = self._function("worker", options.worker_megabytes, _LONGEST)
        self.export = self._function("export", 1769, _LONGEST)
        self.export.configure_async_invoke(retry_attempts=0, max_event_age=Duration.minutes(5))

        def blobs(pattern: str) -> str:
            return data.bucket.arn_for_objects(pattern)

        for function in (self.api, self.web, self.worker, self.export):
            _allow(function, [f"dynamodb:{action}" for action in _RECORDS], data.table.table_arn)
            # Also what makes S3 say that an object is missing, and not that it is forbidden.
            _allow(function, ["s3:ListBucket"], data.bucket.bucket_arn)
            _allow(function, _READ, blobs("accounts/*"))
            _allow(function, ["states:DescribeExecution"], executions)
        for function in (self.api, self.web, self.worker):
            _allow(function, ["dynamodb:UpdateItem", "dynamodb:BatchWriteItem"], data.table.table_arn)
            _allow(function, _WRITE + _DELETE, blobs("accounts/*"))
            _allow(function, ["states:StartExecution"], machine)
            _allow(function, ["secretsmanager:GetSecretValue"], data.secret.secret_arn)
        for function in (self.api, self.web):
            _allow(function, _READ + _DELETE, blobs("exports/*"))
            _allow(function, ["lambda:InvokeFunction"], self.export.function_arn)
        _allow(self.web, _WRITE, blobs("exports/*"))  # a download too large for a Lambda's reply
        _allow(self.worker, _DELETE, blobs("exports/*"))
        _allow(self.export, _WRITE + _DELETE, blobs("exports/*"))
        # Like any reader, it fails a run that nothing drives, whose summary may be too large for the table.
        _allow(self.export, _WRITE + _DELETE, blobs("accounts/*/large/*"))

        _allow_models(self.worker, options.bedrock_models)
        # Enhancing a prompt is the one call that is made within a request.
        enhancer = options.environment.get("PROMPTGAUGE_ENHANCEMENT_MODEL", "")
        for function in (self.api, self.web):
            _allow_models(function, [model for model in options.bedrock_models if enhancer.endswith(f":{model}")])

    def invite_through(self, pool: cognito.IUserPool) -> None:
        for function in (self.api, self.web):
            function.add_environment("PROMPTGAUGE_USER_POOL", pool.user_pool_id)
            _allow(function, ["cognito-idp:AdminCreateUser", "cognito-idp:AdminDeleteUser"], pool.user_pool_arn)

    def _function(self, name: str, megabytes: int, timeout: Duration) -> lambda_.Function:
        title = name.title()
        group = log_group(self, f"{title}Logs", self._options)
        role = iam.Role(self, f"{title}Role", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"))
        group.grant_write(role)
        function = lambda_.Function(
            self,
            title,
            function_name=f"{self._options.stack_name}-{name}",
            runtime=_RUNTIME,
            architecture=_ARM,
            code=lambda_.Code.from_asset(str(self._bundle / name)),
            handler=f"promptgauge_{name}.handler.handler",
            layers=[self._layer],
            memory_size=megabytes,
            timeout=timeout,
            environment=self._environment,
            role=role,
            log_group=group,
        )
        accept(function, "L1", "The layer's wheels and bytecode are built for one version of Python.")
        return function


def _allow_models(function: lambda_.Function, models: list[str]) -> None:
    for resource in invoked_resources(models):
        _allow(function, ["bedrock:InvokeModel"], resource)
        if "*" in resource and function.role:
            accept_wildcard(function.role, resource, "An inference profile routes to its model in other regions.")


def _allow(function: lambda_.Function, actions: list[str], resource: str) -> None:
    function.add_to_role_policy(iam.PolicyStatement(actions=actions, resources=[resource]))
    if resource.endswith("*") and function.role:
        accept_wildcard(function.role, resource, "Objects and executions are named as they are made.")
