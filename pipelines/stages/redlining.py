"""The stage that compares where the lender lends with where its peers do."""

import os
from pathlib import Path
from typing import Any

from fairness_core.redlining_results import RedliningResult
from fairness_core.sources.listing import expand
from fairness_core.sources.used_columns import market_columns
from pipelines.failures import UnsettledError
from pipelines.stages import people
from pipelines.store.entries import Entry, Output
from pipelines.store.intake import intake
from pipelines.store.stage import stage
from pipelines.store.work import Work

WHOLE = "markets"
"""The folder with the result for all years, from which each period takes its own."""


def _files(work: Work) -> dict[str, Path]:
    """The peers' files, or else the audit's own, by name."""
    audit, settings = work.audit, work.audit.spec.redlining
    if not (settings and settings.peers):
        return {name: audit.base / name for name in audit.stamps}
    base = audit.registration.settings.parent
    return {Path(os.path.relpath(p, base)).as_posix(): p for p in expand(settings.peers, base)}


def _stamp(path: Path) -> tuple[int, int, int] | None:
    """None for a missing file, of which reading it will tell."""
    stat = path.stat() if path.is_file() else None
    return stat and (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


def _inputs(work: Work) -> dict[str, Any]:
    spec, base = work.audit.spec, work.audit.registration.settings.parent
    shapes = spec.redlining and spec.redlining.shapes
    settings = spec.model_dump(include={"redlining", "policy", "files", "missing"})
    return {
        "settings": [settings, market_columns(spec), spec.columns.date],
        "files": {name: _stamp(path) for name, path in _files(work).items()},
        "shapes": shapes and _stamp(base / Path(shapes).expanduser()),
    }


def _whole(work: Work) -> RedliningResult:
    """The files are read once, for all periods."""
    inputs, spec = _inputs(work), work.audit.spec

    def compare(out: Path) -> Output:
        from fairness_core.sources.market import read_market
        from fairness_core.verdicts.redlining import compare_with_peers

        market = read_market(spec, _files(work), work.progress)
        found = compare_with_peers(market, spec, work.audit.registration.settings.parent)
        if _inputs(work) != inputs:
            raise UnsettledError("A file of peers changed while it was being read. Run again.")
        return Output(found)

    entry = Entry.keyed(work.audit.store / WHOLE, {"code": redlining.code_version, **inputs})
    entry.make(compare)
    return entry.result(RedliningResult)


@stage(
    by_question=False,
    needs=(intake,),
    inputs=_inputs,
    load=people.result_loader(RedliningResult),
    content=lambda entry: entry.content,
)
def redlining(work: Work, out: Path) -> Output:
    """One row per market and basis: the lender's share of minority tracts, against its peers'."""
    found, _ = people.run_step(work, redlining, markets=_whole(work))
    facts = {
        "markets": len({(row.market, row.period) for row in found.markets}),
        "comparisons tested": sum(row.assessed for row in found.markets),
        "disparities": sum(row.verdict == "disparity" for row in found.markets),
    }
    return Output(found, facts={**facts})
