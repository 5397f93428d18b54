"""An entry of `workload.mix`. Most of its keys come from the declared columns of a task."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, create_model, model_validator

from schedlab_core.experiment.distribution import Distribution, Work, WorkDistribution
from schedlab_core.experiment.fields import Name, Names, not_bool
from schedlab_core.experiment.problems import KeyProblem
from schedlab_core.settings.section import Section
from schedlab_core.task_columns import SLURM_COLUMNS, TASK_COLUMNS, TaskColumn, Unit
from schedlab_core.units import Seconds, read_cores, read_mib, read_seconds

MIX_COLUMNS = tuple(column for column in TASK_COLUMNS + SLURM_COLUMNS if column.in_mix)
_READERS = {Unit.CORES: read_cores, Unit.MIB: read_mib, Unit.SECONDS: read_seconds}


def _key(column: TaskColumn) -> Any:
    """The type and the default of a column's key."""
    if column.unit is Unit.LIST:
        return Names, Field(default_factory=list, description=column.help)
    if not column.is_number:
        blank = "" if column.is_text else False
        return type(blank), Field(blank, description=column.help)
    plain = int if column.unit is Unit.WHOLE else float
    bounds = Field(ge=plain(column.least), le=plain(column.most))
    number: Any = Annotated[plain, bounds, _READERS.get(column.unit, not_bool)]
    default = Field(column.default, description=column.help)
    return number | None if column.default is None else number, default


if TYPE_CHECKING:

    class _Columns(Section):
        def __getattr__(self, name: str) -> Any: ...

else:
    _Columns = create_model(
        "_Columns", __base__=Section, **{column.name: _key(column) for column in MIX_COLUMNS}
    )


class Shape(_Columns):
    """One kind of task. Requests are per worker."""

    name: Name = "task"
    """Its tasks are NAME-N, where N is a task's place in the order of submission."""
    weight: Annotated[float, Field(ge=0, le=1e12)] = 1
    """How often it is drawn, relative to the others."""
    # These two differ from a file's columns: `burst` draws them where they are left out.
    duration_s: Seconds | Literal["inf"] | Distribution | None = None
    """`poisson` needs this or `work`. `inf` never ends."""
    transmit_s: Seconds | None = None
    """Time between its start and its work."""
    work: Work | WorkDistribution | None = None
    """In place of `duration_s`: what it has to do, in the unit of the rates of its `kind`."""

    @model_validator(mode="after")
    def _can_do_its_work(self) -> Self:
        if self.work is None:
            return self
        instead = "or give a duration_s instead"
        if self.duration_s is not None:
            raise KeyProblem("work", "is given together with duration_s; keep one of them")
        if not self.kind:
            raise KeyProblem("work", f"has no `kind` to find its rates by; add one, {instead}")
        if not self.gpus:
            raise KeyProblem("work", f"has no GPUs to do it; add `gpus`, {instead}")
        return self

    @model_validator(mode="after")
    def _whole_or_share(self) -> Self:
        if (self.gpus > 1 and self.gpus % 1) or 0 < self.gpus < 0.001:
            raise KeyProblem(
                "gpus",
                f"{self.gpus:g} is neither whole devices nor a share of one; "
                "ask for a whole number, or for 0.001 to 0.999",
            )
        return self

    @model_validator(mode="after")
    def _in_slurms_notations(self) -> Self:
        if not any(key.startswith("slurm_") for key in self.model_fields_set):
            return self
        from schedlab_core.traces.formats.own_slurm import NOTATIONS  # the readers load slowly

        for key in sorted(NOTATIONS.keys() & self.model_fields_set):
            try:
                NOTATIONS[key](getattr(self, key))
            except ValueError as error:
                raise KeyProblem(key, str(error)) from None
        return self

    @model_validator(mode="after")
    def _workers_within_bounds(self) -> Self:
        mend = f"than workers ({self.workers:,}); remove it, or change one of them"
        for least, most in (("min_workers", "max_workers"), ("slurm_min_nodes", "slurm_max_nodes")):
            if 0 < getattr(self, most) < getattr(self, least):
                raise KeyProblem(
                    least,
                    f"{getattr(self, least):,} is more than {most} ({getattr(self, most):,}); "
                    "lower the one, or raise the other",
                )
            if getattr(self, least) > self.workers:
                raise KeyProblem(least, f"{getattr(self, least):,} is more {mend}")
            if 0 < getattr(self, most) < self.workers:
                raise KeyProblem(most, f"{getattr(self, most):,} is less {mend}")
        return self
