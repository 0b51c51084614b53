import pytest

from tests.support.sites import serving


@pytest.fixture
def served(home, fake):
    with serving(home, fake.env) as served:
        yield served


@pytest.fixture
def owner(served):
    with served.visitor("owner") as visitor:
        yield visitor


@pytest.fixture
def pro(served):
    with served.visitor("pro") as visitor:
        yield visitor
