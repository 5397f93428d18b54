"""The keys of an experiment that say how a node list or a task list is read."""

import re
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from schedlab_core.settings.section import Section
from schedlab_core.units import Seconds

FormatName = Literal[
    "schedlab",
    "openb",
    "spot",
    "acme",
    "helios",
    "philly",
    "swf",
    "sacct",
    "scontrol",
    "sinfo",
    "slurm.conf",
    "kubernetes",
]


class Column(Section):
    """Where one of schedlab's columns comes from."""

    column: str | None = None
    """The file's name for it."""
    unit: str | None = None
    """The unit of its numbers (`ms`, `GiB`, `percent`, `hh:mm`), or a date pattern (`%d/%m/%Y`)."""
    scale: Annotated[float, Field(gt=0, le=1e12)] | None = None
    """A factor for its numbers."""
    total: bool = False
    """Whether a request is for the whole task, and so is shared out among its workers."""
    open: list[str] | str | None = None
    """For a start or an end: what the file writes, other than a blank, where there is none."""
    value: str | None = None
    """One value for every row, where the file has no such column."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.column is not None and self.value is not None:
            raise ValueError("give either column or value")
        return self


class ReadOptions(Section):
    """How `file` is read."""

    format: FormatName | None = None
    """The file's format. By default it is detected from the content."""
    columns: dict[str, str | Column] = Field(default_factory=dict)
    """For any other table: the file's column for each of schedlab's."""
    fields: list[str] | str | None = None
    """For a table with no header row: its columns in order, as a list or joined by commas."""
    sheet: str | None = None
    """The worksheet of an xlsx file. By default, the only one that can be read."""
    skip_bad_rows: bool = False
    """Whether a row with a value that makes no sense is skipped and counted, or is an error."""
    gpu_model_names: dict[str, str] = Field(default_factory=dict)
    """New names for the file's GPU models. An empty name lets a task take any model."""
    queue_column: str | None = None
    """The column that names each task's queue, in place of the format's own choice."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a file whose numbers leave it open (`1,234`)."""

    @property
    def field_names(self) -> tuple[str, ...]:
        """`fields`, without the widths that sacct's --format may give them."""
        names = self.fields.split(",") if isinstance(self.fields, str) else self.fields or ()
        return tuple(re.sub(r"%-?\d+$", "", name.strip()) for name in names)

    def cache_key(self) -> str:
        """Equal for sections that read a file alike, whatever other keys they have."""
        return repr([getattr(self, name) for name in ReadOptions.model_fields])


class Window(Section):
    """A stretch of a trace. Tasks that are waiting or running at its start are carried in."""

    from_s: Seconds | None = None
    """Its start, on the trace's own clock."""
    to_s: Seconds | None = None
    """Its end. Tasks submitted then or later are left out."""
    from_date: datetime | None = None
    """Its start, for a trace that has dates."""
    to_date: datetime | None = None
    """Its end, for a trace that has dates."""

    @model_validator(mode="after")
    def _each_end_once(self) -> Self:
        for end in ("from", "to"):
            if getattr(self, f"{end}_s") is not None and getattr(self, f"{end}_date") is not None:
                raise ValueError(f"give either {end}_s or {end}_date")
        return self
