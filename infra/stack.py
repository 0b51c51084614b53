"""One deployment of promptgauge."""

from pathlib import Path

from aws_cdk import App, CfnOutput, Stack

from infra.data import Data
from infra.functions import Functions
from infra.gateway import Gateway
from infra.machine import Machine
from infra.monitoring import Monitoring
from infra.options import Options
from infra.sign_in import SignIn


class PromptgaugeStack(Stack):
    def __init__(self, app: App, options: Options, bundle: Path) -> None:
        super().__init__(app, options.stack_name, description="promptgauge: evaluations of prompts and models")
        data = Data(self, options)
        gateway = Gateway(self, options)
        sign_in = SignIn(self, options, gateway.url)
        functions = Functions(self, options, data, bundle, gateway.url)
        for name, value in sign_in.variables.items():
            functions.web.add_environment(name, value)
        if sign_in.pool:
            functions.invite_through(sign_in.pool)
        gateway.route(functions.api, functions.web)
        machine = Machine(self, options, functions.worker).machine
        monitoring = Monitoring(self, options, gateway.api, functions, machine, data.table)

        # The CDK prints them in the order of their names.
        outputs = {
            "AlarmTopic": monitoring.topic.topic_arn,
            "ApiFunction": functions.api.function_name,
            "Bucket": data.bucket.bucket_name,
            "Secret": data.secret.secret_arn,
            "Step1SetProviderKeys": f"aws secretsmanager put-secret-value --secret-id {data.secret.secret_arn} "
            "--secret-string file://keys.json",
            "Step2AddAnAccount": f"promptgauge account add YOUR_EMAIL --plan owner --stack {options.stack_name}",
            "Step3SignIn": f"{gateway.url}/app/evals",
            "Table": data.table.table_name,
            "Url": gateway.url,
        }
        if sign_in.pool:
            outputs["UserPool"] = sign_in.pool.user_pool_id
        if gateway.domain:
            outputs["Step0AddCname"] = f"{gateway.domain.name} CNAME {gateway.domain.regional_domain_name}"
        for name, value in outputs.items():
            CfnOutput(self, name, value=value)
