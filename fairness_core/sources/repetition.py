"""Whether many rows seem to be of the same people, which the intervals would have to allow for."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fairness_core.checks import at_most
from fairness_core.data import columns as c
from fairness_core.results import Check
from fairness_core.spec import AuditSpec

_PROBES = 1000
"""How many surnames are followed through the period. They give the share to a few points."""
_HEAVY = 0.2
"""With a fifth of the rows repeats, alike in outcome, a 95% interval covers about 90%."""
_ENOUGH = 100  # A judgement: in fewer rows, a fifth may repeat by chance.


def check_repetition(spec: AuditSpec, parts: Sequence[Path]) -> list[Check]:
    """A failed check if names and places repeat far more than chance would have them, or none."""
    named = vars(spec.columns)
    keys = [key for key in (c.SURNAME, c.FULL_NAME, c.FIRST_NAME, c.TRACT, c.ZIP) if named[key]]
    if spec.columns.cluster or not spec.columns.has_names or len(keys) < 2 or not parts:
        return []
    rng, probes, found = np.random.default_rng(0), None, []
    for part in parts:
        block = pq.ParquetFile(part, read_dictionary=keys).read(keys).combine_chunks()
        names = block[keys[0]].chunk(0)
        if probes is None:
            probes = names.dictionary.take(rng.permutation(len(names.dictionary))[:_PROBES])
            probes = probes[: max(_PROBES // len(parts), _ENOUGH)]
        block = block.filter(pc.is_in(names.dictionary, probes).take(names.indices))
        found.append(block.cast(pa.schema(dict.fromkeys(keys, pa.string()))))
    people = pa.concat_tables(found)
    if len(people) < _ENOUGH:
        return []
    # Common names meet by chance. Dealing out the other columns anew shows how often.
    dealt = pa.table({key: people[key].take(rng.permutation(len(people))) for key in keys})
    share = 1 - len(people.group_by(keys).aggregate([])) / len(dealt.group_by(keys).aggregate([]))
    return [at_most("rows_are_independent", share, _HEAVY)] if share > _HEAVY else []
