"""Records from a SQL query or a Delta table, against SQLite and a PostgreSQL of our own."""

import json
import logging
import os
import shutil
import subprocess
import sys
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pytest
import sqlalchemy

from fairness_core.errors import InputError, UnreachableError
from fairness_core.sources import QUERY, fetch
from fairness_core.sources.formats import database
from fairness_core.sources.formats.database import require_one_select
from fairness_core.sources.listing import expand

PASSWORD = "s3cret-w0rd"
ALL = "select * from quotes order by policy_id"


@pytest.fixture(scope="module")
def postgres():
    """The URL of a new server, which listens only on a socket in a folder of its own."""
    pytest.importorskip("psycopg2")
    folders = [*map(str, Path("/usr/lib/postgresql").glob("*/bin")), os.environ["PATH"]]
    if os.name != "posix" or not (initdb := shutil.which("initdb", path=os.pathsep.join(folders))):
        pytest.skip("needs PostgreSQL's initdb, on the PATH or where Debian installs it")
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL will not run as root.
    with TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(PASSWORD)
        if user:
            for path in folder, Path(folder, "password"):
                shutil.chown(path, user)
        run("initdb", "-Uauditor", "--pwfile=password", "-Amd5", "-EUTF8", "--no-locale", "-N")
        run("pg_ctl", "start", "--log=log", "-o", f"-F -h '' -k '{folder}'")
        try:
            yield f"postgresql+psycopg2://auditor:{PASSWORD}@/postgres?host={folder}"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


def connect(url):
    return sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin()


@pytest.fixture
def url(request, tmp_path, book, monkeypatch):
    """A database with the book as "quotes", which is fetched in several batches."""
    lite = getattr(request, "param", "postgres") == "sqlite"
    url = f"sqlite:///{tmp_path}/{PASSWORD}.db" if lite else request.getfixturevalue("postgres")
    with connect(url) as connection:
        exact = (
            {} if lite else {"premium": sqlalchemy.Numeric(38, 9), "had_claim": sqlalchemy.NUMERIC}
        )
        book.to_sql("quotes", connection, index=False, if_exists="replace", dtype=exact)
    monkeypatch.setenv("WAREHOUSE_URL", url)
    monkeypatch.setattr(database, "READ_ROWS", 50)
    return url


both = pytest.mark.parametrize("url", ["sqlite", "postgres"], indirect=True)


def source(query=ALL):
    return {"records": "", "source": {"url_variable": "WAREHOUSE_URL", "query": query}}


def delta_table(path, book):
    """The book, after a table was overwritten, added to, and had rows deleted."""
    deltalake = pytest.importorskip("deltalake")
    deltalake.write_deltalake(path, book.assign(premium=1.0))
    with_strays = pd.concat([book[:9].assign(policy_id=-1), book], ignore_index=True)
    deltalake.write_deltalake(path, with_strays, mode="overwrite")
    deltalake.DeltaTable(path).delete("policy_id < 0")


@both
def test_every_source_stores_the_same_records(read, book, url):
    expected = read(book)
    for result in (
        read({"a.parquet": book.to_parquet}),
        read({"quotes": lambda path: delta_table(path, book)}),
        read({}, **source()),
    ):
        assert result.hashes == expected.hashes
        assert result.summary.audited == 120
        pd.testing.assert_frame_equal(result.rows, expected.rows)


@both
def test_the_order_of_the_rows_decides_nothing(read, book, url):
    backward, expected = book[::-1], read(book).hashes
    assert read({}, **source("select * from quotes order by premium")).hashes == expected
    assert read({"quotes": lambda path: delta_table(path, backward)}).hashes == expected
    assert read({"a.xlsx": backward.to_excel}).hashes == expected


def test_an_instant_has_one_period_from_delta_and_sql(read, book, url):
    book["quoted_on"] = pd.Timestamp("2026-01-31 20:00", tz="America/Los_Angeles")
    with connect(url) as connection:
        book.to_sql("quotes", connection, index=False, if_exists="replace")
    for zone, month in (None, "2026-02"), ("America/Los_Angeles", "2026-01"):
        for files, more in ({}, source()), ({"q": lambda path: delta_table(path, book)}, {}):
            assert list(read(files, files={"timezone": zone}, **more).hashes) == [month]


