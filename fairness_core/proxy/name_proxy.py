"""The trained name proxy: the blended lists and the LSTM, and how they are stored."""

from dataclasses import dataclass, fields
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save

from fairness_core.checks import at_least, at_most
from fairness_core.data.columns import FIRST_NAME, SURNAME
from fairness_core.data.table import Array
from fairness_core.expectations import name_tables_are_valid
from fairness_core.progress import Progress, silent
from fairness_core.proxy import lstm
from fairness_core.proxy.blend import Lexicon, blend
from fairness_core.proxy.cfpb import SurnameList
from fairness_core.proxy.diagnostics import HeldOutNames, NameQuality
from fairness_core.proxy.name_lists import NameLists
from fairness_core.proxy.settings import Training
from fairness_core.results import Result
from fairness_core.threads import one_thread

PARTS = [SURNAME, FIRST_NAME]
MANIFEST = "name_proxy.json"
MAX_HELD_OUT_ERROR = 0.03
"""A judgement: half again the 0.02 that full training reaches on the bundled lists."""


class _Manifest(Result):
    format: Literal[1] = 1
    settings: Training
    quality: NameQuality


@dataclass(frozen=True, eq=False)
class NameProxy:
    """The trained name proxy, which gives P(name | group) from name lists and a character LSTM.

    Get one from `train` or `load`, and pass it to `audit` as `name_proxy`. Only training it
    needs torch.

    Example:
        >>> from tempfile import TemporaryDirectory
        >>> from fairness_core.proxy import Training, build_name_tables
        >>> trained = NameProxy.train(build_name_tables(), Training.quick())  # a toy, in seconds
        >>> with TemporaryDirectory() as folder:
        ...     trained.save(Path(folder))
        ...     NameProxy.load(Path(folder)).quality == trained.quality
        True
    """

    lexicons: dict[str, Lexicon]
    cfpb: SurnameList
    weights: dict[str, Array]
    settings: Training
    quality: NameQuality
    folder: Path | None = None
    """Where it was loaded from."""

    @classmethod
    @one_thread()
    def train(
        cls, tables: pd.DataFrame, settings: Training | None = None, progress: Progress = silent
    ) -> "NameProxy":
        """Train the LSTM, measure it on held-out names, and blend it with the lists.

        Args:
            tables: The name lists, from `fairness_core.proxy.build_name_tables()`.
            settings: The LSTM's size and training. The default takes a minute or two.
            progress: Called with a label, the steps done and the steps in all.

        Returns:
            The proxy. Its `quality` holds the held-out calibration, and the checks on it.
        """
        from fairness_core.proxy.lstm_training import train_lstm

        settings = settings or Training()
        sources = [NameLists.of(tables, part) for part in PARTS]
        seen = [_seen(each, settings.max_names) for each in sources]
        fitted = [rows & ~each.held_out for each, rows in zip(sources, seen, strict=True)]
        weights = train_lstm(
            np.concatenate([each.names[rows] for each, rows in zip(sources, fitted, strict=True)]),
            np.repeat(range(len(PARTS)), [rows.sum() for rows in fitted]),
            np.vstack([each.targets()[rows] for each, rows in zip(sources, fitted, strict=True)]),
            settings,
            progress,
        )
        lexicons, held_out = {}, []
        for part, (each, rows) in enumerate(zip(sources, seen, strict=True)):
            progress("Blending the name lists", part, len(PARTS))
            predicted = lstm.predict(weights, each.names[rows], part)
            shares = np.tile(predicted.mean(axis=0), (len(rows), 1, 1))
            shares[rows] = predicted
            tested = rows & each.held_out & each.rare
            held_out.append(each.measure(shares[tested, 0], tested))
            lexicons[each.part] = blend(each, shares, rows & each.held_out)
        progress("Blending the name lists", len(PARTS), len(PARTS))
        quality = _judge(tables, held_out, settings)
        return cls(lexicons, SurnameList.of(tables), weights, settings, quality)

    def predict(self, names: Array, part: str) -> Array:
        """The LSTM's shares (names, 2, groups) for cleaned names: in the nation, among voters."""
        return lstm.predict(self.weights, names, PARTS.index(part))

    def save(self, folder: Path) -> None:
        """Write the proxy as safetensors and JSON, for `load`.

        Args:
            folder: Where to write. It is made if it is missing.
        """
        folder.mkdir(parents=True, exist_ok=True)
        stored = {"lstm": self.weights}
        tables: dict[str, Lexicon | SurnameList] = {**self.lexicons, "cfpb": self.cfpb}
        for name, table in tables.items():
            stored[name] = {field.name: getattr(table, field.name) for field in fields(table)}
        for name, arrays in stored.items():
            packed = {key: np.ascontiguousarray(array) for key, array in arrays.items()}
            (folder / f"{name}.safetensors").write_bytes(save(packed))
        manifest = _Manifest(settings=self.settings, quality=self.quality)
        (folder / MANIFEST).write_text(manifest.model_dump_json(indent=1))

    @staticmethod
    def load(folder: Path) -> "NameProxy":
        """Read a proxy that `save` wrote.

        Args:
            folder: The one that was given to `save`.

        Returns:
            The proxy.
        """
        return _load(folder.resolve(), (folder / MANIFEST).stat().st_mtime_ns)

    def __reduce__(self) -> tuple[Any, ...]:
        # A cluster's workers read the folder once, and are not sent 40 MB with every block.
        if self.folder:
            return NameProxy.load, (self.folder,)
        return NameProxy, (self.lexicons, self.cfpb, self.weights, self.settings, self.quality)


@lru_cache(maxsize=1)
def _load(folder: Path, written: int) -> NameProxy:
    manifest = _Manifest.model_validate_json((folder / MANIFEST).read_text())
    return NameProxy(
        {part: Lexicon(**load_file(folder / f"{part}.safetensors")) for part in PARTS},
        SurnameList(**load_file(folder / "cfpb.safetensors")),
        load_file(folder / "lstm.safetensors"),
        manifest.settings,
        manifest.quality,
        folder,
    )


def _seen(sources: NameLists, limit: int | None) -> Array:
    """About `limit` names, or all. The hash's last digit is left for choosing the held-out ones."""
    return sources.keys // 10 % len(sources.keys) < (limit or len(sources.keys))


def _judge(tables: pd.DataFrame, held_out: list[HeldOutNames], settings: Training) -> NameQuality:
    skill = min(each.distance_closed for each in held_out)
    error = max(group.calibration_error or 0 for each in held_out for group in each.groups)
    checks = [
        name_tables_are_valid(tables),
        at_least("held_out_skill", skill, settings.min_distance_closed),
        at_most("held_out_calibration", error, MAX_HELD_OUT_ERROR),
    ]
    return NameQuality(held_out=held_out, checks=checks)
