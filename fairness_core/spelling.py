"""The many ways in which people write one thing: text, a column's name, a group."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

import chardet

# Only words that mean one group. "Other", "Indian", "Native" and "American" do not.
_GROUP_WORDS = {
    "white": "caucasian|white caucasian",
    "black": "african american|black african american|african american black",
    "hispanic": "latino|latina|latinx|latine|hispanic latino|hispanic latinx|latino hispanic",
    "api": "asian|asian american|pacific islander|asian pacific islander|asian pac islander|aapi"
    "|native hawaiian|native hawaiian other pacific islander|native hawaiian pacific islander|nhpi",
    "aian": "native american|american indian|alaska native|american indian alaska native"
    "|american indian alaskan native|amer indian eskimo|ai an",
    "multiracial": "multi racial|biracial|mixed|mixed race|two more races|two more|2 more races",
}
_USUAL = {
    word: group for group, words in _GROUP_WORDS.items() for word in [group, *words.split("|")]
}
_FILLER = re.compile(r"\b((non|not) hispanic( or latino)?|nh|or|and|alone)\b")
PROXY_GROUPS = tuple(_GROUP_WORDS)


def encoding_of(sample: bytes) -> str:
    """The encoding of text, among those that software in the US writes."""
    usual = ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be"]
    return (
        chardet.detect(sample, include_encodings=usual, compat_names=False)["encoding"] or "utf-8"
    )


def fold(name: str) -> str:
    """A name without what people vary freely: "Last Name" is "last_name" and "LASTNAME"."""
    return re.sub(r"[\s_\-\ufeff\u200b]", "", unicodedata.normalize("NFKC", name).casefold())


def usual_group(word: str) -> str | None:
    """The proxy's group that `word` plainly means, if there is one."""
    plain = " ".join(re.findall(r"[^\W_]+", word.casefold()))
    return _USUAL.get(" ".join(_FILLER.sub("", plain).split()))


def match_group(word: str, groups: Iterable[str]) -> str | None:
    """The one of `groups` that `word` means, by its spelling or else by its usual sense."""
    groups = list(groups)
    same = [group for group in groups if fold(group) == fold(word)]
    alike = [group for group in groups if usual_group(group) == (usual_group(word) or "")]
    return same[0] if same else alike[0] if len(alike) == 1 else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """' Did you mean "x"?' if something known is close to `name`, else nothing."""
    by_fold = {fold(option): option for option in known}
    close = get_close_matches(fold(name), by_fold, n=1)
    return f' Did you mean "{by_fold[close[0]]}"?' if close else ""


def listing(words: Iterable[str], most: int = 30) -> str:
    """Words for a message: quoted, on one line, and cut short if long or many."""
    quoted = [f'"{" ".join(word.split())[:60]}"' for word in words]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more
