"""Matches AWS calls against a role's policy. moto's own check denies any grant that names a resource."""

from fnmatch import fnmatchcase

from tests.stack.template import ACCOUNT, POOLS

_S3_ACTIONS = dict.fromkeys(["CreateMultipartUpload", "UploadPart", "CompleteMultipartUpload"], "PutObject")
_TRANSACTED = {"Put": "PutItem", "Delete": "DeleteItem", "Update": "UpdateItem", "ConditionCheck": "ConditionCheckItem"}


def needs(service, operation, request):
    """The actions that IAM would check for a call, each with its resource."""
    table, bucket = f"arn:aws:dynamodb:us-east-1:{ACCOUNT}:table/", f"arn:aws:s3:::{request.get('Bucket')}"
    match service, operation:
        case "dynamodb", "TransactWriteItems":
            writes = (write for item in request["TransactItems"] for write in item.items())
            return {(f"dynamodb:{_TRANSACTED[kind]}", table + write["TableName"]) for kind, write in writes}
        case "dynamodb", _:
            names = request.get("RequestItems") or [request["TableName"]]
            return {(f"dynamodb:{operation}", table + name) for name in names}
        case "s3", "ListObjectsV2":
            return {("s3:ListBucket", bucket)}
        case "s3", "DeleteObjects":
            return {("s3:DeleteObject", f"{bucket}/{entry['Key']}") for entry in request["Delete"]["Objects"]}
        case "s3", "GetObject":  # without the second, S3 calls a missing object forbidden
            return {("s3:GetObject", f"{bucket}/{request['Key']}"), ("s3:ListBucket", bucket)}
        case "s3", _:
            return {(f"s3:{_S3_ACTIONS.get(operation, operation)}", f"{bucket}/{request['Key']}")}
        case "stepfunctions", _:
            return {(f"states:{operation}", request.get("stateMachineArn") or request["executionArn"])}
        case "lambda", "Invoke":
            return {("lambda:InvokeFunction", f"arn:aws:lambda:us-east-1:{ACCOUNT}:function:{request['FunctionName']}")}
        case "cognito-idp", _:
            return {(f"cognito-idp:{operation}", POOLS + request["UserPoolId"])}
        case "secretsmanager", _:
            return {(f"secretsmanager:{operation}", request["SecretId"])}
    return {(f"{service}:{operation}", "*")}


class Policy:
    def __init__(self, iam, role_arn):
        role = role_arn.rpartition("/")[2]
        documents = [
            iam.get_role_policy(RoleName=role, PolicyName=name)["PolicyDocument"]
            for name in iam.list_role_policies(RoleName=role)["PolicyNames"]
        ]
        self._statements = [statement for document in documents for statement in document["Statement"]]
        assert all(
            set(each) == {"Effect", "Action", "Resource"} and each["Effect"] == "Allow" for each in self._statements
        )

    def allows(self, action, resource):
        return any(
            _matches(action, each["Action"]) and _matches(resource, each["Resource"]) for each in self._statements
        )


def _matches(name, patterns):
    return any(fnmatchcase(name, pattern) for pattern in ([patterns] if isinstance(patterns, str) else patterns))
