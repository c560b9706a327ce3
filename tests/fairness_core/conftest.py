import pytest

from fairness_core import proxy
from fairness_core.proxy.saved import cached_proxy
from fairness_core.proxy.settings import NameFiles


@pytest.fixture(scope="session")
def name_tables():
    return proxy.build_name_tables()


@pytest.fixture(scope="session")
def name_proxy():
    """The whole tables, with an LSTM that is trained for seconds."""
    return cached_proxy(NameFiles(), proxy.Training.quick())


@pytest.fixture(scope="session")
def geography():
    return proxy.build_geography()
