"""Great Expectations as the suites' validator. Only counts leave: its results can quote values."""

import os
from functools import cache
from typing import Any

import pandas as pd

from fairness_core.expectations import Suite

os.environ["GX_ANALYTICS_ENABLED"] = "false"  # read when the library is imported
import great_expectations as gx
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations import ExpectColumnValuesToBeBetween

_COUNTS_ONLY = {"result_format": "BASIC", "partial_unexpected_count": 0}


def validate(suite: Suite, frame: pd.DataFrame) -> dict[str, int]:
    """How many rows fail each expectation that is not met. Results come back in any order."""
    expectations = [
        ExpectColumnValuesToBeBetween(
            column=each.column, min_value=each.low, max_value=each.high, meta={"claim": claim}
        )
        for claim, each in suite.items()
    ]
    batch = _batches().get_batch({"dataframe": frame})
    outcome = batch.validate(gx.ExpectationSuite("suite", expectations), result_format=_COUNTS_ONLY)
    return {
        result.expectation_config.meta["claim"]: result.result.get("unexpected_count", len(frame))
        for result in outcome.results
        if not result.success
    }


@cache
def _batches() -> Any:
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("frames").add_dataframe_asset("frame")
    return asset.add_batch_definition_whole_dataframe("whole")
