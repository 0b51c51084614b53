"""What to do when botocore cannot get credentials."""

_LOGIN = "Your AWS session has lapsed. Run `aws login`, then try again."
_SSO = "Your AWS session has lapsed. Run `aws sso login`, then try again."
# By the name of botocore's error, since botocore is optional.
_ADVICE = {
    "MissingDependencyException": 'This AWS profile needs one more package. Run: pip install "botocore[crt]"',
    "ProfileNotFound": "The profile in AWS_PROFILE does not exist. `aws configure list-profiles` lists those that do.",
    "PartialCredentialsError": "The AWS credentials need both an access key id and a secret access key.",
    "CredentialRetrievalError": "The AWS profile's credential source failed. Try `aws sts get-caller-identity`.",
    "LoginInsufficientPermissions": "Your AWS identity lacks signin:CreateOAuth2Token, which `aws login` needs.",
    "LoginError": _LOGIN,
    "SSOError": _SSO,
    "TokenRetrievalError": _SSO,
}


def sign_in_advice(error: Exception) -> str | None:
    return next((_ADVICE[kind.__name__] for kind in type(error).__mro__ if kind.__name__ in _ADVICE), None)
