"""The Bayesian TARNet (treatment-agnostic representation network), with Monte Carlo dropout.

It has a shared representation of the features, and one outcome head for each group. The heads are
the outcome model of the doubly robust adjusted gap. A gating network, the gate, is its propensity
model, P(group | features).
"""

from fairness_core.tarnet.fitting import fit_tarnet
from fairness_core.tarnet.model import BayesianTarnet
from fairness_core.tarnet.sampling import DRAWS_FILE, SAMPLE_FILE, draw_samples, summarise_draws

__all__ = [
    "DRAWS_FILE",
    "SAMPLE_FILE",
    "BayesianTarnet",
    "draw_samples",
    "fit_tarnet",
    "summarise_draws",
]
