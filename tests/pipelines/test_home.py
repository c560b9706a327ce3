import re
from pathlib import Path

import pytest

from fairness_core.errors import InputError
from pipelines.store.home import Home, Registration


def registration(name, path="audit.toml"):
    return Registration(name=name, settings=Path(path), cron="@daily")


def test_the_option_comes_before_the_variable_and_that_before_the_default(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DISPARITY_HOME", raising=False)
    assert Home.open().root == tmp_path / ".disparity"
    monkeypatch.setenv("DISPARITY_HOME", "variable")
    assert Home.open().root == tmp_path / "variable"
    assert Home.open(Path("option")).root == tmp_path / "option"


def test_only_its_owner_can_read_a_home(tmp_path):
    (tmp_path / "empty").mkdir(mode=0o755)
    for name in ("empty", "new"):
        assert Home.open(tmp_path / name).root.stat().st_mode & 0o077 == 0


def test_a_folder_with_other_things_keeps_its_permissions(tmp_path):
    (tmp_path / "theirs.txt").touch()
    tmp_path.chmod(0o755)
    home = Home.open(tmp_path)
    assert tmp_path.stat().st_mode & 0o777 == 0o755
    assert home.store.stat().st_mode & 0o077 == home.reports.stat().st_mode & 0o077 == 0


def test_a_file_cannot_be_the_home(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="--home"):
        Home.open(tmp_path / "file")


def test_any_name_gives_its_own_safe_folder_and_job():
    names = ["auto-pricing", "Auto pricing", "../up", "<b>x</b>", "审计", "2026", "x" * 200, "."]
    audits = [registration(name) for name in names]
    assert audits[0].slug == "auto-pricing"
    assert len({audit.identifier for audit in audits}) == len(names)
    assert all(re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,59}", audit.slug) for audit in audits)


def test_names_that_would_share_a_job_are_refused(tmp_path):
    home = Home.open(tmp_path)
    home.register(registration("a-b"))
    with pytest.raises(InputError, match="too like"):
        home.register(registration("A_b", "other.toml"))


def test_renaming_an_audit_replaces_its_registration(tmp_path):
    home = Home.open(tmp_path)
    home.register(registration("old"))
    home.register(registration("new"))
    assert [audit.name for audit in home.registrations()] == ["new"]


@pytest.mark.parametrize(
    ("text", "named"),
    [("dask = 1", "dask"), ("[census]\nnames = 'x'", "census.names"), ("=", "TOML")],
)
def test_bad_home_settings_are_named(tmp_path, text, named):
    home = Home.open(tmp_path)
    home.settings_file.write_text(text)
    with pytest.raises(InputError, match=named):
        _ = home.settings
