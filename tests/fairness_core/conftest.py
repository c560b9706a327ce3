import pytest

from fairness_core import proxy


@pytest.fixture(scope="session")
def name_tables():
    return proxy.build_name_tables()


@pytest.fixture(scope="session")
def name_proxy(name_tables):
    """The whole tables, with an LSTM that is trained for seconds."""
    return proxy.NameProxy.train(name_tables, proxy.Training.quick())


@pytest.fixture(scope="session")
def geography():
    return proxy.build_geography()
