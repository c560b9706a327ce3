"""The name LSTM, whatever the number of threads."""

import numpy as np
import torch

from fairness_core.progress import silent
from fairness_core.proxy import Training, lstm

SETTINGS = Training(epochs=1, buckets=512)


def trained(threads):
    rng, before = np.random.default_rng(0), torch.get_num_threads()
    names = rng.integers(ord("A"), ord("Z") + 1, (2000, 7), np.uint8).view("S7")[:, 0].astype(str)
    targets = rng.dirichlet(np.ones(6), (2000, 2))
    torch.set_num_threads(threads)
    try:
        weights = lstm.train_lstm(names, np.arange(2000) % 2, targets, SETTINGS, silent)
        assert torch.get_num_threads() == threads
        network = lstm.load_lstm(weights, SETTINGS)
        return names, network, lstm.predict(network, names, 1)
    finally:
        torch.set_num_threads(before)


def test_the_number_of_threads_changes_no_prediction():
    np.testing.assert_array_equal(trained(1)[2], trained(3)[2])


def test_a_prediction_is_the_mean_of_the_stored_draws():
    names, network, shares = trained(1)
    letters = lstm._encode(names)[0][:, : 7 + lstm.RUN]
    logits = network.heads[1](network.hidden(letters, torch.ones(2000, dtype=int)) * network.masks)
    np.testing.assert_allclose(
        shares, logits.unflatten(-1, (2, 6)).softmax(-1).mean(0).detach(), atol=1e-6
    )
