"""The experiment file's JSON Schema. Run this module to print docs/experiment.schema.json."""

import json

from schedlab_core.experiment.experiment import Experiment


def json_schema() -> str:
    schema = Experiment.model_json_schema()
    del schema["required"]  # a sweep or a scenario may supply any section
    schema["properties"]["$schema"] = {"type": "string"}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | schema, indent=1)


if __name__ == "__main__":
    print(json_schema())
