"""However a file lays its names out, the same people are read from it."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from benchmarks.name_layouts import LAYOUTS, ours, share_read_right
from benchmarks.proxy_quality import BOOK
from fairness_core.proxy.applicants import PART_OF, fit_name_order, read_applicants
from fairness_core.proxy.cleaning import clean_names
from fairness_core.proxy.names import surname_odds
from fairness_core.synthetic.people import draw_people


@pytest.fixture(scope="module")
def read(name_proxy):
    """Each row as "surname/first name/co-applicant's surname/their first name", cleaned."""
    odds = partial(surname_odds, name_proxy)

    def read(**columns):
        frame = pd.DataFrame(columns, dtype="str")
        texts = read_applicants(frame, odds, fit_name_order(frame, odds))
        found = {c: clean_names(t.distinct, PART_OF[c])[1][t.codes] for c, t in texts.items()}
        rows = pd.DataFrame(found).reindex(columns=list(PART_OF), fill_value="")
        return ["/".join(row).rstrip("/") for row in rows.to_numpy()]

    return read


FULL_NAMES = {
    "Garcia, Maria": "GARCIA/MARIA",
    "Maria Garcia": "GARCIA/MARIA",
    "Mr. John Q. Smith, Jr.": "SMITH/JOHN",
    "Smith Jr., John Q": "SMITH/JOHN",
    "SMITH, JR JOHN A": "SMITH/JOHN",
    "Smith, III, John": "SMITH/JOHN",
    "Smith, Jr., Dr. John, MD": "SMITH/JOHN",
    "JOHN JR SMITH": "SMITH/JOHN",
    "John Smith V": "SMITH/JOHN",
    "JOHN SMITH ET AL": "SMITH/JOHN",
    "John Smith, Trustee": "SMITH/JOHN",
    "Ana de la Cruz": "DELACRUZ/ANA",
    "J. Robert Lee": "LEE/ROBERT",
    "Van Nguyen": "NGUYEN/VAN",
    "Smith Jr": "SMITH",
    "Garcia": "GARCIA",
    "Maria": "/MARIA",
    "JOHN & MARY SMITH": "SMITH/JOHN/SMITH/MARY",
    "John A. and Mary B. Smith": "SMITH/JOHN/SMITH/MARY",
    "JOHN PAUL & MARY SMITH": "SMITH/JOHN/SMITH/MARY",
    "SMITH, JOHN A & MARY ANN": "SMITH/JOHN/SMITH/MARY",
    "Smith, John &  Mary": "SMITH/JOHN/SMITH/MARY",
    "John Smith and/or Maria Garcia": "SMITH/JOHN/GARCIA/MARIA",
    "Smith, John & Garcia, Maria": "SMITH/JOHN/GARCIA/MARIA",
    "Smith, John & Maria Garcia": "SMITH/JOHN/GARCIA/MARIA",
    "John and Mary Church": "CHURCH/JOHN/CHURCH/MARY",
    "Mr. & Mrs. John Smith": "SMITH/JOHN",
    "John Smith & wife": "SMITH/JOHN",
    "Smith & Sons": "",
    "Smith and Jones LLC": "",
    "Current Resident": "",
    "&": "",
    None: "",
}


def test_full_names(read):
    assert dict(zip(FULL_NAMES, read(full_name=list(FULL_NAMES)), strict=True)) == FULL_NAMES


@pytest.mark.parametrize(
    ("columns", "people"),
    [
        ({"full_name": "SMITH JOHN A"}, "SMITH/JOHN"),
        ({"full_name": "DE LA CRUZ MARIA & JOSE"}, "DELACRUZ/MARIA/DELACRUZ/JOSE"),
        ({"full_name": "Taylor James"}, "JAMES/TAYLOR"),
        ({"surname": "Smith", "first_name": "John & Mary"}, "SMITH/JOHN//MARY"),
        ({"surname": "Smith and Garcia Lopez"}, "SMITH//GARCIALOPEZ"),
        ({"surname": "JOHN & MARY SMITH"}, "SMITH//SMITH"),
        ({"surname": "Smith", "co_full_name": "Garcia, Maria"}, "SMITH//GARCIA/MARIA"),
        ({"full_name": "John & Mary Smith", "co_surname": "Kim"}, "SMITH/JOHN/KIM"),
        ({"full_name": "John & Mary Smith", "co_surname": None}, "SMITH/JOHN/SMITH/MARY"),
    ],
)
def test_files_of_one_row(read, columns, people):
    assert read(**{column: [cell] for column, cell in columns.items()}) == [people]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_in_a_fifth_of_the_rows_is_read(name_proxy, layout):
    people = draw_people(1000, BOOK, np.random.default_rng(0))
    # Without a comma, some names could be either way round.
    right = share_read_right(partial(ours, name_proxy), people, layout, 0.2)
    assert right >= (0.99 if "," in layout else 0.95)
