import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def market():
    """A HMDA frame from each lender's applications in minority tracts, and in all."""

    def make(counts, name="Metro", **columns):
        sizes = [total for _, total in counts.values()]
        inside = np.concatenate([np.arange(total) < hits for hits, total in counts.values()])
        rows = {"lei": np.repeat(list(counts), sizes), "derived_msa-md": name}
        return pd.DataFrame(rows | {"percent": np.where(inside, 70.0, 10.0)} | columns)

    return make


@pytest.fixture(scope="session")
def alike():
    """Ten peers of 1,000 applications each, with shares from 27% to 33%."""
    return {f"P{n}": (hits, 1000) for n, hits in enumerate(range(273, 333, 6))}
