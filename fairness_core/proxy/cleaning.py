"""Names as people type them, to the spellings that the tables list."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pandas as pd
from anyascii import anyascii

from fairness_core.data.columns import SURNAME
from fairness_core.data.table import Array

KINDS = ["listed", "unlisted", "initial", "blank", "placeholder", "business", "other_script"]
LISTED, UNLISTED, INITIAL, BLANK, PLACEHOLDER, BUSINESS, OTHER_SCRIPT = range(len(KINDS))


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Many titles and suffixes are names as well (Miss, Ii), so a name's only word is never dropped.
TITLES = _words("MR MRS MS MISS MX DR PROF REV SIR SGT CAPT LT SRA SRTA")
GENERATIONS = _words("JR SR JNR SNR II III IV 2ND 3RD 4TH")
SUFFIXES = GENERATIONS | _words(
    "MD PHD DDS DMD DVM ESQ CPA RN JD MBA ETAL ETUX ETVIR JTWROS TTEE TRUSTEE TRUSTEES DECEASED"
)
NO_FIRST_NAMES = GENERATIONS | _words("MR MRS MS DR")
"""Alone in a column of first names, these have slipped from another column."""
PARTICLES = _words(
    "DE DEL DELA DELLA DI DA DAS DOS DU DES LA LAS LOS LE VAN VON VANDER DER DEN TER TEN "
    "ST SAN SANTA SAINT MC MAC AL EL BIN IBN O D"
)
PLACEHOLDERS = _words(
    "UNKNOWN UNK UNKN NONE NONAME NOLASTNAME NOFIRSTNAME FNU LNU NFN NLN NMN REFUSED DECLINED "
    "MISSING REDACTED WITHHELD ANONYMOUS DELETED REMOVED MASKED TBD NOTAVAILABLE NOTAPPLICABLE "
    "NOTPROVIDED NOTGIVEN RESIDENT CURRENTRESIDENT OCCUPANT CUSTOMER VALUEDCUSTOMER INSURED "
    "POLICYHOLDER APPLICANT TESTTEST TESTUSER UNKNOWNUNKNOWN LASTNAME FIRSTNAME SURNAME "
    "COAPPLICANT NOCOAPPLICANT COBORROWER NOCOBORROWER SPOUSE WIFE HUSBAND"
)
BUSINESS_WORDS = _words(
    "LLC INC INCORPORATED CORP CORPORATION COMPANY LTD LLP PLLC LP GMBH HOLDINGS SERVICES "
    "ENTERPRISES ASSOCIATES ASSOCIATION PARTNERS PARTNERSHIP PROPERTIES INSURANCE INDUSTRIES "
    "SOLUTIONS UNIVERSITY FOUNDATION ESTATE TRUCKING CONSTRUCTION LEASING DBA"
)
# These are surnames too, so they mark a business only in a name of several words.
BUSINESS_HINTS = _words("BANK CHURCH TRUST CO GROUP UNION SONS CITY COUNTY SCHOOL")
BUSINESS_COMPANIONS = _words("OF THE AND FAMILY LIVING NATIONAL CREDIT FIRST BAPTIST")

_ASIDE = re.compile(r'\([^)]*\)|"[^"]*"')
_AND_OTHERS = re.compile(r"\bET\.? (?=(?:AL|UX|VIR)\b)")
_DOTTED = re.compile(r"\b(?:PH|[A-Z])(?:\.[A-Z])+\b")
_NOT_A_NAME = re.compile(r"\W*N[/\\.]A\W*|[\W_]*(?:X{2,}[\W_]*)+|.*(?:@|\*\*).*")
_WORD = re.compile(r"[A-Z0-9]+")


class Spelling(NamedTuple):
    """A cleaned name. Its `kind` is UNLISTED until a table says otherwise."""

    kind: int
    whole: str = ""
    head: str = ""
    """With `tail`, the parts to look up if the whole is in no table."""
    tail: str = ""


def name_keys(names: Array) -> Array:
    """A number per cleaned name that stands for it in stored tables; 0 for no name."""
    return np.where(names == "", 0, pd.util.hash_array(names, categorize=False).view(np.int64))


def clean_names(texts: pd.Index, part: str) -> tuple[Array, Array, Array, Array]:
    """`clean_name` of many names, as one array per field. Most are one plain word already."""
    upper = texts.str.strip().str.upper()
    plain = upper.str.isalpha() & upper.str.isascii() & (upper.str.len() > 1)
    plain &= ~(upper.str.startswith("XX") | upper.isin(PLACEHOLDERS | NO_FIRST_NAMES))
    kinds, whole = np.full(len(texts), UNLISTED, dtype=np.int8), upper.to_numpy(object, copy=True)
    head, tail = np.full((2, len(texts)), "", dtype=object)
    rest = np.flatnonzero(~plain)
    for i, text in zip(rest, texts[rest].to_numpy(), strict=True):
        kinds[i], whole[i], head[i], tail[i] = clean_name(text, part)
    return kinds, whole, head, tail


def clean_name(text: str, part: str) -> Spelling:
    """The spelling of one surname or first name.

    >>> clean_name("de la Cruz-Núñez, Jr.", "surname")[1:]
    ('DELACRUZNUNEZ', 'CRUZ', 'NUNEZ')
    """
    if _in_other_script(text):
        return Spelling(OTHER_SCRIPT)
    plain = plain_capitals(text)
    words = _WORD.findall(plain)
    if not words:
        return Spelling(PLACEHOLDER if plain.strip() else BLANK)
    if _is_business(words):
        return Spelling(BUSINESS)
    words = without_titles([word for word in words if word not in GENERATIONS] or words)
    letters = "".join(words)
    if letters in PLACEHOLDERS or _NOT_A_NAME.fullmatch(plain) or not letters.isalpha():
        return Spelling(PLACEHOLDER)
    if part != SURNAME and letters in NO_FIRST_NAMES:
        return Spelling(PLACEHOLDER)
    # O is a Korean surname, and O and D begin O Brien and D Angelo. Other letters are initials.
    kept = [word for word in words[:-1] if len(word) > 1 or (part == SURNAME and word in PARTICLES)]
    if len(words[-1]) > 1 or (part == SURNAME and letters == "O"):
        kept.append(words[-1])
    if len(kept) < 2:
        return Spelling(UNLISTED, kept[0]) if kept else Spelling(INITIAL)
    stems = [word for word in kept if word not in PARTICLES] or kept
    tail = stems[-1] if part == SURNAME and len(stems) > 1 else ""
    return Spelling(UNLISTED, "".join(kept), stems[0], tail)


def plain_capitals(text: str) -> str:
    """Capitals without accents, apostrophes, nicknames or full stops."""
    text = text.upper() if text.isascii() else anyascii(text).upper()
    if text.isalpha():
        return text
    if _WORD.search(bare := _ASIDE.sub(" ", text)):
        text = bare
    if _NOT_A_NAME.fullmatch(text):
        return text
    text = _AND_OTHERS.sub("ET", _DOTTED.sub(_close_up, text))
    return text.replace("'", "").replace("`", "").replace(".", " ")


def _close_up(dotted: re.Match[str]) -> str:
    """Join dotted abbreviations such as M.D. and L.L.C., and keep initials such as J.P. apart."""
    word = dotted[0].replace(".", "")
    return word if word in SUFFIXES or word in BUSINESS_WORDS else dotted[0]


def _in_other_script(text: str) -> bool:
    if text.isascii():
        return False
    latin = [unicodedata.name(char, "").count("LATIN") for char in text if char.isalpha()]
    return 2 * sum(latin) < len(latin)


def _is_business(words: list[str]) -> bool:
    if len(words) == 1:
        return False
    hinted = not (BUSINESS_HINTS.isdisjoint(words) or BUSINESS_COMPANIONS.isdisjoint(words))
    return hinted or not BUSINESS_WORDS.isdisjoint(words)


def without_titles(words: list[str], keep: int = 1) -> list[str]:
    """Remove leading titles, and trailing suffixes while more than `keep` words are left."""
    while len(words) > keep and words[-1] in SUFFIXES:
        words = words[:-1]
    while len(words) > 1 and words[0] in TITLES:
        words = words[1:]
    return words
