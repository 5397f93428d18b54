"""What each job of a sacct dump asked of the scheduler, by its columns and its SubmitLine.

SubmitLine lacks the script's #SBATCH lines, and a site may rewrite what it asks. So a column rules
wherever there is one.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from schedlab_core.files import limits
from schedlab_core.plurals import counted
from schedlab_core.records import Flags, Floats, Ints
from schedlab_core.traces.formats.sacct_lines import with_bars
from schedlab_core.traces.formats.submit_line import NOT_MODELLED, Options, read_submit_line
from schedlab_core.traces.numbers import map_text, matches, per_distinct
from schedlab_core.traces.raw_table import RawTable, as_mask

_BATCH = 20_000
_MOST_COMPONENTS = 1000
# The bytes that decoding these columns takes for a row, and for a distinct line.
_PER_ROW, _PER_LINE = 300, 300
_OF_THE_WHOLE_JOB = ("dependency", "begin", "hold", "job-name", "nice", "no-requeue")


class JobOptions:
    """The options of each row's SubmitLine. Each distinct line is read once."""

    def __init__(self, raw: RawTable, component: Ints) -> None:
        encoded = pc.dictionary_encode(raw.text("submitline")).combine_chunks()
        width = min(int(component.max(initial=0)), _MOST_COMPONENTS) + 1
        pairs = np.asarray(encoded.indices, np.int64) * width + component.clip(0, width - 1)
        pairs, self._lines = np.unique(pairs, return_inverse=True)
        limits.expect(raw.name, len(raw) * _PER_ROW + len(pairs) * _PER_LINE, "slurm")
        # By option: its distinct values, numbered from 1, and the number that each line has.
        self._values: dict[str, dict[str, int]] = defaultdict(dict)
        self._codes: dict[str, NDArray[np.int32]] = defaultdict(
            lambda: np.zeros(len(pairs), np.int32)
        )
        for first in range(0, len(pairs), _BATCH):
            lines, parts = np.divmod(pairs[first : first + _BATCH], width)
            texts = with_bars(encoded.dictionary.take(lines)).to_pylist()
            for place, (line, part) in enumerate(zip(texts, parts.tolist(), strict=True), first):
                for name, value in _options(line, part).items():
                    known = self._values[name]
                    self._codes[name][place] = known.setdefault(value, len(known) + 1)

    def has(self, *names: str) -> Flags:
        having = np.zeros(len(self._lines), bool)
        for name in self._codes.keys() & names:
            having |= self._codes[name][self._lines] > 0
        return having

    def text(self, name: str) -> pa.ChunkedArray:
        if name not in self._codes:
            return pa.chunked_array([pa.repeat("", len(self._lines))])
        values = pa.array(["", *self._values[name]])
        return pa.chunked_array([values.take(self._codes[name][self._lines])])

    def number(self, name: str, pattern: str = r"^(?P<n>\d{1,9})$") -> Floats:
        """The group `n` of its value, or NaN."""

        def decode(cells: pa.Array) -> Floats:
            digits = pc.struct_field(pc.extract_regex(cells, pattern), "n")
            return np.asarray(digits.cast(pa.float64()))

        return np.asarray(per_distinct(self.text(name), decode))


def _options(line: str, component: int) -> Options:
    command, components = read_submit_line(line)
    options = components[component] if component < len(components) else {}
    options = {
        key: components[0][key] for key in _OF_THE_WHOLE_JOB if key in components[0]
    } | options
    if command in ("srun", "salloc"):  # only a batch job can be requeued
        options["no-requeue"] = ""
    return options


def stated(raw: RawTable, key: str, options: JobOptions, option: str) -> Any:
    """The column, or the option where the dump has none."""
    return with_bars(raw.text(key)) if key in raw else options.text(option)


