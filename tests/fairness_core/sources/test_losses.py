import numpy as np
import pytest

from fairness_core.data import columns as c
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.table import Table
from fairness_core.errors import InputError

COLUMNS = {"loss": "incurred", "weight": "exposure", "date": None}


@pytest.fixture
def policies(book):
    rng = np.random.default_rng(1)
    losses = rng.gamma(1, 4000, len(book)).round(2) * book["had_claim"]
    return book.assign(exposure=rng.uniform(0.1, 1, len(book)).round(3), incurred=losses)


@pytest.mark.parametrize("earned", [False, True])
def test_weighted_means_of_a_sample_are_ratios_of_totals(read, settings, policies, earned):
    more = {
        "columns": COLUMNS,
        "outcome": {"loss_cap": 5000} | ({"per": "exposure"} if earned else {}),
    }
    written = policies.assign(premium=policies.premium * (policies.exposure if earned else 1))
    spec = settings(**more)
    sample = Sample.asked(Table.of(read(written, **more).rows), spec.asking(spec.question))
    rows = sample.pilot
    totals = (rows[[c.OUTCOME, c.LOSS, c.CAPPED_LOSS, c.CLAIMS]] * row_weights(rows)).sum()
    expected = [policies.premium @ policies.exposure, policies.incurred.sum()]
    expected += [policies.incurred.clip(upper=5000).sum(), policies.had_claim.sum()]
    assert list(totals * sample.mean_weight) == pytest.approx(expected)


def test_losses_may_be_written_as_money_or_be_absent_from_a_file(read, policies):
    money = policies[:60].assign(incurred=policies.incurred.map("${:,.2f}".format))
    files = {"a.csv": money, "b.csv": policies[60:].drop(columns="incurred")}
    losses = read(files, columns=COLUMNS).rows[c.LOSS]
    assert losses.isna().sum() == 60
    assert losses.sum() == pytest.approx(policies.incurred[:60].sum())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda losses: 0, "all zero or negative"),
        (lambda losses: -losses, "all zero or negative"),
        (lambda losses: losses.astype(str).where(losses == 0, "open"), "must be a number"),
    ],
)
def test_losses_that_cannot_test_a_premium_are_refused(read, policies, change, cause):
    with pytest.raises(InputError, match=cause):
        read(policies.assign(incurred=change(policies.incurred)), columns=COLUMNS)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"outcome": {"loss_cap": 5000}}, "needs columns.loss"),
        ({"columns": {"claim_count": "claims"}}, "needs columns.loss"),
        ({"columns": COLUMNS, "outcome": {"kind": "binary"}}, "needs a premium"),
        ({"columns": COLUMNS | {"features": ["incurred"]}}, "not known when the price was set"),
    ],
)
def test_settings_that_do_not_fit_losses_are_refused(settings, more, cause):
    with pytest.raises(InputError, match=cause):
        settings(**more)
