import numpy as np
import pandas as pd
import pytest

from fairness_core.sources import read_records
from fairness_core.spec import load_spec
from fairness_core.synthetic import insurance
from fairness_core.synthetic.insurance import draw_policies, write_insurance_book


def test_the_book_is_an_audit_whose_truth_comes_late(tmp_path, monkeypatch):
    monkeypatch.setattr(insurance, "_CHUNK_ROWS", 200)
    book = write_insurance_book(tmp_path, rows=500, months=3, features=20, truth_lag=1)
    spec = load_spec(book.settings)
    read_records(spec, tmp_path, tmp_path / "read")
    periods = [pd.read_parquet(tmp_path / "read" / f"2026-0{month}") for month in (1, 2, 3)]
    assert len(spec.columns.features) == 20 and book.shift_period == "2026-03"
    assert [(len(p), p["truth"].count()) for p in periods] == [(500, 500), (500, 500), (500, 0)]
    planted = pd.DataFrame(book.planted).query("period == '2026-01'")
    figures = planted.pivot(index="group", columns="measure", values="value")
    overall = figures["share"] @ figures["prevalence"]
    assert overall == pytest.approx(periods[0]["truth"].mean())


def test_a_second_call_writes_nothing_and_arriving_truth_changes_nothing_else(tmp_path):
    first = write_insurance_book(tmp_path, rows=300, months=2, truth_lag=1)
    path = tmp_path / "records" / "2026-02.csv"
    written, before = path.stat().st_mtime_ns, pd.read_csv(path)
    assert write_insurance_book(tmp_path, rows=300, months=2, truth_lag=1) == first
    assert path.stat().st_mtime_ns == written
    write_insurance_book(tmp_path, rows=300, months=2, truth_lag=0)
    after = pd.read_csv(path)
    assert after["had_claim"].notna().all()
    assert after.drop(columns="had_claim").equals(before.drop(columns="had_claim"))


def test_the_shift_moves_one_claim_rate_and_nothing_given_the_claim():
    rng = np.random.default_rng(0)
    usual, shifted = draw_policies(60_000, rng), draw_policies(60_000, rng, shifted=True)
    large = ["white", "black", "hispanic", "api"]
    rates = [p.groupby("group")["had_claim"].mean()[large] for p in (usual, shifted)]
    assert (rates[1] - rates[0]).tolist() == pytest.approx([0, 0, 0.35, 0], abs=0.025)
    premiums = [
        p.groupby(["group", "had_claim"])["premium"].mean()[large] for p in (usual, shifted)
    ]
    assert premiums[1].to_numpy() == pytest.approx(premiums[0].to_numpy(), rel=0.02)
