"""The JSON Schemas of report.json and audit.toml."""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import DataclassSchema, ModelSchema

from fairness_core.report.model import Report
from fairness_core.spec import AuditSpec

SCHEMA_DIALECT = "https://json-schema.org/draft/2020-12/schema"


def report_schema() -> dict[str, Any]:
    """The JSON Schema of report.json."""
    schema = Report.model_json_schema(mode="serialization", schema_generator=_WithDocstrings)
    return {"$schema": SCHEMA_DIALECT} | schema


def settings_schema() -> dict[str, Any]:
    """The JSON Schema of audit.toml, for editors that check TOML against one."""
    about = {"title": "audit.toml", "description": "Everything that one audit.toml says."}
    return {"$schema": SCHEMA_DIALECT} | AuditSpec.model_json_schema() | about


class _WithDocstrings(GenerateJsonSchema):
    """Describes each field by its docstring.

    Pydantic's `use_attribute_docstrings` would read them as the results' classes are made, which
    was measured at a quarter of a second in every command.
    """

    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        return _described(super().model_schema(schema), schema["cls"])

    def dataclass_schema(self, schema: DataclassSchema) -> JsonSchemaValue:
        return _described(super().dataclass_schema(schema), schema["cls"])


def _described(schema: JsonSchemaValue, model: type) -> JsonSchemaValue:
    for each in (each for each in model.__mro__ if each not in BaseModel.__mro__):
        for name, text in _field_docstrings(each):
            schema["properties"].get(name, {}).setdefault("description", text)
    return schema


def _field_docstrings(model: type) -> Iterator[tuple[str, str]]:
    [definition] = ast.parse(inspect.getsource(model)).body
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                yield name, inspect.cleandoc(text)
