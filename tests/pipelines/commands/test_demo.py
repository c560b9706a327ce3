from functools import partial

from fairness_core.synthetic import adult, insurance


def test_the_demo_prints_what_was_planted_beside_what_was_found(
    disparity, proxy_home, project, monkeypatch
):
    small = partial(insurance.write_insurance_book, rows=4000, months=1, truth_lag=0)
    monkeypatch.setattr(insurance, "write_insurance_book", small)
    project.month(2).unlink()
    monkeypatch.setattr(adult, "write_adult_audit", lambda folder: project.settings)
    ran = disparity("demo", "--home", proxy_home.root)
    assert ran.status == 0, ran.err
    rows = [line.split() for line in ran.out.splitlines() if " adjusted_gap " in line]
    assert len(rows) == 2
    for _, _, _, planted, _, low, _, high, *_ in rows:
        assert float(low) <= float(planted) <= float(high)
    assert "auto-pricing" in proxy_home.index.read_text()
    assert "Shortfall against peers in 1 of 3 markets assessed. In Riverton" in ran.out
    assert "…" not in ran.out
    assert f"disparity ui --home {proxy_home.root}" in ran.out
