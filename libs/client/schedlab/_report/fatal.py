"""The fatal table of one trial: each fault that stopped a task, and what its GPU last showed."""

from schedlab._report.figures.view import View
from schedlab._report.tables import Entry, Table
from schedlab_core.analysis.cells import Row
from schedlab_core.analysis.visible import visible
from schedlab_core.analysis.wording import fault_name, listing
from schedlab_core.plurals import counted

_MAX_ROWS = 25
_READINGS = {
    "GPU_UTIL": "GPU use (%)",
    "GPU_TEMP": "GPU temp. (°C)",
    "POWER_USAGE": "Power (W)",
    "FB_USED": "Memory used (MiB)",
}


def fatal_faults(view: View) -> Table | None:
    study, folder = view.study, view.study.folder
    cell = next((c for c in study.ranked(view.trials) if view.trials[c]["interruptions"]), None)
    if cell is None:
        return None
    trial = view.trials[cell]["trial"]
    path = folder.table_path("fatal", trial)
    if not path.exists():
        return None
    faults = folder.table("fatal", trial)
    rows = [_row(fault) for fault in faults.slice(0, _MAX_ROWS).to_pylist()]
    head = [Entry("Time"), Entry("Fault", "name"), Entry("Node", "name"), Entry("GPU")]
    head += [Entry("Tasks hit", "name"), *map(Entry, _READINGS.values())]
    first = f"The first {len(rows)} of the" if len(rows) < len(faults) else "The"
    note = (
        f"{first} {counted(len(faults), 'fault')} that stopped a task in trial {trial} "
        f"({study.label(cell)}, seed {view.seed}). Readings are modelled, not measured: they are "
        "the GPU's last sample before the fault, and a fault of a node or link has none. "
        f"{path.relative_to(folder.path).as_posix()} has every row and reading."
    )
    return Table("Faults that stopped a task", head, rows, note, titled=True)


def _row(fault: Row) -> list[Entry]:
    return [
        Entry(_clock(fault["time_s"])),
        Entry(fault_name(fault["kind"]), "name"),
        Entry(visible(fault["node"]), "name"),
        _number(fault["gpu"]),
        Entry(listing([visible(task) for task in fault["tasks_hit"]], most=3), "name"),
        *(_number(fault[column]) for column in _READINGS),
    ]


def _number(value: float | None) -> Entry:
    return Entry("–", "number faint") if value is None else Entry(f"{value:,.0f}")


def _clock(seconds: float) -> str:
    """Such as `3 d 04:15:09`."""
    days, rest = divmod(int(seconds), 86400)
    time = f"{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"
    return f"{days:,}\xa0d\xa0{time}" if days else time
