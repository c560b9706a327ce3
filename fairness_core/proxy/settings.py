"""What the proxy is made from: its files, and how its LSTM is trained."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from disparity_audit_data import FOLDER
from fairness_core.data.columns import TRACT, ZIP
from fairness_core.toml_settings import Section

GEOGRAPHY_FILES = {
    ZIP: FOLDER / "census_2020_zcta_adults.csv.gz",
    TRACT: FOLDER / "census_2020_tract_adults.csv.gz",
}


@dataclass(frozen=True)
class NameFiles:
    """Where the name lists are. The first three may be any Bureau file, as CSV or a workbook."""

    surnames: Path = FOLDER / "census_2020_surnames.csv.gz"
    first_names: Path = FOLDER / "census_2020_first_names.csv.gz"
    earlier_surnames: Path = FOLDER / "census_2010_surnames.csv.gz"
    voter_surnames: Path = FOLDER / "rosenman_last_names.csv.gz"
    voter_first_names: Path = FOLDER / "rosenman_first_names.csv.gz"


class Training(Section):
    """The LSTM's size and training. The same settings and tables give the same weights."""

    seed: int = Field(0, ge=0)
    epochs: int = Field(3, ge=1)
    embedding: int = Field(16, ge=1)
    hidden: int = Field(16, ge=1)
    buckets: int = Field(131_072, ge=64)
    """How many embeddings the runs of one to five letters are hashed into."""
    dropout: float = Field(0.1, gt=0, lt=1)
    draws: int = Field(8, ge=1)
    """How many MC-dropout draws a prediction averages."""
    max_names: int | None = Field(None, ge=2000)
    """Let the LSTM see only this many surnames and first names, which suits tests only."""
    min_distance_closed: float = 0.35
    """Below this `distance_closed`, training has failed. A judgement: sound ones reach 0.45."""

    @classmethod
    def quick(cls) -> "Training":
        """A poor LSTM in seconds, for tests. Listed names are scored almost as well as ever."""
        return cls(epochs=2, hidden=8, buckets=4096, max_names=15_000, min_distance_closed=0.0)
