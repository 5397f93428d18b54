"""The base of every section of an experiment file."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    # Attribute docstrings become the descriptions of the published JSON Schema.
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        defer_build=True,
    )
