"""The experiment file's JSON Schema. Run this module to print docs/experiment.schema.json."""

import ast
import inspect
import json
import sys
from collections.abc import Iterator
from itertools import pairwise

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import ModelSchema

from schedlab_core.experiment.experiment import Experiment
from schedlab_core.settings.section import Section


class _WithDocstrings(GenerateJsonSchema):
    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        described, section = super().model_schema(schema), schema["cls"]
        for name, text in _docstrings(section):
            key = section.model_fields[name].alias or name
            described["properties"][key].setdefault("description", text)
        return described


def _docstrings(section: type) -> Iterator[tuple[str, str]]:
    """Those of its attributes, its own before those that it inherits."""
    for base in section.__mro__[: section.__mro__.index(Section)]:
        for node in ast.parse(inspect.getsource(sys.modules[base.__module__])).body:
            if isinstance(node, ast.ClassDef) and node.name == base.__name__:
                for pair in pairwise(node.body):
                    match pair:
                        case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                            yield name, inspect.cleandoc(text)


def json_schema() -> str:
    schema = Experiment.model_json_schema(schema_generator=_WithDocstrings)
    del schema["required"]  # a sweep or a scenario may supply any section
    schema["properties"]["$schema"] = {"type": "string"}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | schema, indent=1)


if __name__ == "__main__":
    print(json_schema())
