"""Training the character LSTM with MC dropout, in torch. `lstm` applies its weights."""

import numpy as np
import torch
from torch import nn

from fairness_core.data.table import Array
from fairness_core.progress import Progress
from fairness_core.proxy.groups import GROUPS
from fairness_core.proxy.lstm import RUN, SYMBOLS, batches_by_length, embedding_rows, encode
from fairness_core.proxy.settings import Training
from fairness_core.threads import one_thread

RUN_DROPOUT = 0.2
"""In training only: a new name has runs that no other name had."""
WIDTH, LEARNING_RATE, TRAINING_BATCH = 96, 0.01, 512
"""Judgements, like the one above: together they pass the held-out checks in little CPU time."""


class NameLSTM(nn.Module):
    """Group shares among census respondents and among voters, for surnames and first names.

    Dropout follows the recurrent pass, so all MC draws share that pass. Each draw is one fixed
    mask, stored with the weights, so a name's prediction never depends on other names.
    """

    masks: torch.Tensor

    def __init__(self, settings: Training) -> None:
        super().__init__()
        self.runs = nn.EmbeddingBag(settings.buckets, settings.embedding, mode="sum")
        self.letters = nn.Embedding(2 * SYMBOLS, settings.embedding)
        self.lstm = nn.LSTM(settings.embedding, settings.hidden, bidirectional=True)
        self.dense = nn.Linear(4 * settings.hidden + settings.embedding, WIDTH)
        self.dropout = nn.Dropout(settings.dropout)
        self.heads = nn.ModuleList(nn.Linear(WIDTH, 2 * len(GROUPS)) for _ in range(2))
        self.register_buffer("masks", self.dropout(torch.ones(settings.draws, 1, WIDTH)))
        nn.init.normal_(self.runs.weight, std=0.02)
        nn.init.normal_(self.letters.weight, std=0.5)

    def forward(self, letters: Array, parts: Array) -> torch.Tensor:
        """One draw of the logits (names, 2, groups), for names of one length."""
        hidden, surname = self.dropout(self.hidden(letters, parts)), torch.from_numpy(parts == 0)
        logits = torch.where(surname[:, None], self.heads[0](hidden), self.heads[1](hidden))
        return logits.unflatten(-1, (2, len(GROUPS)))

    def hidden(self, letters: Array, parts: Array) -> torch.Tensor:
        """(names, WIDTH): the features that enter the dropout layer."""
        rows = embedding_rows(letters, parts, self.runs.num_embeddings)
        single, runs = map(torch.from_numpy, rows)
        bags = runs.flatten(0, 1)
        kept = nn.functional.dropout(torch.ones(bags.shape), RUN_DROPOUT) if self.training else None
        spelled = self.runs(bags, per_sample_weights=kept).unflatten(0, single.shape)
        states, _ = self.lstm((self.letters(single) + spelled).transpose(0, 1))
        # The runs also reach the dense layer directly, which lets the LSTM be small and quick.
        return self.dense(torch.cat([states.amax(0), states.mean(0), spelled.sum(1)], 1)).relu()


@one_thread()
def train_lstm(
    names: Array, parts: Array, targets: Array, settings: Training, progress: Progress
) -> dict[str, Array]:
    """Weights fitted to `targets` (names, 2, groups): shares, times how much each name counts."""
    letters, lengths = encode(names)
    target = torch.tensor(targets, dtype=torch.float32)
    rng = np.random.default_rng(settings.seed)
    plan = []
    for _ in range(settings.epochs):
        batches = list(batches_by_length(rng.permutation(len(names)), lengths, TRAINING_BATCH))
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
            logits = network(letters[rows, : lengths[rows[0]] + RUN], parts[rows])
            optimiser.zero_grad()
            (-(logits.log_softmax(-1) * target[rows]).sum() / TRAINING_BATCH).backward()
            optimiser.step()
            schedule.step()
            progress("Training the name LSTM", step + 1, len(plan))
    return {name: weight.numpy() for name, weight in network.state_dict().items()}
