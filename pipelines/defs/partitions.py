"""Keeping an audit's Dagster partitions in step with the periods of its records."""

import dagster as dg

from pipelines import plan
from pipelines.defs.names import partitions_name
from pipelines.stages.reports import report
from pipelines.store.work import Work


def add_periods(instance: dg.DagsterInstance, work: Work) -> None:
    name = partitions_name(work.audit.registration)
    if work.home.embedded and not instance.get_dynamic_partitions(name):
        plan.forget_history(work)  # it was that of another Dagster instance
    instance.add_dynamic_partitions(name, work.intake.periods)


def drop_periods(instance: dg.DagsterInstance, work: Work) -> None:
    """Those that the records no longer have.

    An asset's overview shows its latest event, which may be a dropped period's. So the newest
    period with a report is entered in the history again, from the store.
    """
    name = partitions_name(work.audit.registration)
    gone = sorted(set(instance.get_dynamic_partitions(name)) - set(work.intake.periods))
    if not gone:
        return
    reported = [p for p in work.periods() if any(q.entry(report).whole for q in p.questions())]
    for each in [*map(work.at, gone), *reported[-1:]]:
        plan.record_again(each)
    for period in gone:
        instance.delete_dynamic_partition(name, period)
