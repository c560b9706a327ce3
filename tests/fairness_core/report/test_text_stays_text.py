"""Markup, formulas and terminal codes in users' text are shown, and never obeyed."""

from io import StringIO

import openpyxl
import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from fairness_core import report as forms
from fairness_core.report.exports import write_workbook

MARKUP = "<img src=x onerror=alert(1)> [a](http://b.example) **c** | `d` $\\e$ [/red] {{ 7*7 }}"


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "{=A1}", "http://b.example", "<r><t>&</r>"])
def test_workbook(report_with, tmp_path, text):
    write_workbook(report_with(text), tmp_path / "report.xlsx")
    book = openpyxl.load_workbook(tmp_path / "report.xlsx")
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]
    assert {text, f"{text} g", f"{text} x", f"{text} s"} <= {cell.value for cell in cells}


@pytest.mark.parametrize("text", [MARKUP, "a\n\n# b\n- c", "1. www.b.example ~~c~~ &amp;"])
def test_markdown(report_with, text):
    def parse(text):
        parser = MarkdownIt().enable(["table", "strikethrough"])
        blocks = parser.parse(forms.markdown_summary(report_with(text)))
        return [token for block in blocks for token in [block, *(block.children or [])]]

    tokens = parse(text)
    assert [token.type for token in tokens] == [token.type for token in parse("tame")]
    shown = "".join(token.content for token in tokens if token.type == "text")
    assert text.replace("\n", " ") in shown.replace("\u2060", "")
    assert "://" not in shown and "www." not in shown


def test_terminal(report_with):
    console = Console(file=StringIO(), width=400)
    console.print(forms.terminal_table(report_with(f"{MARKUP} :smile:\x1b[2J\u202e")))
    shown = console.file.getvalue()
    assert f"{MARKUP} :smile:" in shown
    assert not {"\x1b", "\u202e"} & set(shown)


@pytest.mark.filterwarnings("error::UserWarning")
def test_pictures_do_not_read_dollars_as_mathematics(report_with):
    assert len(forms.key_charts(report_with("$\\nonsense{$ 東京"))) == 2


def test_an_officer_is_named_in_the_page_and_the_workbook_alone(report_of):
    report, console = report_of(officer="Pat Doe"), Console(file=StringIO())
    console.print(forms.terminal_table(report))
    assert "Pat Doe" in forms.render_html(report)
    assert "Doe" not in console.file.getvalue() + forms.markdown_summary(report)
