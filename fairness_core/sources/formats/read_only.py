"""Keeping a user's query from changing their database."""

import re
from urllib.parse import quote

import sqlalchemy

from fairness_core.errors import InputError
from fairness_core.sources.listing import QUERY

BEGIN_READ_ONLY = dict.fromkeys(["postgresql", "mysql", "mariadb"], "START TRANSACTION READ ONLY")
BEGIN_READ_ONLY |= {"oracle": "SET TRANSACTION READ ONLY", "sqlite": "PRAGMA query_only = ON"}
_TESTED = ("postgresql", "sqlite")
"""Where the tests show that the database itself refuses a select that writes."""
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|--[^\r\n]*|/\*.*?\*/""", re.DOTALL)
_QUOTED_OTHERWISE = re.compile(
    r"""[\\#\[`]|\$\w*\$|\bq'|'''|\"\"\"|//|--\S|/\*!|/\*((?!\*/)[\s\S])*/\*"""
)
"""What starts a string or a comment in some dialects only, so that its end cannot be told."""
_WRITES = re.compile(
    r"\b(insert|update|delete|merge|into|create|alter|drop|truncate|grant|revoke|exec(ute)?|call"
    r"|commit)\b"
)


def require_one_select(query: str, dialect: str) -> None:
    """Refuse, before it is sent, a query that could write or could end its transaction."""
    query = query.lower()
    bare = _QUOTED.sub(" ", query)
    unquoted = query if _QUOTED_OTHERWISE.search(query) else bare
    if re.search(r";[\s;]*[^\s;]", unquoted) or not re.match(r"[\s(]*(select|with)\b", bare):
        raise InputError(
            f"{QUERY} was not sent: it must be one select statement, with no semicolon but at its "
            "end. An audit never changes a database."
        )
    if dialect not in _TESTED and (word := _WRITES.search(unquoted)):
        raise InputError(
            f'{QUERY} was not sent: it has the word "{word[0]}", and no read-only transaction can '
            f"be relied on in {dialect}. Use a plain select, and quote any column of that name."
        )


def read_only_url(given: str) -> sqlalchemy.URL:
    """SQLite is told to open its file for reading, or a mistyped path would make a new one."""
    url = sqlalchemy.make_url(given)
    if url.get_backend_name() != "sqlite" or not url.database:
        return url
    uri = url.database if "uri" in url.query else f"file:{quote(url.database)}"
    return url.set(database=uri).update_query_dict({"mode": "ro", "uri": "true"})
