"""`disparity forget`, and what becomes of an audit that is renamed, retired or shadowed."""

import io
import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipelines.publish import erasure
from pipelines.publish.index import RETIRED
from pipelines.publish.webhook import queue_failure
from pipelines.stages.people import records

SURNAME = "Zzyzxwicz"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def holding_the_surname(folder):
    """Parquet is the one compressed form in which a store keeps the records of files."""

    def text(path, raw):
        if raw[:4] != b"PAR1":
            return raw
        columns = pq.read_table(pa.BufferReader(raw)).columns
        return repr([column.to_pylist() for column in columns]).encode()

    found = contents(folder).items()
    return [path for path, raw in found if SURNAME.lower().encode() in text(path, raw).lower()]


@pytest.fixture
def forget(audited, disparity, monkeypatch):
    def run(name, *options, answer=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        return disparity("forget", name, "--home", audited.home.root, *options)

    return run


def second_audit(project, name):
    path = project.folder / "second.toml"
    path.write_text(project.settings.read_text().replace('"prices"', f'"{name}"'))
    return path


def test_a_planted_surname_is_in_no_file_afterwards_and_the_reports_stay(audited, forget):
    audited.edit("[columns]", '[columns]\nfirst_name = "first"\nsurname = "last"')
    audited.edit('reported_group = "sex"', "")
    audited.edit('"male"', '"white"')
    for month in (1, 2):
        audited.write(month, first="Ann", last=SURNAME)
    audited.work().periods()[0].make(records)  # stored, without a proxy to train
    assert holding_the_surname(audited.home.root)
    pages = {p: raw for p, raw in contents(audited.home.reports).items() if "report" in p.name}

    ran = forget("prices", answer="y\n")
    assert ran.status == 0, ran.err
    assert str(audited.home.store / "audits/prices") in ran.out
    assert holding_the_surname(audited.home.root) == []
    assert audited.home.audits() == []
    assert pages and all(path.read_bytes() == raw for path, raw in pages.items())
    index = audited.home.index.read_text()
    assert RETIRED in index and audited.current("2026-02").resolve().name in index
    assert json.loads((audited.home.reports / "prices/status.json").read_text())["problem"]
    assert audited.dead_links() == []
    assert SURNAME in audited.month(1).read_text()


@pytest.mark.parametrize("answer", ["", "n\n", "\n"])
def test_without_a_yes_it_only_says_what_it_would_delete(audited, forget, answer):
    before = contents(audited.home.root)
    ran = forget("prices", "--reports", answer=answer)
    assert (ran.status, str(audited.home.reports / "prices") in ran.out) == (1, True)
    assert contents(audited.home.root) == before


def test_with_reports_all_of_the_audit_goes_and_nothing_of_another(audited, forget, disparity):
    audited.month(2).unlink()
    assert (
        disparity("run", second_audit(audited, "prices-2"), "--home", audited.home.root).status == 0
    )
    audited.add('[notify]\nwebhook = "http://127.0.0.1/never-called"')
    queue_failure(audited.work().audit, "run", None)
    before = contents(audited.folder)
    assert forget("prices", "--reports", "--yes").status == 0
    after, home = contents(audited.folder), audited.home
    own = [home.store / "audits/prices", home.reports / "prices", home.outbox / "prices"]
    expected = {path for path in before if any(map(path.is_relative_to, own))}
    changed = {p for p in before if after.get(p) != before[p] and not p.is_relative_to(home.locks)}
    assert changed == expected | {home.root / "audits/prices.json", home.index}
    assert not any(path.exists() for path in own)
    assert "prices-2/" in home.index.read_text() and "prices/" not in home.index.read_text()


@pytest.mark.parametrize("name", ["price", "Prices", "", ".", "../shared", "*"])
def test_only_an_audits_exact_name_will_do(audited, forget, name):
    before = contents(audited.home.root)
    ran = forget(name, "--reports", "--yes")
    assert (ran.status, 'It has "prices"' in ran.err) == (2, True)
    assert contents(audited.home.root) == before


def test_a_store_that_is_a_link_or_is_in_use_is_left_alone(audited, forget, monkeypatch):
    audit = audited.work().audit
    before = contents(audit.store)
    monkeypatch.setattr(erasure, "WAIT_SECONDS", 0.1)
    with audit.in_use():
        assert "being run" in forget("prices", "--yes").err
    audit.store.symlink_to(audit.store.rename(audited.folder / "elsewhere"))
    assert "is a link" in forget("prices", "--yes").err
    assert contents(audit.store) == before


def test_a_renamed_audit_stays_on_the_index_and_can_be_forgotten(audited, forget):
    old = audited.current("2026-01").resolve().name
    audited.month(2).unlink()
    audited.edit('"prices"', '"rates"')
    assert "disparity forget prices" in audited.run().err
    index = audited.home.index.read_text()
    assert (f"prices/2026-01/{old}" in index, index.count(RETIRED)) == (True, 1)
    assert forget("prices", "--yes").status == 0
    assert [path.name for path in audited.home.store.glob("audits/*")] == ["rates"]


def test_a_second_file_takes_a_name_only_when_asked_or_when_the_first_has_gone(audited, disparity):
    second, home = second_audit(audited, "prices"), audited.home
    before = contents(home.root)
    for command in ("run", "alternatives"):
        ran = disparity(command, second, "--home", home.root)
        assert (ran.status, str(audited.settings) in ran.err) == (2, True)
    assert contents(home.root) == before
    assert disparity("run", second, "--home", home.root, "--replace").status == 0
    assert [audit.settings for audit in home.registrations()] == [second]
    shutil.move(second, audited.settings)
    assert audited.run().status == 0
