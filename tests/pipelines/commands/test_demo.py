import multiprocessing
import shutil
from functools import partial

import pytest

from benchmarks.resilience import quick_home
from fairness_core.progress import silent
from fairness_core.synthetic import adult, insurance, mortgages
from pipelines.cli.background import proxy_in_background
from pipelines.stages import SHARED
from pipelines.store.work import SharedWork


def test_the_demo_prints_what_was_planted_beside_what_was_found(
    disparity, proxy_home, project, monkeypatch
):
    small = partial(insurance.write_insurance_book, rows=4000, months=1, truth_lag=0)
    monkeypatch.setattr(insurance, "write_insurance_book", small)
    loans = partial(mortgages.write_mortgage_book, rows=3000)
    monkeypatch.setattr(mortgages, "write_mortgage_book", loans)
    quick = mortgages._SETTINGS + "\n[model]\nmax_epochs = 2\ndraws = 5\n"
    monkeypatch.setattr(mortgages, "_SETTINGS", quick)
    project.month(2).unlink()
    monkeypatch.setattr(adult, "write_adult_audit", lambda folder: project.settings)
    home = shutil.copytree(proxy_home.root, project.folder / "demo", symlinks=True)
    ran = disparity("demo", "--home", home)
    assert ran.status == 0, ran.err
    rows = [line.split() for line in ran.out.splitlines() if " adjusted_gap " in line]
    assert len(rows) == 2
    for _, _, _, planted, _, low, _, high, *_ in rows:
        assert float(low) <= float(planted) <= float(high)
    assert "auto-pricing" in (home / "reports" / "index.html").read_text()
    assert "Shortfall against peers in 1 of 3 markets assessed. In Riverton" in ran.out
    assert "…" not in ran.out
    assert ran.err.index("That report can be read now") < ran.err.index("auto-pricing: auditing")
    assert f"disparity ui --home {home}" in ran.out


def test_a_second_process_stores_the_proxy_that_a_run_would(proxy_home, tmp_path):
    home = quick_home(tmp_path / "home")
    with proxy_in_background(home) as wait:
        wait(silent)
    for stage in SHARED:
        assert SharedWork(home).entry(stage).content == SharedWork(proxy_home).entry(stage).content


def test_the_second_process_ends_with_an_interrupted_demo(tmp_path):
    home = quick_home(tmp_path / "home")

    def interrupted():
        with proxy_in_background(home):
            assert multiprocessing.active_children()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert not multiprocessing.active_children()
