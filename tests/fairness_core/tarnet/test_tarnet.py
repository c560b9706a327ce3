import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import wasserstein_distance

from benchmarks.studies import fitted
from benchmarks.synthetic.scenarios import FEATURE_SHIFTS, Scenario
from benchmarks.tarnet_speed import plain_draws
from fairness_core.data import columns as c
from fairness_core.data import sample as samples
from fairness_core.data.sample import Sample
from fairness_core.data.table import Table
from fairness_core.measures import bounds
from fairness_core.tarnet import DRAWS_FILE, SAMPLE_FILE, BayesianTarnet, draw_samples, fit_tarnet
from fairness_core.tarnet.losses import imbalance
from fairness_core.tarnet.model import folds_of
from fairness_core.tarnet.sampling import Sampler


def head_gap(model, frame):
    means = model.predict(frame).mean(axis=0)
    return means[model.groups.index("black")] - means[model.groups.index("white")]


def draw(rows, **switches):
    return Scenario(**switches).draw(rows, np.random.default_rng(0)).assign(row=np.arange(rows))


@pytest.fixture(scope="module")
def book():
    frame = draw(8000, gaps={"black": 200}, feature_shifts=FEATURE_SHIFTS)
    frame.loc[::17, [c.FEATURE + "c", c.FEATURE + "tier"]] = np.nan
    return frame


@pytest.fixture(scope="module")
def model(book, make_spec):
    return fit_tarnet(*fitted(book, make_spec()))


def test_the_mixture_finds_the_gap_that_drawn_labels_shrink(book, model, make_spec):
    drawn = fit_tarnet(*fitted(book, make_spec(model={"rule": "paper"})))
    assert head_gap(model, book) == pytest.approx(200, abs=20)
    assert head_gap(drawn, book) < 140
    assert model.training.epochs < 80


def test_heads_do_not_split_a_lumpy_outcome(make_spec):
    frame = draw(10_000, lumpy=True, feature_shifts=FEATURE_SHIFTS)
    # The lump is worth 700, and chance alone moves this gap by about 20.
    assert abs(head_gap(fit_tarnet(*fitted(frame, make_spec())), frame)) < 50


def test_the_gate_learns_how_features_differ_by_group(book, model):
    gate = model.gate(book)
    odds = np.log(gate[:, model.groups.index("black")] / gate[:, model.groups.index("white")])
    assert np.polyfit(book[c.FEATURE + "a"], odds, 1)[0] == pytest.approx(0.6, abs=0.2)


def test_the_seed_decides_the_network(book, make_spec):
    small = book.head(600)
    specs = [make_spec(seed=seed, model={"max_epochs": 2}) for seed in (1, 1, 2)]
    first, again, other = (fit_tarnet(*fitted(small, spec)).predict(small) for spec in specs)
    assert (first == again).all()
    assert (first != other).any()


def test_a_row_is_predicted_by_a_network_that_never_saw_it(book, make_spec):
    small, spec = book.head(900), make_spec(model={"max_epochs": 3})
    small = small.assign(reported_group=small["group"], **{c.FEATURE + "own": "common"})
    small.loc[5, [c.OUTCOME, c.FEATURE + "own"]] = 3000, "alone"
    model = fit_tarnet(*fitted(small, spec))
    folds = folds_of(small, model.network.folds, spec.seed)
    elsewhere = small.loc[[5]].assign(row=np.flatnonzero(folds != folds[5])[0])
    assert model.predict(small.loc[[5]])[0, 0] + 200 < model.predict(elsewhere)[0, 0]


def test_one_head_predicts_its_column_of_all(book, model):
    every = model.predict(book)
    for column, group in zip(every.T, model.groups, strict=True):
        np.testing.assert_allclose(model.head(group)(book), column, rtol=1e-5)
    sent = pickle.loads(pickle.dumps(model.head("black")))
    assert (sent(book) == model.head("black")(book)).all()
    assert sent(book.head(0)).shape == (0,)
    assert (model.predict(book) == every).all()


def test_a_stored_or_sent_model_predicts_the_same(book, model, tmp_path):
    model.save(tmp_path)
    for copy in (BayesianTarnet.load(tmp_path), pickle.loads(pickle.dumps(model))):
        assert (copy.predict(book) == model.predict(book)).all()


def test_draws_equal_a_plain_loop_with_the_same_masks(book, model):
    sampler, rows = Sampler.seeded(model, 10, seed=0), book.head(700)
    draws = torch.cat(list(sampler.draws(rows)), dim=2)
    torch.testing.assert_close(draws, plain_draws(sampler, rows), rtol=1e-5, atol=1e-2)


def test_the_three_sample_tables_agree(book, model, make_spec, tmp_path):
    spec = make_spec(model={"draws": 20, "sample_rows": 300})
    summary = draw_samples(Sample.of(book.head(300), spec, 128), model, tmp_path)
    assert (summary.rows, summary.sample_rows) == (300, 300)
    per_row = pd.concat(Table.open(tmp_path).map(pd.DataFrame))
    per_draw = pd.read_parquet(tmp_path / DRAWS_FILE).query("group == 'black'")
    sample = pd.read_parquet(tmp_path / SAMPLE_FILE).query("group == 'black'")
    draws = sample.pivot(index="row", columns="draw", values="prediction").to_numpy(float)
    np.testing.assert_allclose(per_row["mean:black"], draws.mean(axis=1), rtol=1e-4)
    np.testing.assert_allclose(per_row["deviation:black"], draws.std(axis=1), rtol=1e-3)
    np.testing.assert_allclose(per_draw["mean"], draws.mean(axis=0), rtol=1e-4)
    np.testing.assert_allclose(per_draw["deviation"], draws.std(axis=0), rtol=1e-3)


def test_a_large_period_is_drawn_for_a_sample_that_holds_the_pilot(
    book, model, make_spec, tmp_path, monkeypatch
):
    monkeypatch.setattr(samples, "PILOT_ROWS", 2000)
    spec, found = make_spec(model={"draws": 10}), {}
    for most in (2000, 4000, len(book)):
        limited = spec.model.model_copy(update={"max_draw_rows": most})
        sample, membership = fitted(book, spec.model_copy(update={"model": limited}))
        summary = draw_samples(sample, model, out := tmp_path / str(most))
        assert summary.rows == Table.open(out).rows == pytest.approx(most, rel=0.1)
        found[most] = bounds.disparity_bounds(sample, membership, Table.open(out))
        assert found[most].sampled_rows == (summary.rows if most < len(book) else None)
    whole = found.pop(len(book))
    for sampled in found.values():
        shown = [each for each in zip(sampled.pairs, whole.pairs, strict=True) if each[1].high]
        assert shown
        for ours, theirs in shown:
            assert (ours.low, ours.high) == pytest.approx((theirs.low, theirs.high), rel=1e-4)
            assert ours.estimate == pytest.approx(theirs.estimate, abs=1)


def test_the_balance_term_is_a_wasserstein_distance():
    rng = np.random.default_rng(0)
    member = rng.random(100) < 0.3
    phi = rng.normal(size=100) + member
    mass = torch.tensor(np.column_stack([member, ~member])).float()
    found = imbalance(torch.tensor(phi).float()[None, :, None], mass[None], torch.Generator())
    expected = sum(m.mean() * wasserstein_distance(phi[m], phi) for m in (member, ~member))
    assert found.item() == pytest.approx(expected, rel=1e-4)
