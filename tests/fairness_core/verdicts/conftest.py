import pytest

from fairness_core.evidence import BiasTerms, Evidence, Figure, SingleName, Standard


@pytest.fixture(scope="session")
def evidence():
    """On a gap of group b, which is material above 10, among 1,000 records."""

    def make(value, error, *, alone=None, figure=None, **fields):
        """`alone` is the estimate from first names, where surnames give `value`."""
        bias_terms = None
        if alone is not None:
            bias_terms = BiasTerms(0, 0, 0, 0, (SingleName(0, error), SingleName(alone - value, 4)))
        usual = {
            "measure": "raw_gap",
            "group": "b",
            "reference": "a",
            "estimator": "linear",
            "standard": Standard(10, "above"),
            "figure": Figure(value=value, error=error, bias_terms=bias_terms, **figure or {}),
            "effective": {"a": 600, "b": 400},
            "rows": 1000,
        }
        return Evidence(**usual | fields)

    return make
