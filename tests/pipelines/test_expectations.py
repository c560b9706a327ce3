import numpy as np
import pandas as pd
import pytest

from fairness_core import expectations
from fairness_core.data import columns as c
from fairness_core.data.table import Table, part_path
from fairness_core.proxy import GROUPS
from pipelines.defs.expectations import validate as great_expectations


@pytest.fixture(params=[great_expectations, expectations.count_failures])
def validate(request):
    return request.param


def blocks(frame):
    return Table.of(frame, block_rows=3)


@pytest.mark.parametrize(
    ("outcome", "passed"),
    [([1, 2, 3, 4], True), ([1, 2, 3, np.nan], True), ([1, 2, 3, np.inf], False), ([], False)],
)
def test_an_outcome_is_finite_or_blank_in_every_block(validate, project, outcome, passed):
    table = blocks(pd.DataFrame({c.OUTCOME: np.array(outcome, dtype=float)}))
    assert expectations.records_are_valid(table, project.work().spec, validate).passed == passed


def test_the_validator_sees_every_row_and_counts_those_that_fail(validate, project):
    outcomes, seen = np.arange(60.0), []
    outcomes[[0, 30, 59]] = np.inf

    def watched(suite, frame):
        seen.extend(frame[c.OUTCOME])
        return validate(suite, frame)

    table = blocks(pd.DataFrame({c.OUTCOME: outcomes}))
    check = expectations.records_are_valid(table, project.work().spec, watched)
    assert seen == outcomes.tolist()
    assert check.message == "Expected that outcomes are finite (3 rows do not)."


@pytest.mark.parametrize(
    ("column", "value"),
    [
        (None, 0),
        ("p_api", np.nan),
        ("p_api", 0.5),
        ("name_likelihood:api", 0),
        ("proxy_source", None),
    ],
)
def test_one_bad_proxied_row_fails_the_suite(validate, project, tmp_path, column, value):
    columns = c.family(c.PROBABILITY, GROUPS) + c.family(c.NAME_LIKELIHOOD, GROUPS)
    frame = pd.DataFrame(1 / 6, index=range(4), columns=columns).assign(proxy_source="names")
    if column:
        frame.loc[3, column] = value
    frame.to_parquet(part_path(tmp_path, 0))
    check = expectations.proxied_records_are_valid(tmp_path, project.work().spec, validate)
    assert check.passed == (column is None)


@pytest.mark.parametrize(
    ("mean", "draws", "passed"), [(1.0, 5, True), (np.nan, 5, False), (1.0, 4, False)]
)
def test_samples_need_every_prediction_and_every_draw(
    validate, project, tmp_path, mean, draws, passed
):
    pd.DataFrame({"mean:a": [mean] * 2, "deviation:a": 0.1}).to_parquet(part_path(tmp_path, 0))
    pd.DataFrame({"group": ["a"] * draws, "mean": 1.0}).to_parquet(tmp_path / c.DRAWS_FILE)
    assert expectations.samples_are_valid(tmp_path, project.work().spec, validate).passed == passed


def test_a_failed_suite_counts_names_and_quotes_none(validate):
    names = ["ZZYZX", *(f"NAME{number}" for number in range(1000)), "ZZYZX"]
    tables = pd.DataFrame({"part": "surname", "source": "census", "name": names})
    check = expectations.name_tables_are_valid(
        tables.assign(**dict.fromkeys(GROUPS, 1 / 6)), validate
    )
    assert (check.passed, check.blocking, check.figures["unmet"]) == (False, True, 1)
    assert "twice" in check.message
    assert "ZZYZX" not in check.model_dump_json()
