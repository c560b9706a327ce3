"""A character LSTM with MC dropout, from a name's spelling to its groups."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import nn

from fairness_core.data.table import Array
from fairness_core.progress import Progress
from fairness_core.proxy.groups import GROUPS
from fairness_core.proxy.settings import Training
from fairness_core.threads import on_cores, one_thread

MAX_LETTERS = 20
"""Longer names are cut. Fewer than one listed name in a thousand is longer."""
RUN = 5
"""A letter is embedded together with the runs of up to this many letters that end in it."""
RUN_DROPOUT = 0.2
"""In training only: a new name has runs that no other name had."""
WIDTH, LEARNING_RATE, TRAINING_BATCH, SCORING_BATCH = 96, 0.01, 512, 256
"""Judgements, like the two above: together they pass the held-out checks in little CPU time."""


class NameLSTM(nn.Module):
    """Group shares among census respondents and among voters, for surnames and first names.

    Dropout follows the recurrent pass, so all MC draws share that pass. Each draw is one fixed
    mask, stored with the weights, so a name's prediction never depends on other names.
    """

    masks: torch.Tensor

    def __init__(self, settings: Training) -> None:
        super().__init__()
        self.runs = nn.EmbeddingBag(settings.buckets, settings.embedding, mode="sum")
        self.letters = nn.Embedding(2 * 28, settings.embedding)
        self.lstm = nn.LSTM(settings.embedding, settings.hidden, bidirectional=True)
        self.dense = nn.Linear(4 * settings.hidden + settings.embedding, WIDTH)
        self.dropout = nn.Dropout(settings.dropout)
        self.heads = nn.ModuleList(nn.Linear(WIDTH, 2 * len(GROUPS)) for _ in range(2))
        self.register_buffer("masks", self.dropout(torch.ones(settings.draws, 1, WIDTH)))
        nn.init.normal_(self.runs.weight, std=0.02)
        nn.init.normal_(self.letters.weight, std=0.5)

    def forward(self, letters: torch.Tensor, part: torch.Tensor) -> torch.Tensor:
        """One draw of the logits (names, 2, groups), for names of one length."""
        hidden = self.dropout(self.hidden(letters, part))
        logits = torch.where(part[:, None] == 0, self.heads[0](hidden), self.heads[1](hidden))
        return logits.unflatten(-1, (2, len(GROUPS)))

    @torch.inference_mode()
    def shares(self, part: int, letters: torch.Tensor) -> torch.Tensor:
        """(names, 2, groups), averaged over the stored draws, whose masks go into the weights."""
        head, hidden = self.heads[part], self.hidden(letters, torch.full((len(letters),), part))
        assert isinstance(head, nn.Linear)
        logits = (head.weight * self.masks) @ hidden.T + head.bias[:, None]
        return logits.unflatten(1, (2, len(GROUPS))).softmax(2).mean(0).permute(2, 0, 1)

    def hidden(self, letters: torch.Tensor, part: torch.Tensor) -> torch.Tensor:
        """(names, WIDTH): the features that enter the dropout layer."""
        runs = [letters[:, RUN - 1 :]]
        for back in range(1, RUN):
            runs.append(runs[-1] + 28**back * letters[:, RUN - 1 - back : -back] + back)
        hashed = (torch.stack(runs[1:], dim=-1) * 2_654_435_761 >> 7) % self.runs.num_embeddings
        bags = hashed.flatten(0, 1)
        kept = nn.functional.dropout(torch.ones(bags.shape), RUN_DROPOUT) if self.training else None
        spelled = self.runs(bags, per_sample_weights=kept).unflatten(0, runs[0].shape)
        states, _ = self.lstm(
            (self.letters(runs[0] + 28 * part[:, None]) + spelled).transpose(0, 1)
        )
        # The runs also reach the dense layer directly, which lets the LSTM be small and quick.
        return self.dense(torch.cat([states.amax(0), states.mean(0), spelled.sum(1)], 1)).relu()


@one_thread()
def train_lstm(
    names: Array, parts: Array, targets: Array, settings: Training, progress: Progress
) -> dict[str, Array]:
    """Weights fitted to `targets` (names, 2, groups): shares, times how much each name counts."""
    letters, lengths = _encode(names)
    part, target = torch.tensor(parts), torch.tensor(targets, dtype=torch.float32)
    rng = np.random.default_rng(settings.seed)
    plan = []
    for _ in range(settings.epochs):
        batches = list(_batches(rng.permutation(len(names)), lengths, TRAINING_BATCH))
        plan += [batches[i] for i in rng.permutation(len(batches))]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        network = NameLSTM(settings)
        rest = [weight for weight in network.parameters() if weight is not network.runs.weight]
        optimiser = torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0.05, fused=True)
        # Long runs of letters would memorise the names unless they decayed fast.
        optimiser.add_param_group({"params": [network.runs.weight], "weight_decay": 0.4})
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser,
            LEARNING_RATE,
            total_steps=len(plan),
            pct_start=0.1,
            anneal_strategy="linear",
            cycle_momentum=False,
        )
        for step, rows in enumerate(plan):
            logits = network(letters[rows, : lengths[rows[0]] + RUN], part[rows])
            optimiser.zero_grad()
            (-(logits.log_softmax(-1) * target[rows]).sum() / TRAINING_BATCH).backward()
            optimiser.step()
            schedule.step()
            progress("Training the name LSTM", step + 1, len(plan))
    return {name: weight.numpy() for name, weight in network.state_dict().items()}


def load_lstm(weights: dict[str, Array], settings: Training) -> NameLSTM:
    with torch.random.fork_rng(devices=[]):
        network = NameLSTM(settings)
    network.load_state_dict({name: torch.tensor(weight) for name, weight in weights.items()})
    return network.eval()


@one_thread()
def predict(network: NameLSTM, names: Array, part: int) -> Array:
    """Shares (names, 2, groups), averaged over the MC-dropout draws."""
    letters, lengths = _encode(names)
    shares = np.empty((len(names), 2, len(GROUPS)))

    def score(rows: Array) -> Array:
        # Batches of one shape round alike, whichever names fill them.
        padded = letters.numpy()[np.resize(rows, SCORING_BATCH), : lengths[rows[0]] + RUN]
        return network.shares(part, torch.from_numpy(padded)).numpy()[: len(rows)]

    batches = list(_batches(np.arange(len(names)), lengths, SCORING_BATCH))
    for rows, found in zip(batches, on_cores(score, batches), strict=True):
        shares[rows] = found
    return shares


def _encode(names: Array) -> tuple[torch.Tensor, Array]:
    """Letters as 1 to 26, with 27 before the name and 0 after it; and each name's length."""
    codes = names.astype(f"S{MAX_LETTERS}").view(np.uint8).reshape(-1, MAX_LETTERS)
    letters = np.pad(codes % 32, ((0, 0), (RUN - 1, 1)), constant_values=(27, 0))
    return torch.tensor(letters, dtype=torch.int64), (codes > 0).sum(axis=1)


def _batches(rows: Array, lengths: Array, size: int) -> Iterator[Array]:
    """Names of one length go together, so that no padding is computed or learned."""
    for length in np.unique(lengths):
        alike = rows[lengths[rows] == length]
        yield from np.split(alike, range(size, len(alike), size))
