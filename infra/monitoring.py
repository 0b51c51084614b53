"""Alarms and a dashboard. Each alarm costs $0.10 a month, so there are only those that call for action."""

from aws_cdk import Duration
from aws_cdk import aws_apigatewayv2 as apigateway
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_iam as iam
from aws_cdk import aws_sns as sns
from aws_cdk import aws_stepfunctions as sfn
from aws_cdk.aws_cloudwatch_actions import SnsAction
from aws_cdk.aws_sns_subscriptions import EmailSubscription
from constructs import Construct

from infra.functions import Functions
from infra.options import Options
from promptgauge.model.service.metrics import METRICS_NAMESPACE


class Monitoring(Construct):
    def __init__(
        self,
        scope: Construct,
        options: Options,
        api: apigateway.HttpApi,
        functions: Functions,
        machine: sfn.StateMachine,
        table: dynamodb.ITable,
    ) -> None:
        super().__init__(scope, "Monitoring")
        self.topic = sns.Topic(self, "Alarms", enforce_ssl=True)
        # Requiring TLS replaces the default policy, under which alarms could publish.
        self.topic.add_to_resource_policy(
            iam.PolicyStatement(
                principals=[iam.ServicePrincipal("cloudwatch.amazonaws.com")],
                actions=["sns:Publish"],
                resources=[self.topic.topic_arn],
                conditions={"StringEquals": {"aws:SourceAccount": self.topic.stack.account}},
            )
        )
        if options.alarm_email:
            self.topic.add_subscription(EmailSubscription(options.alarm_email))
        alarms = [
            self._alarm("ServerErrors", api.metric_server_error(statistic="Sum"), 5, "Requests are failing."),
            self._alarm("JobsFailed", machine.metric_failed(), 1, "A run, sweep or purge has failed."),
            self._alarm("ExportsFailed", functions.export.metric_errors(), 1, "An account's export has failed."),
            self._alarm("WorkersThrottled", functions.worker.metric_throttles(), 10, "Lambda concurrency is short."),
        ]
        if not options.dashboard:
            return

        def own(name: str) -> cloudwatch.Metric:
            service = {"service": options.stack_name}
            return cloudwatch.Metric(
                namespace=METRICS_NAMESPACE, metric_name=name, dimensions_map=service, statistic="Sum"
            )

        lambdas = [functions.api, functions.web, functions.worker, functions.export]
        graphs: dict[str, list[cloudwatch.IMetric]] = {
            "Requests": [
                api.metric_count(statistic="Sum"),
                api.metric_client_error(statistic="Sum"),
                api.metric_server_error(statistic="Sum"),
            ],
            "Latency": [api.metric_latency(statistic=share) for share in ("p50", "p99")],
            "Jobs": [machine.metric_started(), machine.metric_succeeded(), machine.metric_failed(), own("StepFaults")],
            "Time in steps": [own("StepSeconds")],
            "Lambda throttles": [function.metric_throttles() for function in lambdas],
            "Table": [table.metric_consumed_read_capacity_units(), table.metric_consumed_write_capacity_units()],
        }
        dashboard = cloudwatch.Dashboard(self, "Dashboard")
        dashboard.add_widgets(cloudwatch.AlarmStatusWidget(alarms=alarms, width=24, height=2))
        dashboard.add_widgets(
            *(cloudwatch.GraphWidget(title=name, left=left, width=8) for name, left in graphs.items())
        )

    def _alarm(self, name: str, metric: cloudwatch.Metric, threshold: int, meaning: str) -> cloudwatch.Alarm:
        alarm = metric.with_(period=Duration.minutes(5)).create_alarm(
            self,
            name,
            threshold=threshold,
            evaluation_periods=1,
            treat_missing_data=cloudwatch.TreatMissingData.NOT_BREACHING,
            alarm_description=meaning,
        )
        alarm.add_alarm_action(SnsAction(self.topic))
        return alarm
