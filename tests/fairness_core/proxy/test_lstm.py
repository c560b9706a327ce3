"""The name LSTM, in torch and in NumPy."""

import numpy as np
import pytest
import torch

from fairness_core.progress import silent
from fairness_core.proxy import Training, lstm
from fairness_core.proxy.lstm_training import NameLSTM, train_lstm

SETTINGS = Training(epochs=1, buckets=512)


def trained(threads):
    rng, before = np.random.default_rng(0), torch.get_num_threads()
    names = rng.integers(ord("A"), ord("Z") + 1, (2000, 7), np.uint8).view("S7")[:, 0].astype(str)
    targets = rng.dirichlet(np.ones(6), (2000, 2))
    torch.set_num_threads(threads)
    try:
        weights = train_lstm(names, np.arange(2000) % 2, targets, SETTINGS, silent)
        assert torch.get_num_threads() == threads
        return names, weights, lstm.predict(weights, names, 1)
    finally:
        torch.set_num_threads(before)


def test_the_number_of_threads_changes_no_prediction():
    np.testing.assert_array_equal(trained(1)[2], trained(3)[2])


def test_a_prediction_does_not_depend_on_the_other_names():
    names, weights, shares = trained(1)
    for some in ([5], [9, 2], np.random.default_rng(0).permutation(len(names))[:300]):
        np.testing.assert_array_equal(lstm.predict(weights, names[some], 1), shares[some])


@pytest.mark.parametrize("part", [0, 1])
def test_numpy_gives_the_mean_of_the_draws_that_torch_does(name_proxy, part):
    network = NameLSTM(name_proxy.settings).eval()
    network.load_state_dict({name: torch.tensor(each) for name, each in name_proxy.weights.items()})
    names = np.array(["O", "NG", "OKONKWO", "SZCZEPANSKI", "WOLFESCHLEGELSTEINHAUSENBERGER"])
    found = lstm.predict(name_proxy.weights, names, part)
    for letters, length, shares in zip(*lstm.encode(names), found, strict=True):
        hidden = network.hidden(letters[None, : length + lstm.RUN], np.array([part]))
        logits = network.heads[part](hidden * network.masks).unflatten(-1, (2, 6))
        np.testing.assert_allclose(shares, logits.softmax(-1).mean(0)[0].detach(), atol=1e-6)
