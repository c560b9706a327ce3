import errno
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fairness_core.results import Check
from pipelines.store.entries import Entry, Output, entries, write_atomically


def build(out):
    (out / "figures.txt").write_text("1 2 3")
    return Output(Check(name="kept", passed=True))


def test_equal_inputs_are_built_once_and_other_inputs_get_their_own_entry(tmp_path):
    assert Entry.keyed(tmp_path, {"a": 1}).make(build)
    assert not Entry.keyed(tmp_path, {"a": 1}).make(build)
    assert Entry.keyed(tmp_path, {"a": 2}).make(build)
    assert [entry.result(Check).name for entry in entries(tmp_path)] == ["kept", "kept"]


def test_a_full_disk_leaves_nothing_behind(tmp_path):
    def fill(out):
        build(out)
        raise OSError(errno.ENOSPC, "full")

    entry = Entry.keyed(tmp_path, {})
    with pytest.raises(OSError, match="full"):
        entry.make(fill)
    assert [path for path in tmp_path.iterdir() if path.is_dir()] == []
    assert entry.make(build)


def test_the_draft_of_a_killed_run_is_cleared(tmp_path):
    (tmp_path / ".draft-killed").mkdir()
    entry = Entry.keyed(tmp_path, {})
    entry.make(build)
    assert [path for path in tmp_path.iterdir() if path.is_dir()] == [entry.folder]


@pytest.mark.parametrize("name", ["figures.txt", "manifest.json"])
def test_a_damaged_entry_is_built_again(tmp_path, name):
    entry = Entry.keyed(tmp_path, {})
    entry.make(build)
    (entry.folder / name).write_text("1")
    assert not entry.whole
    assert entry.make(build)
    assert (entry.folder / "figures.txt").read_text() == "1 2 3"


def test_rivals_build_once_between_them(tmp_path):
    def slowly(out):
        time.sleep(0.1)
        return build(out)

    with ThreadPoolExecutor(4) as pool:
        built = list(pool.map(lambda _: Entry.keyed(tmp_path, {}).make(slowly), range(4)))
    assert sorted(built) == [False, False, False, True]


def test_a_failed_write_keeps_the_old_text(tmp_path):
    path = tmp_path / "index.html"
    write_atomically(path, "old")
    with pytest.raises(UnicodeError):
        write_atomically(path, "new \ud800")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("index.html", "old")]
