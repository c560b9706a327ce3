"""disparity schema: the JSON Schemas of the two public file formats."""

import json
from enum import StrEnum
from typing import Annotated

import typer

from pipelines.cli.console import HomeOption


class Document(StrEnum):
    REPORT = "report"
    SETTINGS = "settings"


def schema(
    of: Annotated[Document, typer.Argument(help="report.json or audit.toml.")],
    home: HomeOption = None,
) -> None:
    """Print the JSON Schema of report.json or of audit.toml."""
    from fairness_core.report import report_schema, settings_schema

    print(json.dumps(report_schema() if of is Document.REPORT else settings_schema(), indent=1))
