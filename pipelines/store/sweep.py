"""Deleting stored work that an audit's present inputs no longer lead to."""

import shutil
from contextlib import suppress

from filelock import Timeout

from fairness_core.sources import Conventions
from pipelines.store.intake import file_entry
from pipelines.store.stage import Stage
from pipelines.store.work import Work


def sweep(work: Work, stages: list[Stage]) -> None:
    """Nothing goes while a run uses the store, or while a key is provisional. No report goes."""
    audit = work.audit
    with suppress(Timeout), audit.lock.write_lock(blocking=False):
        periods = work.periods()
        if not all(each.made(stage) for each in periods for stage in stages if stage.content):
            return
        live = {each.entry(stage).folder for each in periods for stage in stages}
        live |= {file_entry(work, name, Conventions()).folder for name in audit.stamps}
        live |= {file_entry(work, n, f.conventions).folder for n, f in work.intake.read.items()}
        live.add(audit.base)
        parents = [audit.store / levels for levels in ("*", "*/*", "*/*/*")]
        parents += [work.folder(stage) for stage in stages if stage.scope == "audit"]
        for parent in parents:
            pattern = parent.relative_to(audit.home.root) / ("[0-9a-f]" * 20)
            for folder in set(audit.home.root.glob(str(pattern))) - live:
                shutil.rmtree(folder, ignore_errors=True)
