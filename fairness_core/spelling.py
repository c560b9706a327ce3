"""Text as people type it: decoding it, matching names loosely, and quoting them in messages."""

import json
import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache

import chardet

from fairness_core.limits import MAX_OFFICERS


def encoding_of(sample: bytes) -> str:
    """The encoding of text, among those that software in the US writes."""
    usual = ["utf-8", "utf-8-sig", "cp1252", "mac-roman", "cp850"]
    usual += ["utf-16", "utf-16-le", "utf-16-be"]
    # Plain words are the same in all that have no zero bytes, and drown those that tell.
    telling = (word for word in re.findall(rb"[\w\x80-\xff]+", sample) if not word.isascii())
    sample = sample if b"\0" in sample else b" ".join(telling)
    found = chardet.detect(sample, include_encodings=usual, compat_names=False)
    return found["encoding"] or "utf-8"


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A name without what people vary freely: "Last Name" is "last_name" and "LASTNAME"."""
    return re.sub(r"[\s_\-\ufeff\u200b]", "", unicodedata.normalize("NFKC", name).casefold())


@lru_cache(maxsize=2 * MAX_OFFICERS)
def sense(word: str) -> str:
    """What is the same in "Urban" and "URBAN ", or in 7, 07 and 7.0."""
    key = " ".join(unicodedata.normalize("NFKC", word).casefold().split())
    return re.sub(r"^0*(-?\d+?)(?:[.,]00?)?$", r"\1", key).removesuffix(".")


def suggestion(name: str, known: Iterable[str]) -> str:
    """' Did you mean "x"?' if something known is close to `name`, else nothing."""
    by_fold = {fold(option): option for option in known}
    close = get_close_matches(fold(name), by_fold, n=1)
    return f' Did you mean "{by_fold[close[0]]}"?' if close else ""


def listing(words: Iterable[str], most: int = 30, longest: int = 60) -> str:
    """Words for a message: quoted, on one line, and cut short if long or many."""
    quoted = [f'"{" ".join(word.split())[:longest]}"' for word in words]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def toml_key(name: str) -> str:
    """A column's name as a key of TOML, in quotes if it needs them."""
    quoted = json.dumps(name, ensure_ascii=False).replace("\x7f", "\\u007f")
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else quoted
