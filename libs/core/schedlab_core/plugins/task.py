"""A task, as a policy or a queue order sees it."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from schedlab_core.errors import suggest
from schedlab_core.tables import column_key


class TaskSource:
    """What the tasks that one plugin is shown have in common."""

    def __init__(self, columns: Mapping[str, Callable[[int], Any]]) -> None:
        self.columns = columns
        """By name: what gives the value of a task, from its number."""
        self.clock_was_read = False


_NO_TRIAL = TaskSource({})


class Task:
    """A waiting task. Requests are per worker, and `gpus` under 1 is a share of one device.

    `number` is its place in the order of submission, from 0, and `gpu_models` is empty if it
    accepts any. It also has `user`, `kind` and each further column of its file.
    """

    _fields = (
        *("number", "submit_s", "now_s", "estimate_s", "cpu", "memory_mib", "disk_mib"),
        *("gpus", "gpu_models", "workers", "queue", "priority"),
    )
    # It acts as a named tuple but is none, so that every way to the clock goes through a property.
    __slots__ = (*(name for name in _fields if name != "now_s"), "_now_s", "_waited_s", "_source")

    def __init__(
        self,
        number: int,
        submit_s: float,
        now_s: float,
        estimate_s: float,
        cpu: float,
        memory_mib: int,
        disk_mib: int,
        gpus: float,
        gpu_models: tuple[str, ...],
        workers: int,
        queue: str,
        priority: int,
        waited_s: float | None = None,
        source: TaskSource = _NO_TRIAL,
    ) -> None:
        self.number, self.submit_s, self.estimate_s = number, submit_s, estimate_s
        self.cpu, self.memory_mib, self.disk_mib = cpu, memory_mib, disk_mib
        self.gpus, self.gpu_models, self.workers = gpus, gpu_models, workers
        self.queue, self.priority = queue, priority
        self._now_s, self._waited_s, self._source = now_s, waited_s, source

    @property
    def now_s(self) -> float:
        self._source.clock_was_read = True
        return self._now_s

    @property
    def waited_s(self) -> float:
        """All its time in the queue so far, without the time for which it ran."""
        self._source.clock_was_read = True
        return self._now_s - self.submit_s if self._waited_s is None else self._waited_s

    def __getattr__(self, name: str) -> Any:
        if column := self._source.columns.get(name):
            return column(self.number)
        raise AttributeError(self._no_column(name))

    def __getitem__(self, name: str | int | slice) -> Any:
        """A column by name. One of the user's file goes before a built-in one of that name."""
        if not isinstance(name, str):
            fields = self._fields[name]
            if isinstance(fields, str):
                return getattr(self, fields)
            return tuple(getattr(self, field) for field in fields)
        columns = self._source.columns
        if column := columns.get(name) or columns.get(column_key(name)):
            return column(self.number)
        if name not in dir(self):
            raise KeyError(self._no_column(name))
        return getattr(self, name)

    def __dir__(self) -> list[str]:
        return list(dict.fromkeys((*self._fields, "waited_s", *self._source.columns)))

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, name) for name in self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Task | tuple) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        values = (f"{name}={getattr(self, name)!r}" for name in self.__dir__())
        return f"Task({', '.join(values)})"

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy takes its own values along, and not those of the whole trial."""
        number, columns = self.number, self._source.columns
        own = {name: {number: column(number)}.__getitem__ for name, column in columns.items()}
        return Task, (*self, self.waited_s, TaskSource(own))

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))

    def _replace(self, **changes: Any) -> "Task":
        values: dict[str, Any] = {**self._asdict(), "waited_s": self.waited_s, **changes}
        return Task(**values, source=self._source)

    def _no_column(self, name: str) -> str:
        if "duration" in name:
            return "a plugin does not see a task's duration; it has estimate_s"
        return f"a task has no column {name!r}; {suggest(name, self.__dir__())}"
