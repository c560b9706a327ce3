"""Sentences, lists and numbers as text, whatever the audit."""

import math
import re
import unicodedata
from dataclasses import dataclass

NO_FIGURE = "–"
MAX_NAMED = 3
"""A sentence names this many things and counts the rest. A judgement: a longer list is skipped."""

_DIRECTION_MARKS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def plain(text: str) -> str:
    """Text on one line, without the characters that drive a terminal or reverse what follows."""
    if text.isprintable():
        return text
    kept = (c for c in text if unicodedata.bidirectional(c) not in _DIRECTION_MARKS)
    return "".join(" " if unicodedata.category(c) in ("Cc", "Zl", "Zp") else c for c in kept)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def humanize(key: str) -> str:
    """One of the product's own keys, such as `name_independence`, as words."""
    return capital(key.replace("_", " "))


def sentence(text: str) -> str:
    return capital(text) + ("" if text.endswith((".", "?", "!")) else ".")


def joined(*sentences: str | None) -> str:
    """The sentences that there are, as a paragraph."""
    return " ".join(filter(None, sentences))


def quoted(name: str | None) -> str:
    return f"“{name}”"


def listed(items: list[str], word: str = "and") -> str:
    """Items as prose: "a, b and c", or "a or b; c; and d" where items have parts of their own."""
    if len(items) > 2 and any(re.search(" and | or |, ", item) for item in items):
        return "; ".join([*items[:-1], f"{word} {items[-1]}"])
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def some(items: list[str]) -> str:
    """A list that may be long: "a, b, c and 4 more"."""
    rest = len(items) - MAX_NAMED
    return listed([*items[:MAX_NAMED], f"{rest} more"] if rest > 1 else items)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def fixed(value: float, decimals: int, *, signed: bool = False, edge: float | None = None) -> str:
    """A number with a true minus sign. It gains digits rather than be rounded onto `edge`."""
    if edge is not None and not math.isclose(value, edge, abs_tol=1e-12):
        tried = range(decimals, decimals + 3)
        decimals = next((d for d in tried if round(value, d) != round(edge, d)), decimals)
    sign = "+" if signed and round(value, decimals) else ""
    return f"{value:{sign}z,.{decimals}f}".replace("-", "−")


def percent(share: float | None, decimals: int = 1) -> str:
    return NO_FIGURE if share is None else fixed(100 * share, decimals, edge=0) + "%"


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else fixed(value, 2 + (value < 0.1), edge=0.05)


def significant(value: float | None) -> str:
    """A statistic of unknown scale, to three digits or to the unit."""
    if value is None:
        return NO_FIGURE
    return (f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}").replace("-", "−")


def roughly(value: float, digits: int = 2) -> int:
    """A whole number with only so many significant digits."""
    whole = round(value)
    return round(whole, digits - len(str(abs(whole))))


@dataclass(frozen=True)
class Unit:
    """What stands before or after a number: "$" before, or " basis points" after."""

    before: str = ""
    after: str = ""

    @classmethod
    def named(cls, name: str | None) -> "Unit":
        if not name:
            return cls()
        if unicodedata.category(name[-1]) == "Sc":
            return cls(before=name)
        return cls(after=name if name == "%" else f" {name}")

    @property
    def difference(self) -> "Unit":
        """Two percentages differ by percentage points: "4% more" would mean something else."""
        is_percent = self.after.strip().lower() in ("%", "percent", "per cent")
        return Unit(after=" percentage points") if is_percent else self

    @property
    def brief(self) -> "Unit":
        """For the first end of a range, and for charts, where words would be said twice."""
        return Unit(self.before, "%" * (self.after == "%"))

    def around(self, digits: str) -> str:
        """The sign goes before a currency: "−$4"."""
        size = digits.lstrip("+−")
        after = self.after
        if size == "1" and after.endswith("s") and " per " not in after:
            after = after.removesuffix("s")
        return f"{digits.removesuffix(size)}{self.before}{size}{after}"
