import pytest

from fairness_core import audit_all


@pytest.fixture(scope="session")
def review():
    """The reports of a frame with a reported `race`, by a network that is barely trained."""

    def run(frame, outcome, columns=None, **settings):
        given = {
            "columns": {"reported_group": "race"} | (columns or {}),
            "outcome": {"column": "y", "favourable": "low"} | outcome,
            "model": {"max_epochs": 1, "draws": 2, "sample_rows": 0},
        }
        return audit_all(frame, given | settings)[0]

    return run
