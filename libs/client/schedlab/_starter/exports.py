"""Which file of a folder is which, by content."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow.compute as pc

from schedlab_core.errors import InputError, TooLarge
from schedlab_core.experiment.slurm import FILE_KEYS
from schedlab_core.files import source, workbook
from schedlab_core.files.slurm_conf import logical_lines, with_includes
from schedlab_core.slurm.detect import export_kind
from schedlab_core.speed_table import SpeedTable
from schedlab_core.tables import has_work
from schedlab_core.traces import detect
from schedlab_core.traces.datasets import find_file
from schedlab_core.traces.delimited import possible_headers
from schedlab_core.traces.options import ReadOptions
from schedlab_core.traces.read import read_trace
from schedlab_core.traces.trace import Kind, Trace
from schedlab_core.traces.work import speed_table, uses_speeds

_NOUNS = {"tasks": "jobs", "config": "Slurm's configuration", "qos": "QOS"}
_NODE_LISTS = ("scontrol", "slurm.conf", "sinfo")
"""The one that tells most comes first."""
_HEAD_BYTES = 1 << 20
_MOST_FILES = 200
_NEARLY = 5
"""A table with this many of a format's columns is told which it lacks. squeue's has four."""


@dataclass
class Exports:
    tasks: Trace
    nodes: Trace | None = None
    speeds: Trace | None = None
    settings: dict[str, Path] = field(default_factory=dict)
    passed_over: dict[Path, str] = field(default_factory=dict)
    """Each with the reason, if there is more to say than that it is of no known kind."""

    def account(self) -> Iterator[str]:
        """What became of each file, for the user."""
        for kind, trace in (("jobs", self.tasks), ("nodes", self.nodes), ("speeds", self.speeds)):
            if trace:
                yield f"{kind:<13} {trace.name} ({trace.table.num_rows:,})"
        yield from (f"{key:<13} {path}" for key, path in self.settings.items())
        by_reason = defaultdict(list)
        for path, reason in self.passed_over.items():
            by_reason[reason].append(path.name + "/" * path.is_dir())
        for reason, names in by_reason.items():
            yield f"Passed over {', '.join(names)}{f': {reason}' * bool(reason)}."


def named_exports(nodes: Path | None, tasks: Path) -> Exports:
    exports = Exports(_read(tasks, "tasks"), _read(nodes, "nodes") if nodes else None)
    _add_speeds(exports, [])
    if nodes and exports.nodes and exports.nodes.format == "slurm.conf":
        exports.settings["config"] = nodes
    return exports


def exports_in(folder: Path, nodes: Path | None, tasks: Path | None) -> Exports:
    """`nodes` and `tasks` outrank the folder's own."""
    paths = sorted(folder.iterdir())
    if len(paths) > _MOST_FILES:
        raise InputError(
            f"{folder}: holds more than {_MOST_FILES} files; give the exports one of their own"
        )
    found: dict[str, list[Path]] = defaultdict(list)
    formats: dict[Path, str] = {}
    passed_over: dict[Path, str] = {}
    included = {name for path in paths for name in _included_by(path)}
    for path in paths:
        if path.name in included:
            passed_over[path] = "read where it is included"
            continue
        try:
            kinds, formats[path] = _kinds_of(path)
        except TooLarge:
            raise
        except InputError as error:
            kinds, passed_over[path] = [], str(error).removeprefix(str(path)).lstrip(":, ")
        for kind in kinds:
            found[kind].append(path)
    if not tasks and not found["tasks"]:
        reasons = "".join(f"\n  {path}: {why}" for path, why in passed_over.items())
        raise InputError(
            f"{folder}: no file in it lists jobs; `schedlab collect slurm` exports them{reasons}"
        )

    exports = Exports(_read(tasks, "tasks") if tasks else _fullest_trace(found["tasks"]))
    _add_speeds(exports, found["speeds"])
    if not nodes and found["nodes"]:
        ranks = {path: _rank(formats[path]) for path in found["nodes"]}
        nodes = _only([path for path in ranks if ranks[path] == min(ranks.values())], "nodes")
    exports.nodes = _read(nodes, "nodes") if nodes else None
    if nodes and exports.nodes and exports.nodes.format == "slurm.conf" and not found["config"]:
        found["config"].append(nodes)
    # What slurmctld reports is what it goes by. Only a slurm.conf has the partitions too.
    written = [path for path in found["config"] if not _is_reported_config(path)]
    if len(written) < len(found["config"]):
        found["config"] = [path for path in found["config"] if path not in written]
        found["partitions"] = found["partitions"] or written
    exports.settings = {key: _only(found[key], key) for key in FILE_KEYS if found[key]}

    used = [Path(exports.tasks.name), *([nodes] if nodes else []), *exports.settings.values()]
    used += [Path(exports.speeds.name)] if exports.speeds else []
    taken = {path.resolve() for path in used}
    for path in paths:
        if path.resolve() not in taken:
            is_known = path in written or any(path in each for each in found.values())
            exports.passed_over[path] = passed_over.get(
                path, "another file tells as much, or more" * is_known
            )
    return exports


