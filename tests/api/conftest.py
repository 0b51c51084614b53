"""Outside test_serve.py, tests take only `deployment` and its users, so that they can run against the stack too."""

import pytest

from tests.support.deployments import served


@pytest.fixture
def deployment(home, fake):
    with served(home, fake) as deployment:
        yield deployment


@pytest.fixture
def pro(deployment):
    return deployment.user("pro")


@pytest.fixture
def owner(deployment):
    return deployment.user("owner")
