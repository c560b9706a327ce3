import pandas as pd
import pytest

from fairness_core.errors import InputError
from fairness_core.sources import (
    FileRecords,
    assemble_period,
    read_file,
    read_together,
    summarise,
)


@pytest.fixture
def shelf(tmp_path, settings):
    """Reads files as the pipeline does: each under given conventions once, through JSON."""

    class Shelf:
        def __init__(self):
            self.spec, self.kept, self.folders, self.reads = settings(), {}, {}, []

        def add(self, **frames):
            for name, frame in frames.items():
                frame.to_csv(tmp_path / f"{name}.csv", index=False)
            self.reads.clear()
            names = sorted(path.name for path in tmp_path.glob("*.csv"))
            self.files = read_together(self.spec, names, self.read)
            return summarise(self.spec, list(self.files.values()))

        def read(self, name, conventions):
            key = name, conventions.model_dump_json()
            if key not in self.kept:
                out = tmp_path / str(len(self.kept))
                self.reads.append(name)
                try:
                    found = read_file(self.spec, tmp_path / name, name, out, conventions)
                except InputError:
                    return None
                self.kept[key] = found.model_dump_json(), out
            text, self.folders[name] = self.kept[key]
            return FileRecords.model_validate_json(text)

        def assemble(self, period):
            files = [(found, self.folders[name]) for name, found in self.files.items()]
            return assemble_period(self.spec, period, files, tmp_path / period), tmp_path / period

    return Shelf()


def month(book, number, **changes):
    return book.assign(**{"quoted_on": f"2026-{number:02}-09", **changes})


def test_a_new_file_is_read_alone(shelf, book):
    shelf.add(a=month(book, 1), b=month(book, 2))
    assert list(shelf.add(c=month(book, 3)).periods) == ["2026-01", "2026-02", "2026-03"]
    assert shelf.reads == ["c.csv"]
    records, out = shelf.assemble("2026-03")
    (part,) = out.iterdir()
    assert set(pd.read_parquet(part)) == set(records.hashes) and records.audited == 120


def test_a_new_file_takes_the_spellings_and_date_order_of_the_others(shelf, book):
    shelf.add(a=book.assign(quoted_on="25/01/2026"))
    shelf.add(b=book.assign(quoted_on="01/02/2026", territory=book["territory"].str.upper()))
    assert set(shelf.reads) == {"b.csv"}
    rows = pd.read_parquet(shelf.assemble("2026-02")[1])
    assert sorted(rows["feature:territory"]) == sorted(book["territory"])


def test_a_bad_file_leaves_the_other_periods_readable(shelf, book):
    summary = shelf.add(a=month(book, 1), b=month(book, 2).drop(columns="premium"))
    assert list(summary.periods) == ["2026-01"]


def test_a_period_has_only_its_own_notices(shelf, book):
    late = month(book, 2, premium=[None, *book["premium"][1:]]).assign(note="x")
    summary = shelf.add(a=month(book, 1), b=late)
    assert len(summary.notices) == 2 and not shelf.assemble("2026-01")[0].notices
    assert "missing: 1 row, in b.csv, line 2" in shelf.assemble("2026-02")[0].notices[0]


def test_an_id_is_no_feature_however_small_the_files(shelf, book):
    book = book.assign(territory=[f"P{n}" for n in range(120)])
    with pytest.raises(InputError, match="like an id"):
        shelf.add(**{f"f{start}": book[start : start + 30] for start in range(0, 120, 30)})


def test_some_file_must_have_the_truth(shelf, book):
    with pytest.raises(InputError, match=r'no column "had_claim" \(columns\.truth\)'):
        shelf.add(a=book.drop(columns="had_claim"))