def _add_speeds(exports: Exports, tables: list[Path]) -> None:
    tasks = exports.tasks
    if tables and uses_speeds(tasks.table).any():
        exports.speeds = _read(_only(tables, "speeds"), "speeds")
        exports.tasks = _read(Path(tasks.name), "tasks", speed_table(exports.speeds))
    elif has_work(tasks.table):
        raise InputError(
            f"{tasks.name}: its tasks state `work`, which needs a speed table; "
            "put the two in one folder, and run `schedlab init` on that"
        )


def _read(path: Path, kind: Kind, speeds: SpeedTable | None = None) -> Trace:
    try:
        return read_trace(find_file(str(path)), name=str(path), kind=kind, speeds=speeds)
    except InputError as error:
        if " (--" not in str(error):
            raise
        raise InputError(
            f"{error}\nThe flag is one of `schedlab inspect`: with --out, it writes a clean "
            "copy of the file to start from."
        ) from None


def _text(path: Path) -> bytes:
    return source.to_utf8(source.load(path, str(path)), str(path))


def _head(path: Path) -> bytes:
    """Enough to know it by. The folder may hold large files that are none of ours."""
    from xopen import xopen

    try:
        with xopen(path, "rb", threads=0) as stream:
            return bytes(stream.read(_HEAD_BYTES))
    except Exception as error:  # each codec has an error class of its own
        raise InputError(f"{path}: cannot be read: {error}") from None


def _kinds_of(path: Path) -> tuple[list[str], str]:
    """What it can serve as, and its format if it lists nodes. Its rows may yet be refused."""
    name, options = str(path), ReadOptions()
    if not path.is_file() or path.name.startswith("."):
        return [], ""
    head = _head(path)
    if head.startswith(b"PAR1") or workbook.is_workbook(head):
        trace = read_trace(path, name=name)
        return [trace.kind], trace.format
    text = source.to_utf8(head, name)
    path = with_includes(path)
    setting = export_kind(path)
    if setting == "config" and not _is_reported_config(path):
        try:
            return [setting, "nodes"], read_trace(path, name=name, kind="nodes").format
        except InputError as error:
            if "lists no nodes" not in str(error) and "in no format" not in str(error):
                return [setting, "nodes"], "slurm.conf"  # the error is told, if it is needed
    if setting:
        return [setting], ""
    tables = detect.table_formats(None, options, name)
    headers = [header.keys for header in possible_headers(text)]
    for keys in headers:
        if table := detect.complete_format(tables, keys):
            return [table.kind], table.name
    jobs = [each for each in tables if each.kind == "tasks"]
    if any(len(each.known.intersection(keys)) >= _NEARLY for each in jobs for keys in headers):
        raise detect.no_format(jobs, headers, "tasks", name, options)
    other = detect.text_format(text, name, options)
    if other and other.name == "slurm.conf":  # nodes alone, or else a gres.conf
        read_trace(path, name=name)
    return ([other.kind], other.name) if other else ([], "")


def _included_by(path: Path) -> list[str]:
    if with_includes(path) == path:
        return []
    lines = (line.split() for _, line in logical_lines(_text(path).decode()))
    return [Path(words[-1].strip('"')).name for words in lines if _is_include(words)]


def _is_include(words: list[str]) -> bool:
    return len(words) == 2 and words[0].lower() == "include"


def _is_reported_config(path: Path) -> bool:
    text = source.to_utf8(_head(path), str(path)).lower()
    return b"configuration data as of" in text or b"\nslurm_version " in text


def _rank(node_format: str) -> int:
    return _NODE_LISTS.index(node_format) if node_format in _NODE_LISTS else 0


def _only(paths: list[Path], kind: str) -> Path:
    first, *others = paths
    for other in others:
        if _text(other).strip() != _text(first).strip():
            mend = "choose one with --nodes" if kind == "nodes" else "move one out of the folder"
            raise InputError(
                f"{first} and {other} both hold {_NOUNS.get(kind, kind)}, and differ; {mend}"
            )
    return first


def _fullest_trace(paths: list[Path]) -> Trace:
    """Of exports of the same jobs, the one that has the others' columns and more."""
    if len(paths) == 1:
        return _read(paths[0], "tasks")
    columns = {path: _columns(path) for path in paths}
    fullest = max(paths, key=lambda path: len(columns[path]))
    trace = _read(fullest, "tasks")
    for other in paths:
        if other == fullest:
            continue
        theirs = _read(other, "tasks").table
        has_its_jobs = pc.all(pc.is_in(theirs["task"], trace.table["task"])).as_py()
        if not (theirs.equals(trace.table) or (columns[other] < columns[fullest] and has_its_jobs)):
            raise InputError(
                f"{fullest} and {other} both hold jobs, and differ; choose one with --tasks. "
                "Dumps of successive periods can be joined with `cat`"
            )
    return trace


def _columns(path: Path) -> set[str]:
    head = _head(path)
    if head.startswith(b"PAR1") or workbook.is_workbook(head):
        return set()
    tables = detect.table_formats("tasks", ReadOptions(), str(path))
    headers = possible_headers(source.to_utf8(head, str(path)))
    return next((set(h.keys) for h in headers if detect.complete_format(tables, h.keys)), set())
