import pandas as pd
import pytest

from benchmarks.german_credit import load_german_credit
from fairness_core.spec import load_spec
from fairness_core.synthetic.adult import write_adult_audit


def test_the_adult_audit_holds_the_published_data_and_a_fair_guess(tmp_path):
    spec = load_spec(write_adult_audit(tmp_path))
    records = pd.read_csv(tmp_path / spec.records)
    rates = records.groupby(spec.columns.reported_group)[spec.columns.truth].mean()
    assert (len(records), records[spec.columns.truth].sum()) == (48_842, 11_687)
    assert rates["female"] / rates[spec.reference_group] == pytest.approx(0.36, abs=0.005)
    assert (records[spec.outcome.column] == records[spec.columns.truth]).mean() > 0.84
    assert records["occupation"].isna().any()


def test_german_credit_has_its_published_counts():
    german = load_german_credit()
    assert (len(german), german["good_risk"].sum()) == (1000, 700)
    assert (german["sex"] == "female").sum() == 310
