import sqlalchemy

from pipelines.defs.connections import reused_connections


def connection_to(path):
    engine = sqlalchemy.create_engine(f"sqlite:///{path}", poolclass=sqlalchemy.NullPool)
    with engine.connect() as opened:
        opened.exec_driver_sql("pragma journal_mode=wal")
        opened.exec_driver_sql("create table if not exists rows (x)")
        return opened.connection.dbapi_connection


def test_only_the_folders_connections_are_reused_and_all_are_closed(tmp_path):
    (ours := tmp_path / "ours").mkdir()
    with reused_connections(ours):
        assert connection_to(ours / "a.db") is connection_to(ours / "a.db")
        assert connection_to(ours / "a.db") is not connection_to(ours / "b.db")
        assert connection_to(tmp_path / "c.db") is not connection_to(tmp_path / "c.db")
        assert list(ours.glob("*-wal"))
    assert not list(ours.glob("*-wal"))
