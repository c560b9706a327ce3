"""The settings of the proxy, the network, the quantifier and the remedies."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import (
    Field,
    field_validator,
)

from fairness_core.errors import InputError
from fairness_core.group_words import PROXY_GROUPS, match_group
from fairness_core.spelling import listing
from fairness_core.toml_settings import Choice, Section, Texts


class Proxy(Section):
    """How names and places become probabilities."""

    method: Annotated[Literal["blend", "cfpb", "lstm"], Choice] = "blend"
    """All tables and the LSTM; the CFPB's plain BISG recipe, without its surnames from 2000 or its
    block groups; or the LSTM alone."""
    shares: dict[str, float] | None = None
    """Each group's share of the records, if known. Otherwise the shares are estimated."""
    made_from: Annotated[Literal["unknown", "names", "names_and_place"], Choice] = "unknown"
    """Vouches that columns.probabilities are calibrated, and used no place ("names") or that of
    columns.zip or columns.tract ("names_and_place"). Otherwise they give no all-clear."""

    @field_validator("shares")
    @classmethod
    def _add_up(cls, given: dict[str, float] | None) -> dict[str, float] | None:
        if given is None:
            return None
        shares = dict.fromkeys(PROXY_GROUPS, 0.0)
        for word, share in given.items():
            shares[one_of("proxy.shares", word, PROXY_GROUPS)] += share
        total = sum(shares.values())
        if min(given.values(), default=0) < 0:
            raise ValueError("proxy.shares cannot be below zero.")
        # Six shares that were each rounded to a whole percent are seldom off by more than this.
        if min(abs(total - 1), abs(total / 100 - 1)) > 0.02:
            raise ValueError(f"proxy.shares add up to {total:g}, not to 1 or 100.")
        # Shares that are already whole stay as they are, so that reading twice changes nothing.
        scale = 1 if abs(total - 1) < 1e-9 else total
        return {group: share / scale for group, share in shares.items()}


class Model(Section):
    """The Bayesian Tarnet and its MC-dropout sample tables."""

    rule: Annotated[Literal["mixture", "paper"], Choice] = "mixture"
    """ "paper" trains on drawn labels, which erases disparity; it is there for comparison."""
    draws: int = Field(100, ge=2, le=1000)
    """How many MC-dropout draws are made."""
    sample_rows: int = Field(1000, ge=0, le=20_000)
    """How many rows keep every draw."""
    max_draw_rows: int = Field(250_000, ge=250_000)
    """The draws are made for a sample of about this many rows. No verdict uses them."""
    max_train_rows: int = Field(200_000, ge=1000)
    """The network trains on a sample of at most this many rows. Estimates use all rows."""
    max_epochs: int = Field(80, ge=1)
    """Training stops here if early stopping has not come first."""
    dropout: float = Field(0.05, gt=0, lt=1)
    """The share of units dropped, in training and in each draw."""
    balance: float = Field(0.01, ge=0)
    """The weight of the Wasserstein term."""
    device: Annotated[Literal["auto", "cpu", "cuda"], Choice] = "auto"
    """Where the network runs. The default is a GPU if there is one."""


class Shift(Section):
    """How true rates are estimated before the truth arrives."""

    quantifier: Annotated[Literal["em", "scaled_average"], Choice] = "em"
    """Expectation maximisation, or the paper's scaled probability average."""
    history: int = Field(6, ge=1, le=60)
    """How many earlier periods, at most, the quantifier learns from."""


class Alternatives(Section):
    """The search for a less discriminatory way to decide."""

    tolerance: float = Field(0.01, ge=0, le=1)
    """How much performance an alternative may give up and still be recommended."""
    challengers: Texts = ()
    """Columns that hold the scores of your own candidate models."""


class Survey(Section):
    """Whom to ask for their group."""

    size: int = Field(500, ge=1)
    """How many people are drawn."""
    groups: Texts = ()
    """The groups whose gaps the list is made for. The default is all that names can find."""

    def unless(self, size: int | None, groups: Sequence[str]) -> "Survey":
        """These settings, but for what a command or a caller gives in their place."""
        if size is not None and size < 1:
            raise InputError(f"A survey needs at least one person to ask, not {size}.")
        return Survey(size=size or self.size, groups=tuple(groups) or self.groups)


def one_of(key: str, word: str, groups: tuple[str, ...]) -> str:
    """The group that `word` means, where the setting `key` has it."""
    if group := match_group(word, groups):
        return group
    raise ValueError(f'{key} has "{word}", but the groups are {listing(groups)}.')
