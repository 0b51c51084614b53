"""The stack's own Cognito pool, which holds its people's passwords."""

from dataclasses import dataclass

from promptgauge.storage.backends.clients import Clients, aws_faults, ignoring


@dataclass(frozen=True)
class CognitoPool:
    """A `UserPool`."""

    clients: Clients
    id: str

    def invite(self, email: str) -> None:
        # Verified, because only someone who reads that email can sign in.
        attributes = [{"Name": "email", "Value": email}, {"Name": "email_verified", "Value": "true"}]
        request = {"Username": email, "UserAttributes": attributes, "DesiredDeliveryMediums": ["EMAIL"]}
        if not self._ask("admin_create_user", "UsernameExistsException", **request):
            # The only way in for someone whose invitation was lost or has expired.
            self._ask("admin_create_user", "UnsupportedUserStateException", **request, MessageAction="RESEND")

    def remove(self, email: str) -> None:
        self._ask("admin_delete_user", "UserNotFoundException", Username=email)

    def _ask(self, operation: str, unless: str, **request: object) -> bool:
        with aws_faults("Cognito"), ignoring(unless):
            getattr(self.clients["cognito-idp"], operation)(UserPoolId=self.id, **request)
            return True
        return False
