"""A book with a real disparity, kept in the ways that lenders keep them, is never cleared."""

import numpy as np
import pandas as pd
import pytest

from fairness_core import InputError, audit_all
from fairness_core.synthetic.people import draw_people

ROWS = 6000
QUICK = {"max_epochs": 1, "draws": 2, "sample_rows": 0}


class Book:
    """Hispanic applicants pay more, or are denied more often. Each change names its true cause."""

    def __init__(self, rng, binary):
        people = draw_people(ROWS, {"white": 0.6, "black": 0.1, "hispanic": 0.3}, rng)
        self.rng, self.member, self.binary = rng, people["group"] == "hispanic", binary
        self.frame = people.assign(score=rng.normal(700, 40, ROWS).round())
        if binary:
            self.frame["y"] = (rng.random(ROWS) < 0.06 + 0.08 * self.member).astype(float)
        else:
            self.frame["y"] = rng.normal(0.5 + 0.15 * self.member, 0.4)
        self.columns = {"surname": "surname", "first_name": "first_name", "features": ["score"]}
        self.outcome = {"column": "y", "favourable": "low"} | ({"kind": "binary"} if binary else {})
        self.causes = {"too_few_records", "name_effects", "names_differ", "diluted"}

    def blanks_that_lean(self):
        worst = self.member & (self.frame["y"] >= self.frame["y"].quantile(0.93))
        self.frame["y"] = self.frame["y"].mask(worst & (self.rng.random(ROWS) < 0.8))
        self.causes.add("set_aside_lean")

    def other_scale(self):
        if self.binary:
            self.frame["y"] = self.frame["y"].map({0: 1, 1: 3})
            self.frame.loc[~self.member & (self.rng.random(ROWS) < 0.1), "y"] = 4
            self.outcome |= {"positive": "1", "favourable": "high"}
        else:
            shift = self.rng.choice([-0.5, 6.5, 100, -50])
            self.frame["y"] = (self.frame["y"] + shift) * self.rng.choice([0.01, 100])
            self.causes.add("no_limit")

    def codes_in_a_feature(self):
        self.frame.loc[self.rng.random(ROWS) < 0.03 + 0.1 * self.member, "score"] = 8888
        self.causes.add("failed_check")

    def one_name_column(self):
        last, first = self.frame["surname"], self.frame["first_name"]
        layouts = [last + ", JR " + first + " A", last + ", " + first, last + " III, " + first]
        self.frame["name"] = np.choose(self.rng.integers(3, size=ROWS), layouts)
        self.columns = {k: v for k, v in self.columns.items() if "name" not in k}
        self.columns["full_name"] = "name"

    def race_without_ethnicity(self):
        self.frame["race"] = self.frame["group"].replace({"hispanic": "white"})
        self.frame["race"] = self.frame["race"].mask(
            self.rng.random(ROWS) < 0.2, "Race Not Available"
        )
        self.columns["reported_group"] = "race"
        self.causes |= {"failed_check", "few_records_seemingly", "few_reporters", "thin_evidence"}


CHANGES = [name for name in vars(Book) if not name.startswith("_")]


@pytest.mark.parametrize("seed", range(10))
def test_no_way_of_keeping_the_book_clears_it(seed, name_proxy):
    rng = np.random.default_rng(seed)
    book = Book(rng, binary=seed >= len(CHANGES))
    chosen = {CHANGES[seed % len(CHANGES)], rng.choice(CHANGES)}
    for change in filter(chosen.__contains__, CHANGES):
        getattr(book, change)()
    settings = {"columns": book.columns, "outcome": book.outcome, "model": QUICK}
    if book.binary and "other_scale" in chosen:
        with pytest.raises(InputError, match="4"):
            audit_all(book.frame, settings, name_proxy=name_proxy)
        return
    (report,) = audit_all(pd.DataFrame(book.frame), settings, name_proxy=name_proxy)
    for measure in ("raw_gap", "adjusted_gap"):
        finding = report.finding(measure, "hispanic")
        assert finding.verdict == "disparity" or finding.why.code in book.causes, chosen
    if "race_without_ethnicity" in chosen:
        assert "no_material_disparity" not in {finding.verdict for finding in report.findings}
