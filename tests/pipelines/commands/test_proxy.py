import csv
import io
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from typer.testing import CliRunner

from fairness_core.group_words import PROXY_GROUPS
from pipelines.cli.app import app

ROWS = [
    ["last", "zip", "=note", "amount"],
    ["Núñez", "02134", "=1+1", "-5.50"],
    ["NULL", "2134", '{=A1} "x", y', "-$1,200"],
    ["", "", "@home\nalone", "007"],
    ["Washington", "60629-1234", "-2+3", ""],
    ["Núñez", "2134.0", " padded ", "12"],
]
PROBABILITIES = [f"p_{group}" for group in PROXY_GROUPS]


@pytest.fixture
def proxy(tmp_path, monkeypatch, disparity, proxy_home):
    monkeypatch.chdir(tmp_path)
    with (tmp_path / "in.csv").open("w", newline="", encoding="cp1252") as file:
        csv.writer(file).writerows(ROWS)
    return lambda *options: disparity("proxy", "in.csv", "--home", proxy_home.root, *options)


def test_rows_come_back_in_order_with_formulas_disarmed(proxy, proxy_home):
    arguments = ["proxy", "in.csv", "--surname", "LAST", "--zip", "zip", "--home", proxy_home.root]
    rows = list(csv.reader(io.StringIO(CliRunner().invoke(app, list(map(str, arguments))).stdout)))
    armed = {"=note", "=1+1", "@home\nalone", "-2+3"}
    assert [row[:4] for row in rows] == [
        ["'" * (cell in armed) + cell for cell in row] for row in ROWS
    ]
    assert rows[0][4:] == [*PROBABILITIES, "proxy_source"]
    probabilities = np.array([row[4:10] for row in rows[1:]], dtype=float)
    assert np.allclose(probabilities.sum(axis=1), 1, rtol=0, atol=1e-9)
    assert probabilities.argmax(axis=1)[[0, 3]].tolist() == [2, 1]
    assert rows[1][4:] == rows[5][4:]


def test_the_shares_used_are_printed(proxy):
    assert (
        "Shares used (the file's, drawn toward the nation's): white 5"
        in proxy("--surname", "last", "-o", "out.csv").err
    )
    ran = proxy("--surname", "last", "--shares", "White=0.7, black=0.3", "-o", "out.csv")
    assert "(as stated): white 70.0%, black 30.0%, hispanic 0.0%" in ran.err


def test_unknown_places_are_pointed_out_and_a_co_applicant_is_read(proxy, tmp_path):
    (tmp_path / "in.csv").write_text("last,co,zip\nLee,Ana Cruz,00001\n")
    ran = proxy("--surname", "last", "--co-full-name", "co", "--zip", "zip", "-o", "out.csv")
    assert "surname+co_name 1" in ran.err and "Only 0% of the records have a ZIP code" in ran.err


def test_parquet_keeps_every_cell(proxy):
    assert proxy("--full-name", "last", "--method", "CFPB", "-o", "out.parquet").status == 0
    assert pd.read_parquet("out.parquet").iloc[:, :4].fillna("").to_numpy().tolist() == ROWS[1:]


def test_a_workbook_has_no_formula_and_keeps_codes(proxy):
    assert proxy("--surname", "last", "-o", "out.xlsx").status == 0
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert all(cell.data_type != "f" for row in sheet for cell in row)
    assert [cell.value for cell in sheet["C"]] == [row[2] for row in ROWS]
    assert [cell.value for cell in sheet["D"]] == ["amount", -5.5, "-$1,200", "007", None, 12]


def test_a_row_of_blanks_is_a_person_but_an_empty_line_is_not(proxy, tmp_path):
    (tmp_path / "in.csv").write_text("last,zip\nLee,10001\n\n  \n,\nKim,\n")
    proxy("--surname", "last", "--zip", "zip", "-o", "out.csv.gz")
    assert pd.read_csv("out.csv.gz")["last"].fillna("").tolist() == ["Lee", "", "Kim"]


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--surname", "last", "-o", "./in.csv"], "never overwritten"),
        (["--surname", "last", "-o", "out.json"], "must end in .csv"),
        (["--surname", "last", "-o", "nowhere/out.csv"], "folder that exists"),
        (["--surname", "lats"], 'Did you mean "last"?'),
        (["--surname", "last", "--method", "best"], '"blend", "cfpb" or "lstm"'),
        (["--surname", "last", "--shares", "white 1"], "names each group once"),
        (["--surname", "last", "--shares", "white=0.5"], "add up"),
        (["--surname", "last", "--shares", "white=nan"], "--shares"),
        (["--zip", "zip"], "Give --surname"),
    ],
)
def test_mistakes_exit_2_and_write_nothing(proxy, tmp_path, options, says):
    before = (tmp_path / "in.csv").read_bytes()
    ran = proxy(*options)
    assert (ran.status, ran.out) == (2, "") and says in ran.err
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_listed_names_load_none_of_the_heavy_libraries(proxy_home, tmp_path):
    (records := tmp_path / "in.csv").write_text("last,first\nWashington,Mary\nNguyen,John\n")
    options = ["--surname", "last", "--first-name", "first", "--home", proxy_home.root]
    command = [sys.executable, "-X", "importtime", "-m", "pipelines", "proxy", records, *options]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "pandas" in imported
    assert not imported & {"torch", "dagster", "great_expectations", "sklearn"}
