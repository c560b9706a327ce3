"""A simulated loan book whose score uses a feature that is a proxy for race."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.synthetic.records import exact_likelihoods
from fairness_core.data import columns as c
from fairness_core.data.table import Array
from fairness_core.spec import AuditSpec, parse_spec
from fairness_core.synthetic.people import draw_people

SHARES = {"white": 0.58, "black": 0.18, "hispanic": 0.17, "api": 0.07}
GROUP, STAND_IN, APPROVED_SHARE = "black", "shopping_index", 0.7
RISK = {"credit_history": 0.9, "debt_ratio": 0.6, "years_employed": 0.3}
"""What each legitimate feature adds to the log odds of default. All are standard normal."""


@dataclass(frozen=True)
class LoanBook:
    """Default depends on the features alone. The lender's score overuses one that tracks race.

    The defaults plant a less discriminatory alternative: that feature hardly predicts default.
    """

    stand_in_shift: float = 1.5
    """The group's mean difference in the proxy feature, in standard deviations."""
    stand_in_use: float = 0.2
    """Its coefficient in the lender's score."""
    stand_in_risk: float = 0.03
    """Its true coefficient."""
    history_shift: float = 0.2
    """The same shift in `credit_history`, which carries a gap that is costly to remove."""
    other_risks: float = 1.0
    """A factor on the two other legitimate coefficients."""
    priced: bool = False
    """Whether the outcome is a price, or else a denial."""
    spare_features: int = 1

    @property
    def features(self) -> list[str]:
        return [*RISK, STAND_IN, *(f"factor_{n + 1}" for n in range(self.spare_features))]

    @property
    def spec(self) -> AuditSpec:
        columns = {"surname": c.SURNAME, "features": self.features, "truth": "defaulted"}
        kind = "continuous" if self.priced else "binary"
        outcome = {
            "column": "price" if self.priced else "denied",
            "kind": kind,
            "favourable": "low",
        }
        return parse_spec({"name": "loans", "records": "-", "columns": columns, "outcome": outcome})

    def draw(self, rows: int, rng: np.random.Generator) -> pd.DataFrame:
        """As a user would keep it, with names, and with the `group` that they would not have."""
        people = draw_people(rows, SHARES, rng)
        member = (people["group"] == GROUP).to_numpy()
        x = pd.DataFrame(rng.normal(size=(rows, len(self.features))), columns=self.features)
        x[STAND_IN] += self.stand_in_shift * member
        x["credit_history"] += self.history_shift * member
        defaulted = rng.random(rows) < expit(self.score(x, self.stand_in_risk) - 1.5)
        outcome = self.outcome(self.score(x, self.stand_in_use))
        own = {self.spec.outcome.column: outcome, "defaulted": defaulted.astype(int)}
        return people.join(x).assign(**own)

    def stored(self, loans: pd.DataFrame) -> pd.DataFrame:
        """Such loans as stored, proxied records, as if the proxy were perfect."""
        own = {
            c.ROW: np.arange(len(loans)),
            c.OUTCOME: loans[self.spec.outcome.column].astype(float),
            c.TRUTH: loans["defaulted"].astype(float),
        }
        features = loans[self.features].add_prefix(c.FEATURE)
        return exact_likelihoods(loans).join(features).assign(**own)

    def score(self, loans: pd.DataFrame, stand_in: float) -> Array:
        """The log odds of default, up to a constant, with this coefficient on the proxy feature."""
        first, *others = (risk * loans[name] for name, risk in RISK.items())
        return (first + self.other_risks * sum(others) + stand_in * loans[STAND_IN]).to_numpy()

    def outcome(self, score: Array) -> Array:
        if self.priced:
            return np.round(1000 * np.exp(0.2 * score), 2)
        return (score > np.quantile(score, APPROVED_SHARE)).astype(int)


BOOKS = {
    "a stand-in, denials": LoanBook(),
    "a stand-in, prices": LoanBook(priced=True),
}
BOOKS_WITHOUT_AN_ALTERNATIVE = {
    "no gap": LoanBook(stand_in_shift=0, history_shift=0),
    "the gap is all in the one feature that predicts": LoanBook(
        stand_in_shift=0, stand_in_use=0, stand_in_risk=0, history_shift=0.6, other_risks=0
    ),
    "the same, prices": LoanBook(
        stand_in_shift=0,
        stand_in_use=0,
        stand_in_risk=0,
        history_shift=0.6,
        other_risks=0,
        priced=True,
    ),
}
