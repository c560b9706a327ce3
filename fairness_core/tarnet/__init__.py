"""The Bayesian Tarnet: its network, its training and its MC-dropout draws."""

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
