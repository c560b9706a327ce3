"""A scorecard or rate table as one query in standard SQL. Users' text is only ever quoted."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from fairness_core.errors import InputError
from fairness_core.remedies.applicants import read_cells
from fairness_core.remedies.rule import Curve, Factor, Levels, Reading, Rule
from fairness_core.sources.values.cells import MISSING, NO, NO_VALUE, YES
from fairness_core.sources.values.words import code_numbers
from fairness_core.spelling import sense

TABLE, RESULT = "applicants", "rule_outcome"
_HEAD = f"""\
-- Decides every row of the table or view "{TABLE}", which needs a column for each feature.
-- The result is {RESULT}. rule_factor_1 and so on are the factors, in the order of rule.xlsx.
-- Numbers must be stored as numbers, or as plain digits with a decimal point.
-- Written for SQLite and PostgreSQL. Where the word MATERIALIZED is unknown, take it out.
-- rule_text_1 and so on are the cells in lower case, with one space between words.
"""
_DIGITS = "'0123456789'"


def to_sql(rule: Rule) -> str:
    """A SELECT that gives what `rule.decide` does, for a rule that `is_table`."""
    factors = [term for term in rule.terms if isinstance(term, Levels | Curve)]
    numbered = list(enumerate(factors, start=1))
    texts = {f"rule_text_{n}": _text(each) for n, each in numbered}
    inputs = {f"rule_input_{n}": _read(each, f"rule_text_{n}", rule) for n, each in numbered}
    parts = {f"rule_factor_{n}": _look_up(each, f"rule_input_{n}") for n, each in numbered}
    result = f"{rule.base!r} * rule_total"
    if rule.scale:
        result = _look_up(rule.scale, "rule_total")
    elif rule.gives == "decision":
        result = f"CASE WHEN rule_total >= {rule.cutoff!r} THEN 1 ELSE 0 END"
    total = (" * " if rule.multiplies else " + ").join(parts)
    return (
        f"{_HEAD}WITH rule_texts AS MATERIALIZED (\n{_select(TABLE, texts)}\n"
        f"), rule_inputs AS MATERIALIZED (\n{_select('rule_texts', inputs)}\n"
        f"), rule_factors AS (\n{_select('rule_inputs', parts)}\n"
        f"), rule_totals AS MATERIALIZED (\n{_select('rule_factors', {'rule_total': total})}\n"
        f")\n{_select('rule_totals', {RESULT: result})};\n"
    )


def _select(source: str, columns: dict[str, str]) -> str:
    added = "".join(f",\n  {expression} AS {name}" for name, expression in columns.items())
    return f"SELECT t.*{added}\nFROM {source} t"


def _case(arms: Iterable[tuple[str, object]], otherwise: object) -> str:
    lines = "".join(f"    WHEN {test} THEN {value}\n" for test, value in arms)
    return f"CASE\n{lines}    ELSE {otherwise}\n  END"


def _column(factor: Factor) -> str:
    # With the table's name, a misspelt column is an error. SQLite would take it for a string.
    return 't."' + factor.feature.replace('"', '""') + '"'


def _text(factor: Factor) -> str:
    """A column as lower-case text with single spaces. SQLite has no regular expressions."""
    text = f"LOWER(CAST({_column(factor)} AS VARCHAR))"
    for space in "\t\n\r\xa0":
        text = f"REPLACE({text}, '{space}', ' ')"
    # No capital is left in the text, so X can mark each space.
    return f"TRIM(REPLACE(REPLACE(REPLACE({text}, ' ', ' X'), 'X ', ''), 'X', ''))"


def _read(factor: Factor, text: str, rule: Rule) -> str:
    """A column, whose `_text` is given, as a level or as a number, and NULL where it is blank."""
    is_text, column = isinstance(factor, Levels), _column(factor)
    reading = rule.reading.get(factor.feature, Reading())
    words = [*reading.missing, *reading.recode]
    if isinstance(factor, Curve) and {x for x, _ in factor.values} <= {0, 1}:
        words += [*YES[1:], *NO[1:]]
        column = text  # PostgreSQL casts no boolean to a number.
    meant: dict[str, list[str]] = {}
    for word in words:
        meant.setdefault(_meaning(word, factor, rule), []).append(word)
    arms = [(_is_among(f"COALESCE({text}, '')", own), value) for value, own in meant.items()]
    arms.append((_is_among(text, sorted(MISSING if is_text else NO_VALUE)), "NULL"))
    number = _if_number(text) if is_text else f"CAST({column} AS DOUBLE PRECISION)"
    for value, own in meant.items():
        if codes := [repr(x) for x in code_numbers(pa.array(own)).tolist() if np.isfinite(x)]:
            arms.append((f"{number} IN ({', '.join(codes)})", value))
    return _case([*arms, *_senses(text)], text) if is_text else _case(arms, number)


def _if_number(text: str) -> str:
    """Text as a number, or NULL. Cast, a word is 0 in SQLite and an error in PostgreSQL."""
    is_number = (
        f"RTRIM(LTRIM(LTRIM({text}, '+-'), {_DIGITS}), {_DIGITS}) IN ('', '.') "
        f"AND LTRIM({text}, '+-.') <> '' AND SUBSTR({text}, 2, 1) NOT IN ('+', '-')"
    )
    return f"CASE WHEN {is_number} THEN CAST({text} AS DOUBLE PRECISION) END"


def _senses(text: str) -> Iterator[tuple[str, str]]:
    """What `sense` does besides case and spaces: 07 and 7.00 are 7, and a last full stop goes."""
    rest = f"LTRIM(LTRIM({text}, '-'), {_DIGITS})"
    whole = f"LTRIM(SUBSTR({text}, 1, LENGTH({text}) - LENGTH({rest})), '0')"
    is_whole = f"{rest} IN ('', '.0', '.00', ',0', ',00') AND {rest} <> {text}"
    yield is_whole, f"COALESCE(NULLIF({whole}, ''), '0')"
    yield f"{text} LIKE '%.'", f"SUBSTR({text}, 1, LENGTH({text}) - 1)"


def _meaning(word: str, factor: Factor, rule: Rule) -> str:
    """What `decide` reads this cell as."""
    try:
        (value,) = read_cells(rule, factor, pa.array([word]))
    except InputError:
        return "NULL"
    if isinstance(factor, Levels):
        return "NULL" if value is None or sense(value) in MISSING else _literal(sense(value))
    return "NULL" if np.isnan(value) else repr(float(value))


def _look_up(factor: Factor, column: str) -> str:
    arms: list[tuple[str, object]] = [(f"{column} IS NULL", factor.blank)]
    if isinstance(factor, Levels):
        for level, value in factor.values.items():
            arms.append((_is_among(column, [level.removesuffix("."), sense(level)]), value))
        return _case(arms, factor.other)
    arms += [(f"{column} = {code!r}", value) for code, value in factor.codes]
    arms.append((f"{column} <= {factor.values[0][0]!r}", factor.values[0][1]))
    for (low, start), (high, end) in pairwise(factor.values):
        way = f"({column} - {_number(low)}) / ({high!r} - {_number(low)})"
        arms.append((f"{column} < {high!r}", f"{start!r} + ({end!r} - {_number(start)}) * ({way})"))
    return _case(arms, factor.values[-1][1])


def _number(value: float) -> str:
    return f"({value!r})" if value < 0 else repr(value)


def _is_among(text: str, words: Iterable[str]) -> str:
    spellings = dict.fromkeys(each for word in words for each in _spellings(word))
    return f"{text} IN ({', '.join(map(_literal, spellings))})"


def _spellings(word: str) -> Iterator[str]:
    """How `_text` may give a word: SQLite's LOWER changes only A to Z."""
    word = " ".join(word.split())
    for each in word, word.upper(), word.title():
        yield each.encode().lower().decode()
    yield word.lower()


def _literal(text: str) -> str:
    """Quoted so that it also stays text where a backslash escapes, as in MySQL or Snowflake."""
    quoted = "'" + text.replace("\0", "\ufffd").replace("'", "''").replace("\\", "\\\\") + "'"
    return rf"REPLACE({quoted}, '\\', SUBSTR('\\', 1, 1))" if "\\" in text else quoted
