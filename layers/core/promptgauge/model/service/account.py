"""An account owns suites, runs and sweeps, and shares them with no other."""

from datetime import datetime

from promptgauge.model.shape import Shape

# Whoever uses the CLI, the library or `serve`'s sign-in link is this `owner` account.
LOCAL_ACCOUNT_ID = "local"


class Account(Shape):
    id: str
    email: str
    plan: str
    created_at: datetime
