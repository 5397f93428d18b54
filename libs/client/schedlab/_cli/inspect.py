"""`schedlab inspect`."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from schedlab_core.errors import InputError

_READING = "How FILE is read (experiments have the same keys)"


def _reading(*names: str, metavar: str | None = None, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=_READING)


def inspect(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The file to read.")],
    cluster: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A node list: adds the load, and what can never fit."),
    ] = None,
    speeds: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A speed table, which turns `work` into durations."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write it as schedlab's own .csv or .parquet."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
    format: Annotated[
        str | None, _reading(metavar="NAME", help="Its format, if not the one detected.")
    ] = None,
    column: Annotated[
        list[str] | None,
        _reading(
            metavar="OURS=ITS",
            help="Map a column, as in `cpu=cores`. Write `duration_s=run:ms` for a unit, "
            "or `memory_mib=:4Gi` for one value in every row. Add `:total` for a whole task's "
            "request, `:0.01` for a scale, `:open=0` for a time that means none. Repeatable.",
        ),
    ] = None,
    fields: Annotated[
        str | None, _reading(metavar="A,B,C", help="Its columns, if it has no header row.")
    ] = None,
    sheet: Annotated[
        str | None, _reading(metavar="NAME", help="The worksheet of an xlsx file.")
    ] = None,
    gpu_model_name: Annotated[
        list[str] | None, _reading(metavar="OLD=NEW", help="Rename a GPU model. Repeatable.")
    ] = None,
    queue_column: Annotated[
        str | None, _reading(metavar="NAME", help="The column that names each task's queue.")
    ] = None,
    decimal: Annotated[
        str | None, _reading(metavar="MARK", help="The decimal mark (`.` or `,`), if in doubt.")
    ] = None,
    skip_bad_rows: Annotated[
        bool, _reading("--skip-bad-rows", help="Skip and count rows that make no sense.")
    ] = False,
    start: Annotated[
        str | None,
        _reading("--from", metavar="TIME", help="Cut a window from here: `7d`, or a date."),
    ] = None,
    end: Annotated[str | None, _reading("--to", metavar="TIME", help="The window's end.")] = None,
) -> None:
    """Show what a trace, a node list or a speed table holds, and how it was read."""
    from schedlab._cli.inspection import findings, show_findings
    from schedlab_core.traces.datasets import find_file
    from schedlab_core.traces.options import ReadOptions, Window
    from schedlab_core.traces.read import read_trace
    from schedlab_core.traces.window import cut
    from schedlab_core.traces.work import speed_table
    from schedlab_core.traces.write import write_trace

    columns = _pairs("--column", column, "cpu=cores")
    options = _validated(
        ReadOptions,
        format=format,
        columns={ours: _column(its) for ours, its in columns.items()},
        gpu_model_names=_pairs("--gpu-model-name", gpu_model_name, "a100=A100-80GB"),
        fields=fields,
        sheet=sheet,
        queue_column=queue_column,
        decimal=decimal,
        skip_bad_rows=skip_bad_rows,
    )
    ends = {_end_key(key, text): text for key, text in (("from", start), ("to", end)) if text}
    window = _validated(Window, **ends) if ends else None
    plain = ReadOptions(skip_bad_rows=skip_bad_rows)
    rates = speed_table(read_trace(find_file(speeds), plain, speeds, "speeds")) if speeds else None
    is_of_tasks = cluster or window or speeds
    trace = read_trace(
        find_file(file), options, file, "tasks" if is_of_tasks else None, speeds=rates
    )
    if trace.kind == "speeds":
        speed_table(trace)  # which has limits of its own
    if window:
        trace = cut(trace, window)
    nodes = read_trace(find_file(cluster), plain, cluster, "nodes") if cluster else None
    found = findings(trace, nodes, rates)
    if out:
        write_trace(trace.table, out, trace.complete_from_us, dated=trace)
    if as_json:
        typer.echo(json.dumps(found, indent=2))
        return
    show_findings(found)
    if out:
        typer.echo(f"\nWrote {out}")


def _pairs(flag: str, texts: list[str] | None, example: str) -> dict[str, str]:
    pairs = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{flag} {text}: expected two names and a sign, as in {example}")
        pairs[key.strip()] = value.strip()
    return pairs


def _column(text: str) -> dict[str, object]:
    """`ITS[:UNIT][:SCALE][:total][:open=MARK]`, or `:VALUE`. A unit or a mark may hold colons."""
    name, colon, rest = text.partition(":")
    if colon and not name:
        return {"value": rest}
    rest, *marks = f":{rest}".split(":open=")
    column: dict[str, object] = {"column": name, "open": marks or None}
    unit = []
    for part in rest.split(":")[1:]:
        if part == "total":
            column["total"] = True
        elif re.fullmatch(r"[\d.]+(e-?\d+)?", part):
            column["scale"] = part
        else:
            unit.append(part)
    return column | {"unit": ":".join(unit) or None}


def _end_key(end: str, text: str) -> str:
    return f"{end}_date" if text[4:5] == "-" else f"{end}_s"


def _validated(model: Any, **values: object) -> Any:
    from pydantic import ValidationError

    from schedlab_core.experiment.problems import first_problem

    try:
        return model.model_validate(values)
    except ValidationError as error:
        problem = first_problem(error, model, values)
        raise InputError(f"--{str(problem.path[0]).partition('_')[0]}: {problem.text}") from None
