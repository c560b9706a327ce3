import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairness_core.sources import SET_ASIDE_FILE, RecordsSummary, read_records
from fairness_core.spec import parse_spec

COLUMNS = {
    "id": "policy_id",
    "surname": "last_name",
    "zip": "zip",
    "date": "quoted_on",
    "truth": "had_claim",
    "features": ["miles", "territory"],
}


@pytest.fixture
def book():
    rng, rows = np.random.default_rng(0), 120
    surnames = ["Núñez", "Peña", "O’Brien", "NULL", "NA", "NAN", "de la Cruz", "Smith, Jr."]
    return pd.DataFrame(
        {
            "policy_id": np.arange(rows) + 70_000,
            "last_name": rng.choice(surnames, rows),
            "zip": rng.choice(["02134", "00601", "60629"], rows),
            "quoted_on": pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(rows) % 59, "D"),
            "miles": rng.integers(500, 30_000, rows),
            "territory": rng.choice(["urban", "rural"], rows),
            "had_claim": rng.integers(2, size=rows),
            "premium": rng.normal(1200, 300, rows).round(2),
        }
    )


@dataclass
class Read:
    summary: RecordsSummary
    out: Path

    @property
    def rows(self):
        return pd.concat(map(pd.read_parquet, sorted(self.out.glob("*/part-*"))), ignore_index=True)

    @property
    def set_aside(self):
        return pd.read_parquet(self.out / SET_ASIDE_FILE)

    @property
    def hashes(self):
        return {name: period.hashes for name, period in self.summary.periods.items()}

    @property
    def notices(self):
        return "\n".join(self.summary.notices)


@pytest.fixture
def settings():
    def settings(columns=(), outcome=(), **more):
        return parse_spec(
            {
                "name": "test",
                "records": "in",
                "columns": COLUMNS | dict(columns),
                "outcome": {"column": "premium", "favourable": "low", **dict(outcome)},
                **more,
            }
        )

    return settings


@pytest.fixture
def read(tmp_path, settings):
    """Reads files by name, each a frame, text, bytes or a function that writes to a path."""
    numbers = itertools.count()

    def read(contents, /, **more):
        base = tmp_path / str(next(numbers))
        for name, content in (
            contents if isinstance(contents, dict) else {"a.csv": contents}
        ).items():
            path = base / "in" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, pd.DataFrame):
                content.to_csv(path, index=False)
            elif callable(content):
                content(path)
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Read(read_records(settings(**more), base, base / "out"), base / "out")

    return read
