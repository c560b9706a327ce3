"""The stages that all audits of a home share: from census files to the trained proxy."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from fairness_core import proxy
from fairness_core.errors import InputError
from pipelines.store.entries import Output, file_digest
from pipelines.store.stage import stage
from pipelines.store.work import SharedWork

if TYPE_CHECKING:
    import pandas as pd

TABLE_FILE = "table.parquet"


def name_files(work: SharedWork) -> "proxy.NameFiles":
    home = work.home
    own = {key: home.root / path.expanduser() for key, path in home.settings.census.items()}
    for key, path in own.items():
        if not path.is_file():
            raise InputError(f"{home.settings_file}: census.{key} names {path}, which is no file.")
    return proxy.NameFiles(**own)


def training(work: SharedWork) -> "proxy.Training":
    try:
        return proxy.Training.model_validate(work.home.settings.name_proxy)
    except ValidationError as error:
        raise work.home.refusal(error, "name_proxy") from None


def _digests(files: Mapping[str, Path]) -> dict[str, Any]:
    return {role: file_digest(path) for role, path in files.items()}


def _listing(files: Mapping[str, Path]) -> Output:
    return Output(facts={path.name: file_digest(path) for path in files.values()})


def _table(folder: Path) -> "pd.DataFrame":
    import pandas as pd

    return pd.read_parquet(folder / TABLE_FILE)


@stage(scope="shared", inputs=lambda work: _digests(vars(name_files(work))))
def census_name_files(work: SharedWork, out: Path) -> Output:
    """The Census Bureau's surname and first-name files and the voter lists, by SHA-256."""
    return _listing(vars(name_files(work)))


@stage(
    scope="shared",
    needs=(census_name_files,),
    inputs=lambda work: work.keys(census_name_files),
)
def name_tables(work: SharedWork, out: Path) -> Output:
    """One row per listed name and source, with its count and each group's share."""
    from fairness_core.expectations import name_tables_are_valid
    from pipelines.defs.expectations import validate

    tables = proxy.build_name_tables(name_files(work))
    tables.to_parquet(out / TABLE_FILE)
    return Output(checks=[name_tables_are_valid(tables, validate)], facts={"rows": len(tables)})


@stage(
    scope="shared",
    needs=(name_tables,),
    inputs=lambda work: {"training": training(work), **work.keys(name_tables)},
    load=lambda work, entry: load_proxy(work)[0],
)
def name_proxy(work: SharedWork, out: Path) -> Output:
    """The character LSTM trained on the name tables, and the tables shrunk toward it."""
    trained = proxy.cached_proxy(name_files(work), training(work), work.progress)
    trained.save(out)
    closed = {f"{h.part} distance closed": h.distance_closed for h in trained.quality.held_out}
    return Output(checks=trained.quality.checks, facts={**closed})


@stage(scope="shared", inputs=lambda work: _digests(proxy.GEOGRAPHY_FILES))
def census_geography_files(work: SharedWork, out: Path) -> Output:
    """The Census Bureau's 2020 counts of adults by ZIP code area and by tract, by SHA-256."""
    return _listing(proxy.GEOGRAPHY_FILES)


@stage(
    scope="shared",
    needs=(census_geography_files,),
    inputs=lambda work: work.keys(census_geography_files),
    load=lambda work, entry: load_proxy(work)[1],
)
def geography_table(work: SharedWork, out: Path) -> Output:
    """One row per ZIP code area or tract, with each group's adults."""
    from fairness_core.expectations import geography_is_valid
    from pipelines.defs.expectations import validate

    geography = proxy.build_geography()
    geography.to_parquet(out / TABLE_FILE)
    return Output(checks=[geography_is_valid(geography, validate)], facts={"rows": len(geography)})


def load_proxy(work: SharedWork) -> tuple["proxy.NameProxy", "pd.DataFrame"]:
    """The trained proxy and the geography table."""
    return _load_proxy(work.get(name_proxy).folder, work.get(geography_table).folder)


@lru_cache(maxsize=1)
def _load_proxy(trained: Path, geography: Path) -> tuple["proxy.NameProxy", "pd.DataFrame"]:
    return proxy.NameProxy.load(trained), _table(geography)