@both
def test_a_query_is_sent_as_written(read, url):
    query = "-- :why\nselect * from quotes where territory like 'ur%' and zip <> ':a;b'; -- x"
    assert set(read({}, **source(query)).rows["feature:territory"]) == {"urban"}


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_a_columns_type_may_change_between_batches(read, book, url):
    with connect(url) as connection:
        connection.exec_driver_sql("update quotes set miles = null where policy_id < 70050")
        connection.exec_driver_sql(
            "update quotes set premium = '$1,234.50' where policy_id = 70119"
        )
    book = book.assign(miles=book["miles"][50:], premium=[*book["premium"][:-1], 1234.5])
    assert read({}, **source()).hashes == read(book).hashes


@both
def test_the_same_rows_give_the_same_bytes_and_no_url(settings, tmp_path, url, caplog):
    caplog.set_level(logging.DEBUG)
    paths = [tmp_path / f"{run}.{QUERY}" for run in (1, 2)]
    for path in paths:
        fetch(settings(**source()), path)
    assert paths[0].read_bytes() == paths[1].read_bytes()
    assert PASSWORD not in paths[0].read_text("latin-1") + caplog.text


@pytest.fixture
def refusal(settings, tmp_path, caplog, capfd):
    """Fetches, expects an error, and checks that nothing was kept or let slip."""

    def refusal(kind, message, query=ALL, progress=lambda *_: None):
        caplog.set_level(logging.DEBUG)
        (out := tmp_path / "out").mkdir()
        with pytest.raises(kind, match=message) as caught:
            fetch(settings(**source(query)), out / QUERY, progress)
        assert not list(out.iterdir())
        assert caught.value.__context__ is None
        said = "".join([*traceback.format_exception(caught.value), *capfd.readouterr()])
        assert not [word for word in (PASSWORD, "PGSQL", "Peña") if word in said + caplog.text]

    return refusal


def test_a_dropped_connection_keeps_nothing(url, refusal):
    def drop(*_):
        with connect(url) as connection:
            connection.exec_driver_sql(
                "select pg_terminate_backend(pid, 5000) from pg_stat_activity "
                "where backend_type = 'client backend' and pid <> pg_backend_pid()"
            )

    refusal(UnreachableError, "lost before the last row", progress=drop)


def test_a_wrong_password_is_not_repeated(url, refusal, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_URL", url.replace(PASSWORD, PASSWORD + "x"))
    refusal(UnreachableError, "WAREHOUSE_URL cannot be reached, or refused the login")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("select * from quote", r"refused source.query \(UndefinedTable\)"),
        ("select 1 / (70110 - policy_id), * from quotes", "DivisionByZero"),
        ("select last_name::int, * from quotes where last_name like 'Pe%'", "InvalidText"),
        ("select policy_id, premium from quotes", 'no column "last_name"'),
        ("select premium, * from quotes", '2 columns called "premium"'),
        ("select * from quotes where false", "gives no rows"),
    ],
)
def test_a_faulty_query_is_named_without_its_records(url, refusal, query, message):
    refusal(InputError, message, query)


WRITES = [
    "delete from quotes",
    "drop table quotes",
    "with old as (select 1) delete from quotes returning *",
    "with old as (delete from quotes returning *) select * from old",
    "/* select */ update quotes set premium = 0 returning *",
    "select * into copied from quotes",
    "create table copied as select * from quotes",
    f"{ALL}; delete from quotes; commit",
    f"{ALL}; commit; drop table quotes; -- '",
    "select E'\\''; commit; drop table quotes; commit; -- '",
    "select $$'$$; commit; drop table quotes; commit; -- '",
    "select 1 /* /* */ ' */; commit; drop table quotes; commit; -- '",
    "select 1 /* * /* */ ' */; commit; drop table quotes; commit; -- '",
    "select emptied(), * from quotes",
    "select nextval('serial'), * from quotes",
    "pragma user_version = 7",
]


@both
def test_no_statement_changes_the_database(url, settings, tmp_path):
    if url.startswith("postgres"):
        with connect(url) as connection:
            connection.exec_driver_sql(
                "create sequence serial; create function emptied() returns int "
                "as 'delete from quotes returning 1' language sql"
            )

    def state():
        with connect(url) as connection:
            tables = sqlalchemy.inspect(connection).get_table_names()
            counter = "select is_called from serial" if "postgres" in url else "pragma user_version"
            return tables, *(connection.exec_driver_sql(sql).all() for sql in (ALL, counter))

    before = state()
    for query in WRITES:
        with pytest.raises(InputError, match=r"was not sent|may only read"):
            fetch(settings(**source(query)), tmp_path / QUERY)
        assert state() == before, query


