"""Commands that build part of an audit on request, for one period and one question."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from fairness_core import sources
from fairness_core.errors import InputError
from fairness_core.progress import Progress
from fairness_core.remedies.lists import require_ids
from fairness_core.report import Report
from fairness_core.sources.listing import would_list
from pipelines.cli.console import say
from pipelines.cli.export import check_destination, write_file
from pipelines.cli.runs import Launch, catch_up, lazy_launcher, read_and_register
from pipelines.failures import StepError
from pipelines.plan import Task, due
from pipelines.publish import delivery
from pipelines.stages import ON_DEMAND, estimates
from pipelines.stages.people import records, step_argument
from pipelines.stages.reports import CURRENT, REPORT_FILE, report
from pipelines.store.audit import Audit
from pipelines.store.entries import Entry
from pipelines.store.home import Home
from pipelines.store.stage import Stage
from pipelines.store.work import Work

if TYPE_CHECKING:
    import pandas as pd

    from fairness_core.data.sample import Sample
    from fairness_core.membership.model import Membership


@dataclass(frozen=True)
class OnDemand:
    """One period and question of an audit, and the means to run its stages."""

    work: Work
    launch: Launch

    def make(self, stage: Stage) -> Entry:
        """Build the stage and everything upstream of it, in runs that the UI shows."""
        work = self.work
        chain = [*work.lineage(stage), stage]
        for on_demand in (False, True):
            stages = (each for each in chain if (each in ON_DEMAND) == on_demand)
            pending = due(
                work, [each.for_question(work.question if work.slug else None) for each in stages]
            )
            if failed := pending and self.launch(Task(pending, work.period, on_demand)):
                raise StepError(work.block_reason(*chain)) if failed.blocked else failed.error
        return work.get(stage)

    def fitted(self) -> tuple["Sample", "Membership"]:
        self.make(estimates.membership)
        return step_argument(self.work, "sample"), step_argument(self.work, "membership")

    def publish(self) -> tuple[Report, Path]:
        """The period's report, with a section for what has been made, and its folder."""
        whole = replace(self.work, question=None)
        catch_up(whole.at(""), [whole], self.launch)
        made = Report.load(self.make(report).folder / REPORT_FILE)
        return made, self.work.folder(report) / CURRENT

    def listing(self, names: Sequence[str] = ()) -> AbstractContextManager["sources.Listing"]:
        """The period's files, read again for their ids and the columns in `names`."""
        audit, period = self.work.audit, self.work.period
        hashes = self.work.get(records).result(sources.PeriodRecords).hashes
        names = [*filter(None, [audit.spec.columns.id]), *names]
        return sources.listing_of(audit.spec, audit.base, period, names, hashes, audit.progress)

    def check_export(self, folder: Path) -> None:
        """An exported rule must outlive the home's pruning, and not be read back as records."""
        from fairness_core.report.rule_files import FILES, check_folder

        audit = self.work.audit
        if folder.resolve().is_relative_to(audit.home.root.resolve()):
            raise InputError(f"{folder} is in the home. Name a folder elsewhere.")
        check_folder(folder)
        paths = () if audit.spec.source else (folder / name for name in FILES)
        if any(would_list(audit.spec.records, audit.base, path) for path in paths):
            raise InputError(f"{folder} would be read as records. Name a folder elsewhere.")

    def write_list(self, listed: "pd.DataFrame", path: Path) -> None:
        import pyarrow as pa

        write_file([pa.RecordBatch.from_pandas(listed, preserve_index=False)], path)
        name = self.work.spec.columns.id
        if name in listed and (blank := (listed[name] == "").sum()):
            say(f'Note: "{name}" is empty in {blank:,} of the listed records.')


@contextmanager
def on_demand(
    home: Home,
    path: Path,
    progress: Progress,
    period: str | None = None,
    outcome: str | None = None,
    attribute: str | None = None,
    output: Path | None = None,
    *,
    by_line: bool = False,
) -> Iterator[OnDemand]:
    """Open an audit at a period and a question: by default the newest and the first.

    `output` is the file for a list of records. It is checked before any work is done. The list
    needs ids, unless `by_line` lets it name a record by its file and line.
    """
    audit = Audit.load(home, path, progress, wait="brief")
    audit.require_unique_name(home.audits())
    work, question = Work.on(audit), audit.spec.question_about(outcome, attribute)
    if output:
        if not by_line:
            require_ids(audit.spec)
        _check_output(audit, output)
    try:
        with audit.in_use(), ExitStack() as stack:
            launch = lazy_launcher(work, stack)
            work = replace(read_and_register(work, period, launch)[-1], question=question)
            if work.slug:
                say(f"{audit.spec.name}, {work.period}: {work.slug}")
            yield OnDemand(work, launch)
    finally:
        delivery.deliver(audit)


def _check_output(audit: Audit, output: Path) -> None:
    """A list of people must not be shared with the reports, or be read back as records."""
    if output.resolve().is_relative_to(audit.home.root.resolve()):
        raise InputError(f"{output} is in the home, which never holds ids. Name a file elsewhere.")
    check_destination(output, sources.find_files(audit.spec, audit.base))
    if not audit.spec.source and would_list(audit.spec.records, audit.base, output):
        raise InputError(f"{output} would be read as records of the audit. Name a file elsewhere.")
