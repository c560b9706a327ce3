"""A kept page says when it was made, what lies beside it, and whether it is still in force."""

import re

from pipelines.store.entries import Entry


def stamp(folder):
    found = re.search('<div class="stamp">(.*?)</div>', (folder / "report.html").read_text("utf-8"))
    return found[1]


def test_reports_are_dated_and_lead_both_ways(audited):
    january, february = (audited.current(period) for period in ("2026-01", "2026-02"))
    assert f"Audited on {Entry(january).manifest.made_at:%Y-%m-%d}" in stamp(january)
    assert "Next: 2026-02" in stamp(january) and "Previous" not in stamp(january)
    assert "Previous: 2026-01" in stamp(february) and "Next" not in stamp(february)
    assert "replaced" not in stamp(january)


def test_a_page_says_so_once_it_is_no_longer_in_force(audited):
    first = audited.current("2026-02").resolve()
    figures = (first / "report.json").read_bytes()
    audited.write(2, gap=0)
    assert audited.run().status == 0
    assert re.search('This report was replaced.*href="./../../2026-02/current/', stamp(first))
    assert Entry(first).whole and (first / "report.json").read_bytes() == figures

    second = audited.current("2026-02").resolve()
    audited.month(2).unlink()
    assert audited.run().status == 0
    assert "out of date" in stamp(second) and "Next" not in stamp(audited.current("2026-01"))
    assert audited.dead_links() == []