def test_a_mistyped_path_makes_no_database(refusal, monkeypatch, tmp_path):
    monkeypatch.setenv("WAREHOUSE_URL", f"sqlite:///{tmp_path}/100% #1.db")
    refusal(UnreachableError, "host or path")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_dialect_without_read_only_transactions_gets_only_a_plain_select():
    require_one_select("with a as (select 'delete;', \"update\", created from t) select 1", "mssql")
    for query in "select 1 drop table t", "select * into u from t", "select [a'] delete t --'":
        with pytest.raises(InputError, match=r"no read-only transaction .* in mssql"):
            require_one_select(query, "mssql")


@both
def test_ids_and_clusters_may_be_bytes_and_a_decision_a_bit(read, book, url):
    keys = [bytes([64 + n % 60, 255 - n // 60]) for n in range(120)]
    packed = book.assign(policy_id=keys, who=keys, had_claim=[b"\0", b"\1"] * 60)
    with connect(url) as connection:
        kinds = dict.fromkeys(["policy_id", "who", "had_claim"], sqlalchemy.LargeBinary)
        packed.to_sql("quotes", connection, index=False, if_exists="replace", dtype=kinds)
    for contents, more in ({}, source()), ({"a.parquet": packed.to_parquet}, {}):
        rows = read(contents, columns={"cluster": "who"}, **more).rows
        assert (len(rows), rows["cluster"].nunique(), rows["truth"].sum()) == (120, 120, 60)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("", "WAREHOUSE_URL .* is not set"),
        (PASSWORD, "holds no SQLAlchemy URL"),
        (f"nosuch://me:{PASSWORD}@/db", "dialect is not installed"),
        (f"sqlite+aiosqlite:///{PASSWORD}", 'needs the driver "aiosqlite"'),
    ],
)
def test_a_faulty_url_is_not_repeated(refusal, monkeypatch, given, message):
    monkeypatch.setenv("WAREHOUSE_URL", given)
    monkeypatch.setitem(sys.modules, "aiosqlite", None)
    refusal(InputError, message)


def test_rows_deleted_by_a_deletion_vector_are_left_out(read, book):
    """Databricks deletes by marking rows, and leaves them in their Parquet file."""
    deltalake = pytest.importorskip("deltalake")
    # A bitmap of the rows 3, 4, 7, 11, 18 and 29, in the protocol's Z85.
    marks = "^Bg9^0rr910000000000iXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L"
    vector = {"storageType": "i", "pathOrInlineDv": marks, "sizeInBytes": 44, "cardinality": 6}

    def write(path):
        deltalake.write_deltalake(path, book, configuration={"delta.enableDeletionVectors": "true"})
        first = (path / "_delta_log" / f"{0:020}.json").read_text().splitlines()
        (add,) = (action["add"] for action in map(json.loads, first) if "add" in action)
        actions = [
            {"remove": {"path": add["path"], "dataChange": True}},
            {"add": add | {"deletionVector": vector}},
        ]
        (path / "_delta_log" / f"{1:020}.json").write_text("\n".join(map(json.dumps, actions)))

    assert read({"quotes": write}).hashes == read(book.drop([3, 4, 7, 11, 18, 29])).hashes


def test_a_partitioned_delta_table_is_read_in_one_order(read, book):
    deltalake = pytest.importorskip("deltalake")

    def write(path):
        for part in book[:60], book[60:]:
            deltalake.write_deltalake(path, part, partition_by=["zip", "territory"], mode="append")

    first = read({"quotes": write})
    assert sorted(first.rows["outcome"]) == sorted(book["premium"])
    assert set(first.rows["zip"]) == set(book["zip"])
    assert read({}, records=str(first.out.with_name("in"))).hashes == first.hashes


def test_the_parquet_files_of_a_delta_table_are_not_read_bare(tmp_path, book):
    delta_table(tmp_path / "quotes", book)
    with pytest.raises(InputError, match=r"Delta Lake.*deleted.*whole folder"):
        expand("quotes/*.parquet", tmp_path)


def test_a_delta_table_that_lacks_a_file_or_its_library_is_refused(read, book, monkeypatch):
    def damaged(path):
        delta_table(path, book)
        for part in path.glob("*.parquet"):
            part.unlink()

    with pytest.raises(InputError, match="a file of it is missing"):
        read({"quotes": damaged})

    def without_library(path):
        delta_table(path, book)
        monkeypatch.setitem(sys.modules, "deltalake", None)

    with pytest.raises(InputError, match="pip install deltalake"):
        read({"quotes": without_library})
