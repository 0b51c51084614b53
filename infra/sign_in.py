"""Who may use the web app: a Cognito pool in the stack, or an issuer that the operator names."""

from aws_cdk import Aws, Duration, Fn
from aws_cdk import aws_cognito as cognito
from constructs import Construct

from infra.data import KEEP
from infra.findings import accept
from infra.options import Issuer, Options


class SignIn(Construct):
    def __init__(self, scope: Construct, options: Options, url: str) -> None:
        super().__init__(scope, "SignIn")
        self.pool: cognito.IUserPool | None = None
        issuer = options.issuer or self._cognito(options, url)
        self.variables = {
            "PROMPTGAUGE_OIDC_ISSUER": issuer.url,
            "PROMPTGAUGE_OIDC_CLIENT_ID": issuer.client_id,
            **({"PROMPTGAUGE_OIDC_LOGOUT_URL": issuer.logout_url} if issuer.logout_url else {}),
            **({"PROMPTGAUGE_OIDC_TRUST_EMAILS": "true"} if issuer.trust_emails else {}),
            **({"PROMPTGAUGE_SELF_SIGN_UP": "true"} if options.self_sign_up else {}),
        }

    def _cognito(self, options: Options, url: str) -> Issuer:
        kept = options.user_pool
        pool = self.pool = cognito.UserPool.from_user_pool_id(self, "Kept", kept) if kept else self._pool(options, url)
        signed_out = f"{url}/app/signed-out"
        # A public client: PKCE protects the code, and there is no secret to keep.
        client = cognito.UserPoolClient(
            self,
            "Client",
            user_pool=pool,
            prevent_user_existence_errors=True,
            auth_flows=cognito.AuthFlow(user_srp=True),
            o_auth=cognito.OAuthSettings(
                flows=cognito.OAuthFlows(authorization_code_grant=True),
                scopes=[cognito.OAuthScope.OPENID, cognito.OAuthScope.EMAIL],
                callback_urls=[f"{url}/app/callback"],
                logout_urls=[signed_out],
            ),
        )
        # The prefix must be unique in the region, as the end of the stack's id is.
        unique = Fn.select(4, Fn.split("-", Fn.select(2, Fn.split("/", Aws.STACK_ID))))
        domain = cognito.UserPoolDomain(
            self,
            "Domain",
            user_pool=pool,
            cognito_domain=cognito.CognitoDomainOptions(domain_prefix=f"promptgauge-{unique}"),
        )
        return Issuer(
            url=f"https://cognito-idp.{Aws.REGION}.{Aws.URL_SUFFIX}/{pool.user_pool_id}",
            client_id=client.user_pool_client_id,
            logout_url=f"{domain.base_url()}/logout?client_id={client.user_pool_client_id}&logout_uri={signed_out}",
        )

    def _pool(self, options: Options, url: str) -> cognito.IUserPool:
        pool = cognito.UserPool(
            self,
            "Pool",
            self_sign_up_enabled=options.self_sign_up,
            sign_in_aliases=cognito.SignInAliases(email=True),
            sign_in_case_sensitive=False,
            keep_original=cognito.KeepOriginalAttrs(email=True),
            account_recovery=cognito.AccountRecovery.EMAIL_ONLY,
            password_policy=cognito.PasswordPolicy(
                min_length=12,
                require_lowercase=True,
                require_uppercase=True,
                require_digits=True,
                require_symbols=True,
                temp_password_validity=Duration.days(14),
            ),
            user_invitation=cognito.UserInvitationConfig(
                email_subject="Your promptgauge account",
                email_body=f"Sign in at {url}/app/evals as {{username}} with this temporary password: {{####}}",
            ),
            removal_policy=KEEP,
        )
        resource = pool.node.default_child
        assert isinstance(resource, cognito.CfnUserPool)
        # Of Cognito's two issuer hosts, the one in the address above, to which each identity is bound.
        resource.issuer_configuration = cognito.CfnUserPool.IssuerConfigurationProperty(type="ORIGINAL")
        accept(pool, "COG2", "A team that requires a second factor names its own issuer, where it already has one.")
        accept(pool, "COG8", "Threat protection needs the Plus tier, which has no free users.")
        return pool
