"""The trained character LSTM in NumPy, from a name's spelling to its groups, without torch."""

from collections.abc import Iterator, Mapping

import numpy as np

from fairness_core.data.table import Array
from fairness_core.proxy.groups import GROUPS
from fairness_core.threads import on_cores, one_thread

MAX_LETTERS = 20
"""Longer names are cut. Fewer than one listed name in a thousand is longer."""
SYMBOLS = 28
"""The letters, and the marks before and after a name."""
RUN = 5
"""A letter is embedded together with the runs of up to this many letters that end in it."""
SCORING_BATCH = 768
"""Measured: enough names to repay NumPy's calls, and few enough to stay in the cache."""

Weights = Mapping[str, Array]
"""The `state_dict` of `lstm_training.NameLSTM`."""


@one_thread()
def predict(weights: Weights, names: Array, part: int) -> Array:
    """Shares (names, 2, groups), averaged over the MC-dropout draws."""
    letters, lengths = encode(names)
    shares = np.empty((len(names), 2, len(GROUPS)))

    def score(rows: Array) -> Array:
        hidden = _hidden(weights, letters[rows, : lengths[rows[0]] + RUN], part)
        return _mean_of_draws(weights, hidden, part)

    batches = list(batches_by_length(np.arange(len(names)), lengths, SCORING_BATCH))
    for rows, found in zip(batches, on_cores(score, batches), strict=True):
        shares[rows] = found
    return shares


def encode(names: Array) -> tuple[Array, Array]:
    """Letters as 1 to 26, with 27 before the name and 0 after it; and each name's length."""
    codes = names.astype(f"S{MAX_LETTERS}").view(np.uint8).reshape(-1, MAX_LETTERS)
    letters = np.pad(codes % 32, ((0, 0), (RUN - 1, 1)), constant_values=(SYMBOLS - 1, 0))
    return letters, (codes > 0).sum(axis=1)


def batches_by_length(rows: Array, lengths: Array, size: int) -> Iterator[Array]:
    """Names of one length go together, so that no padding is computed or learned."""
    for length in np.unique(lengths):
        alike = rows[lengths[rows] == length]
        yield from np.split(alike, range(size, len(alike), size))


def embedding_rows(letters: Array, part: Array | int, buckets: int) -> tuple[Array, Array]:
    """Where to look up each letter (names, steps), and the runs that end in it (…, RUN − 1)."""
    letters = letters.astype(np.int64)
    runs = [letters[:, RUN - 1 :]]
    for back in range(1, RUN):
        runs.append(runs[-1] + SYMBOLS**back * letters[:, RUN - 1 - back : -back] + back)
    hashed = (np.stack(runs[1:], axis=-1) * 2_654_435_761 >> 7) % buckets
    return runs[0] + SYMBOLS * np.reshape(part, (-1, 1)), hashed


def _hidden(weights: Weights, letters: Array, part: int) -> Array:
    """(names, width): the features that enter the dropout layer."""
    single, runs = embedding_rows(letters, part, len(weights["runs.weight"]))
    spelled = weights["runs.weight"].take(runs.T, axis=0).sum(axis=0)
    inputs = weights["letters.weight"].take(single.T, axis=0) + spelled
    both = _states(weights, inputs, "l0"), _states(weights, inputs[::-1], "l0_reverse")
    pooled = [pool(states, axis=0) for pool in (np.max, np.mean) for states in both]
    features = np.hstack([*pooled, spelled.sum(axis=0)])
    return np.maximum(_by_name(features, weights["dense.weight"]) + weights["dense.bias"], 0)


def _states(weights: Weights, inputs: Array, direction: str) -> Array:
    """One direction's hidden states (steps, names, hidden), by the equations of torch's LSTM."""
    from_input, from_state, *biases = (
        weights[f"lstm.{kind}_{direction}"]
        for kind in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    matrix, bias = np.hstack([from_input, from_state]), np.add(*biases)
    state = cell = np.zeros((inputs.shape[1], from_state.shape[1]), np.float32)
    states = []
    for letter in inputs:
        gates = (_by_name(np.hstack([letter, state]), matrix) + bias).reshape(len(state), 4, -1)
        write, keep, candidate, read = np.ascontiguousarray(gates.swapaxes(0, 1))
        cell = _sigmoid(keep) * cell + _sigmoid(write) * np.tanh(candidate)
        states.append(state := _sigmoid(read) * np.tanh(cell))
    return np.stack(states)


def _mean_of_draws(weights: Weights, hidden: Array, part: int) -> Array:
    """(names, 2, groups). Each draw's dropout mask goes into the last layer's weights."""
    masked = weights[f"heads.{part}.weight"] * weights["masks"]
    every_draw = masked.reshape(-1, masked.shape[-1])
    logits = _by_name(hidden, every_draw).T.reshape(len(masked), 2, len(GROUPS), -1).copy()
    logits += weights[f"heads.{part}.bias"].reshape(2, len(GROUPS), 1)
    odds = np.exp(logits - logits.max(axis=2, keepdims=True))
    return (odds / odds.sum(axis=2, keepdims=True)).mean(axis=0).transpose(2, 0, 1)


def _by_name(rows: Array, matrix: Array) -> Array:
    """`rows @ matrix.T`, a row at a time. In one product, a row's rounding depends on its place."""
    return (rows[:, np.newaxis] @ np.ascontiguousarray(matrix.T))[:, 0]


def _sigmoid(x: Array) -> Array:
    """By way of tanh, which cannot overflow."""
    return 0.5 * np.tanh(0.5 * x) + 0.5
