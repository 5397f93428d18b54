"""What sacctmgr and sshare print."""

from collections.abc import Iterator

from schedlab._collect.anonymize.aliases import Aliases
from schedlab._collect.anonymize.settings import is_needed, new_value
from schedlab_core.errors import InputError
from schedlab_core.slurm import keys, sacctmgr
from schedlab_core.slurm.keys import Keys
from schedlab_core.slurm.text import stamp_in

_Row = dict[str, str]
"""By column. An account keeps its indent, which shows the tree."""
_KINDS = {
    "qos": (keys.QOS, sacctmgr.read_qos),
    "associations": (keys.ASSOCIATION, sacctmgr.read_associations),
    "shares": (keys.SHARE, sacctmgr.read_shares),
}


def owners(text: str) -> set[str]:
    rows = (row for _, block in _blocks(text) for row in block)
    return {
        _cell(keys.ASSOCIATION, row, key).strip() for row in rows for key in ("Account", "User")
    }


def rewritten(kind: str, text: str, name: str, aliases: Aliases) -> str:
    known, read = _KINDS[kind]
    if not (header := sacctmgr.find_header(text.split("\n"))):
        raise InputError(f"{name}: has no header; export it again")
    read(text, name)  # so that no row that a run would refuse is dropped in silence
    columns = [column for column in header.names if column and is_needed(known, column, "2")]
    lines = []
    for heading, block in _blocks(text):
        rows = [{key: _new_cell(known, key, row[key], aliases) for key in columns} for row in block]
        if heading.startswith("CLUSTER: "):
            heading = f"CLUSTER: {aliases.name('cluster', heading.split()[-1])}"
        lines += [heading] * bool(heading) + ["|".join(columns)] * bool(rows)
        lines += ("|".join(row.values()) for row in (rows if kind == "qos" else _sorted(rows)))
    return "".join(f"{line}\n" for line in lines or ["|".join(columns)])


def _blocks(text: str) -> Iterator[tuple[str, list[_Row]]]:
    """The rows, under each line that gives a time or a cluster."""
    lines = text.split("\n")
    if not (header := sacctmgr.find_header(lines)):
        return
    width = len(header.names) - (not header.names[-1])
    heading, rows = "", list[_Row]()
    for index, line in enumerate(lines):
        cells = header.split(line) if index > header.line and line.strip(" \t|;,-") else []
        if (stamp := stamp_in(line)) or line.startswith("CLUSTER: "):
            yield heading, rows
            heading, rows = f"# {stamp.isoformat()}" if stamp else line, []
        elif len(cells) >= width and [cell.strip(" #") for cell in cells] != header.names:
            rows += [dict(zip(header.names, cells, strict=False))] * (line[0] != "#")
    yield heading, rows


def _cell(known: Keys, row: _Row, key: str) -> str:
    return next((row[name] for name in row if (its := known.get(name)) and its.name == key), "")


def _new_cell(known: Keys, column: str, cell: str, aliases: Aliases) -> str:
    indent = cell[: len(cell) - len(cell.lstrip())] if keys.plain(column) == "account" else ""
    return indent + new_value(known, column, cell.strip(), aliases) if cell.strip() else ""


def _sorted(rows: list[_Row]) -> list[_Row]:
    """Siblings by their new names. Slurm's alphabetical order would give the old ones away."""
    cells = [
        [_cell(keys.ASSOCIATION, row, key) for key in ("Cluster", "Account", "User", "Parent")]
        for row in rows
    ]
    parents: dict[tuple[str, str], str] = {}
    above: list[str] = []
    for cluster, account, user, parent in cells:
        if not user:
            above[len(account) - len(account.lstrip()) :] = [account.strip()]
            parents[cluster, account.strip()] = parent or "".join(above[-2:-1])

    def place(row: int) -> tuple[str, list[str], str]:
        cluster, account, user, _ = cells[row]
        path = [account.strip()]
        while (parent := parents.get((cluster, path[0]))) and parent not in path:
            path.insert(0, parent)
        return cluster, [name for name in path if name != "root"], user

    return [rows[row] for row in sorted(range(len(rows)), key=place)]
