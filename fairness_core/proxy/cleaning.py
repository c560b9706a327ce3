"""Names as people type them, to the spellings that the tables list."""

import numpy as np
import pandas as pd

from fairness_core.table import Array


def name_keys(names: Array) -> Array:
    """A number per cleaned name that stands for it in stored tables; 0 for no name."""
    return np.where(names == "", 0, pd.util.hash_array(names, categorize=False).view(np.int64))
