"""Which columns hold a model's score and its attributions, and which way the score points."""

import re

import numpy as np

from fairness_core.sources.guessing.model import Column, Guess
from fairness_core.sources.guessing.roles import OTHER_TIME
from fairness_core.sources.values.cells import to_flags
from fairness_core.sources.values.numbers import to_numbers
from fairness_core.spelling import fold

MODEL_SCORE = (
    r"\b(model|predicted|pred|ml|scorecard|application|app) (score|risk|prob\w*|default|pd)\b"
    r"|\bprob(a|ability)?\b|^pd( |$)|^p (default|bad|good|repay\w*)$|^(score|prediction|y pred)$"
)
"""What a model put out, as opposed to a score that it took in, such as a credit bureau's."""
_MARK = r"(?:shap(?:ley)?|contrib(?:ution)?|attribution)(?:[\W_]*values?)?"
_CONTRIBUTION = re.compile(
    rf"{_MARK}(?:[\W_]+|(?=(?-i:[A-Z])))(.+)|(.+?)[\W_]+{_MARK}", re.IGNORECASE
)
_BASE_VALUE = r"^((shap|contrib\w*) )?(base( ?line)?|expected|bias|intercept)( value)?( shap)?$"
_CLEAR_Z = 3.0
"""The usual three standard errors, by which the truth must show a score's direction."""


def take_contributions(guess: Guess, free: dict[str, Column]) -> None:
    """Columns such as "shap_income", which leave `free`. An employer's contribution is none."""
    names = {fold(name): name for name in free}
    for column in list(free.values()):
        match = _CONTRIBUTION.fullmatch(column.name)
        if not match or column.profile.kind != "number" or column.says(_BASE_VALUE):
            continue
        feature = match[1] or match[2]
        if column.says("shap") or (fold(feature) in names and (column.profile.numbers < 0).any()):
            guess.contributions[names.get(fold(feature), feature)] = free.pop(column.name).name
    for column in [c for c in free.values() if guess.contributions and c.says(_BASE_VALUE)]:
        guess.left_out[free.pop(column.name).name] = "it is the contributions' base value"


def take_score(guess: Guess, free: dict[str, Column], truth: Column | None) -> Column | None:
    """A model's score beside the decision that it led to becomes the first of two outcomes."""
    is_decision = guess.outcomes[0].get("kind") == "binary"
    scores = [c for c in free.values() if c.says(MODEL_SCORE) and not c.says(OTHER_TIME)]
    scores = [c for c in scores if c.profile.kind == "number" and not c.is_flag]
    if not (is_decision and scores and (truth or guess.contributions)):
        return None
    name = free.pop(scores[0].name).name
    guess.outcomes.insert(0, {"column": name, "favourable": None, "kind": "continuous"})
    return scores[0]


def describe_score(guess: Guess, score: Column, truth: Column | None) -> None:
    """Note the first outcome's quartiles if it is a score, and its direction if the truth shows it.

    The truths that are recognised are all bad news, so a score that rises with one is better low.
    """
    outcome, values = guess.outcomes[0], to_numbers(score.cells)
    if outcome.get("kind") != "continuous" or not score.says(f"score|{MODEL_SCORE}"):
        return
    if not (usable := np.isfinite(values)).any():
        return
    quartiles = np.quantile(values[usable], [0.25, 0.5, 0.75])
    rounded = (float(f"{each:.3g}") for each in quartiles)
    within = (x for x in rounded if values[usable].min() <= x <= values[usable].max())
    guess.cutoffs = [int(x) if x.is_integer() else x for x in dict.fromkeys(within)]
    if truth and not outcome["favourable"]:
        pairs = np.array([values, to_flags(truth.cells)])
        pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
        if pairs.size and pairs.std(axis=1).all():
            z = np.corrcoef(pairs)[0, 1] * np.sqrt(pairs.shape[1])
            outcome["favourable"] = "low" if z > _CLEAR_Z else "high" if z < -_CLEAR_Z else None
