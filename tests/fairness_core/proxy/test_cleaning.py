import numpy as np
import pandas as pd
import pytest

from fairness_core.proxy.cleaning import KINDS, clean_name, clean_names


@pytest.mark.parametrize(
    ("typed", "cleaned"),
    [
        (" smith ", "SMITH"),
        ("Núñez", "NUNEZ"),
        ("Nu\u0301n\u0303ez", "NUNEZ"),
        ("Nguyễn", "NGUYEN"),
        ("O’Brien", "OBRIEN"),
        ("O Brien", "OBRIEN"),
        ("de la Cruz", "DELACRUZ"),
        ("Van der Berg", "VANDERBERG"),
        ("St. John", "STJOHN"),
        ("Smith, Jr.", "SMITH"),
        ("Dr. King III", "KING"),
        ("Lee M.D.", "LEE"),
        ("Jones (deceased)", "JONES"),
        *((name, name) for name in ("NULL", "NA", "NAN", "TRUE", "O", "MISS", "BANK", "CHURCH")),
    ],
)
def test_surnames_as_people_type_them(typed, cleaned):
    assert clean_name(typed, "surname").whole == cleaned


@pytest.mark.parametrize(
    ("typed", "kind"),
    [
        ("  ", "blank"),
        ("N/A", "placeholder"),
        ("unknown", "placeholder"),
        ("XXXX", "placeholder"),
        ("12345", "placeholder"),
        ("J.", "initial"),
        ("Acme Trucking L.L.C.", "business"),
        ("Bank of the Valley", "business"),
        ("王", "other_script"),
        ("Иванов", "other_script"),
    ],
)
def test_what_is_no_name_is_told_apart(typed, kind):
    assert KINDS[clean_name(typed, "surname").kind] == kind


@pytest.mark.parametrize(
    ("typed", "cleaned"), [("JR John", "JOHN"), ("John Jr. A", "JOHN"), ("Jr.", ""), ("MRS", "")]
)
def test_a_suffix_or_title_is_no_first_name(typed, cleaned):
    assert clean_names(pd.Index([typed]), "first_name")[1] == [cleaned]


def test_no_census_surname_becomes_another(name_tables):
    names = name_tables.query("part == 'surname' and source == 'census'")["name"]
    names = names[names.str.isalpha()].to_numpy()
    whole = clean_names(pd.Index(names).str.title(), "surname")[1]
    assert ((whole == names) | (whole == "")).all()
    assert (whole == "").sum() < 30  # placeholders that the census lists, such as REFUSED


def test_the_shortcut_for_plain_words_changes_nothing():
    texts = ["lee", "Xx", "Xu", "None", "II", "Jr", "a", "Mc Coy", "ß", "Ötzi", "llc", ""]
    expected = np.array([clean_name(text, "surname") for text in texts], dtype=object).T
    assert (np.array(clean_names(pd.Index(texts), "surname")) == expected).all()
