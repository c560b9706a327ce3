from pathlib import Path

import pytest
from hypothesis import settings

from pipelines.cli.app import tune_malloc
from pipelines.collector import defer_full_collections

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_configure():
    """The command line's own settings for memory, which save the tests as much time."""
    defer_full_collections()
    tune_malloc()


def pytest_collection_modifyitems(items):
    """The slowest go first, so that the workers end together: the daemon's, then the pipeline's."""
    items.sort(key=lambda item: ("test_soak" not in item.nodeid, "pipelines/" not in item.nodeid))


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory, worker_id):
    """No test, and no process that one starts, touches the user's own cache.

    The workers share one, and so train the name proxy once.
    """
    own = tmp_path_factory.getbasetemp()
    folder = own.parent if worker_id != "master" else own
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DISPARITY_CACHE", str(folder / "cache"))
        yield


@pytest.fixture(scope="session")
def validation_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data" / "validation"
    if not folder.is_dir():
        pytest.skip("needs the validation data in ../shared, which is not distributed")
    return folder


@pytest.fixture(scope="session")
def make_spec():
    """Settings for a canonical table: white is the reference, and a low outcome is favourable."""
    from fairness_core.spec import parse_spec

    def make(outcome=None, **settings):
        decision = {"column": "y", "favourable": "low"} | (outcome or {})
        given = {"name": "test", "records": "-", "columns": {"reported_group": "group"}}
        return parse_spec(given | {"outcome": decision} | settings)

    return make