def placement_columns(raw: RawTable, options: JobOptions) -> dict[str, Any]:
    constraint = stated(raw, "constraints", options, "constraint")
    nice = options.number("nice", r"^\+?(?P<n>-?\d{1,9})$")
    return {
        "slurm_partitions": _partitions(raw, options),
        "slurm_qos": _lower(stated(raw, "qos", options, "qos")),
        "slurm_reservation": stated(raw, "reservation", options, "reservation"),
        "slurm_constraint": _where(~matches(constraint, r"^\(null\)$"), constraint),
        # With a slash, either names a file.
        **{
            f"slurm_{name}": _where(~matches(options.text(name), "/"), options.text(name))
            for name in ("nodelist", "exclude")
        },
        "slurm_nice": np.where(np.isnan(nice), 100 * options.has("nice"), nice).astype(np.int64),
        "slurm_no_requeue": options.has("no-requeue") & ~options.has("requeue"),
    }


def _lower(cells: Any) -> Any:
    return map_text(cells, lambda text: "" if "," in text else text.lower())


def _where(chosen: Flags, cells: Any) -> Any:
    return pc.if_else(chosen, cells, "")


def _partitions(raw: RawTable, options: JobOptions) -> Any:
    """Partition shows all that a job named only until it starts."""

    def choose(pair: str) -> str:
        shown, _, named = pair.partition("\0")
        if "," in shown:
            return shown
        return named if named != shown and (not shown or shown in named.split(",")) else ""

    pairs = pc.binary_join_element_wise(raw.text("partition"), options.text("partition"), "\0")
    return map_text(pairs, choose)


def note_what_is_not_modelled(
    raw: RawTable, options: JobOptions, columns: dict[str, Any], counts: Flags
) -> None:
    """`counts` are the rows that stand for their jobs."""
    found: dict[str, Flags] = {f"--{name}": options.has(name) for name in NOT_MODELLED}
    found["--licenses"] |= as_mask(pc.not_equal(raw.text("licenses"), ""))
    found["--exclusive=user or mcs"] = matches(options.text("exclusive"), ".")
    found["counts in --constraint"] = matches(columns["slurm_constraint"], r"\*")
    found["one choice for all nodes in --constraint"] = matches(
        columns["slurm_constraint"], r"\[[^*\]]*\|[^*\]]*\]"
    )
    found["a file of nodes"] = matches(options.text("nodelist"), "/") | matches(
        options.text("exclude"), "/"
    )
    for name, rows in _other_resources(raw, options).items():
        key = "--licenses" if name == "license" else name
        found[key] = found.get(key, False) | rows
    jobs = Counter({name: int(np.count_nonzero(rows & counts)) for name, rows in found.items()})
    if listed := [f"{name} ({counted(count, 'job')})" for name, count in (+jobs).most_common()]:
        raw.notes.append(f"The scheduler slurm does not model {', '.join(listed)}.")


def _other_resources(raw: RawTable, options: JobOptions) -> dict[str, Flags]:
    def of_tres(entry: str) -> str:
        name = entry.partition("=")[0].partition(":")[0]
        return "license" if name.startswith("license/") else name * ("/" in name)

    def of_gres(entry: str) -> str:
        name = entry.removeprefix("gres/").partition(":")[0]
        return "" if name in ("", "none") else f"gres/{name}"

    sources: list[tuple[Any, Callable[[str], str]]] = [
        (raw.text(raw.first_of("reqtres", "alloctres")), of_tres),
        (options.text("gres"), of_gres),
    ]
    found: dict[str, Flags] = {}
    for cells, name_of in sources:
        encoded = pc.dictionary_encode(cells).combine_chunks()
        entries = pc.split_pattern(pc.utf8_lower(encoded.dictionary), ",")
        names = map_text(pa.chunked_array([entries.flatten()]), name_of)
        owners = pc.list_parent_indices(entries)
        modelled = {"", "gres/gpu", "gres/shard", "gres/mps"}
        for name in sorted(set(pc.unique(names).to_pylist()) - modelled)[:20]:
            rows = np.isin(encoded.indices, owners.filter(pc.equal(names, name)))
            found[name] = found.get(name, False) | rows
    return found
