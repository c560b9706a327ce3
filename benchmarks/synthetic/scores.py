"""A simulated credit model that sees one group's risk less clearly, with its true figures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.synthetic.records import exact_likelihoods
from fairness_core.data import columns as c
from fairness_core.data.table import Array
from fairness_core.spec import AuditSpec, parse_spec
from fairness_core.synthetic.people import draw_people

SHARES = {"white": 0.58, "black": 0.18, "hispanic": 0.17, "api": 0.07}
GROUP, THRESHOLD, BASE = "black", 0.25, -1.8
RISK = {"credit_history": 1.2, "debt_ratio": 0.7, "shopping_index": 0.0}
"""What each feature adds to the log odds of default. All are standard normal."""
POPULATION = 1_000_000
"""Of each group, from which its true figures are taken: to within about 0.001."""


@dataclass(frozen=True)
class CreditModel:
    """The score is a logistic function of the features, and declines from `THRESHOLD` on."""

    thin_files: float = 0.7
    """The share of the variance in the group's recorded credit history that is noise."""
    stand_in_use: float = 0.4
    """The score's coefficient on `shopping_index`, which tracks the group and carries no risk."""
    history_shift: float = 0.2
    """How much worse the group's credit history really is, in standard deviations."""

    def spec(self, **outcome: object) -> AuditSpec:
        columns = {"surname": c.SURNAME, "features": list(RISK), "truth": "defaulted"}
        score = {"column": "default_probability", "favourable": "low", "threshold": THRESHOLD}
        settings = {"name": "credit", "records": "-", "columns": columns}
        return parse_spec(settings | {"outcome": score | outcome})

    def draw(self, rows: int, rng: np.random.Generator) -> pd.DataFrame:
        """As a validator would keep it, with SHAP values in log odds, and with the `group`."""
        people = draw_people(rows, SHARES, rng)
        return people.join(self._loans((people["group"] == GROUP).to_numpy(), rng))

    def stored(self, loans: pd.DataFrame) -> pd.DataFrame:
        """Such loans as stored, proxied records, as if the proxy were perfect."""
        own = {
            c.ROW: np.arange(len(loans)),
            c.OUTCOME: loans["default_probability"],
            c.TRUTH: loans["defaulted"].astype(float),
        }
        features = loans[list(RISK)].add_prefix(c.FEATURE)
        return exact_likelihoods(loans).join(features).assign(**own)

    @cached_property
    def populations(self) -> dict[bool, pd.DataFrame]:
        """Very many loans of the group (True), and of any other (False)."""
        rng = np.random.default_rng(0)
        return {member: self._loans(np.full(POPULATION, member), rng) for member in (True, False)}

    def _loans(self, member: Array, rng: np.random.Generator) -> pd.DataFrame:
        x = pd.DataFrame(rng.normal(size=(len(member), len(RISK))), columns=list(RISK))
        noise, shift = self.thin_files * member, self.history_shift * member
        history = np.sqrt(1 - noise) * x["credit_history"]
        history += np.sqrt(noise) * rng.normal(size=len(x)) + shift
        x["credit_history"] += shift
        x["shopping_index"] += 1.5 * member
        risk = expit(BASE + x.assign(credit_history=history) @ pd.Series(RISK))
        shap = x * pd.Series(RISK | {"shopping_index": self.stand_in_use})
        return x.join((shap - shap.mean()).add_prefix("shap_")).assign(
            default_probability=expit(BASE + shap.sum(axis=1)),
            defaulted=(rng.random(len(x)) < risk).astype(int),
        )


FAIR = CreditModel(thin_files=0, stand_in_use=0, history_shift=0)
CALIBRATED = CreditModel(thin_files=0, stand_in_use=0, history_shift=0.6)
"""The score is the true risk, and the group's is higher. Its risk-adjusted gap is zero."""
STAND_IN = CreditModel(thin_files=0, history_shift=0)
"""The group's risk is everyone's, so its risk-adjusted gap is its whole raw gap."""
