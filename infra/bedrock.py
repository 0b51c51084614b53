"""What IAM checks when a role calls a model in Bedrock."""

import re

from aws_cdk import Aws

# An inference profile's id is its model's, after the name of the area that it routes within.
_PROFILE = re.compile(r"(?:us|eu|apac|jp|au|ca|in|us-gov|global)\.(.+\..+)")


def invoked_resources(models: list[str]) -> list[str]:
    """Only the region is ever a wildcard: AWS adds to those that a profile routes to."""
    here = f"arn:{Aws.PARTITION}:bedrock:{Aws.REGION}"
    resources = [f"{here}:{Aws.ACCOUNT_ID}:project/default"] if models else []
    for model in models:
        if model.startswith("arn:"):
            resources.append(model)
        elif profile := _PROFILE.fullmatch(model):
            resources.append(f"{here}:{Aws.ACCOUNT_ID}:inference-profile/{model}")
            resources.append(f"arn:{Aws.PARTITION}:bedrock:*::foundation-model/{profile[1]}")
        else:
            resources.append(f"{here}::foundation-model/{model}")
    return resources
