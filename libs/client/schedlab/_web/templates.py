"""The pages' templates, and how they write values."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader

from schedlab._remote.run_status import STATES, has_ended, state_with_losses, took, trials_done
from schedlab._report.templating import environment
from schedlab._run.terminal import printable
from schedlab_common.stages import STAGES
from schedlab_core.plurals import counted


def render(name: str, **values: Any) -> str:
    html = _templates().get_template(f"{name}.html.j2").render(values)
    return html.encode(errors="backslashreplace").decode()


@cache
def _templates() -> Environment:
    made = environment(PackageLoader("schedlab._web", "pages"))
    made.filters.update(clip=_clip, counted=counted, duration=_duration, size=size)
    made.filters.update(number="{:,}".format, state=state_with_losses, took=took, done=trials_done)
    made.tests["ended"] = has_ended
    made.globals.update(STATES=STATES, STAGES=STAGES)
    return made


def size(count: int) -> str:
    for unit, each in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if count >= each:
            return f"{count / each:,.1f}".removesuffix(".0") + f" {unit}"
    return counted(count, "byte")


def _clip(text: str, most: int) -> str:
    """Users' text, bounded. Its end stays too, since a traceback has its cause there."""
    if len(text := printable(text)) <= most:
        return text
    return f"{text[: most // 2]} … {text[-most // 2 :]}"


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    units = (("h", 3600, 7200), ("min", 60, 120), ("s", 1, 1))
    unit, each = next(((u, each) for u, each, least in units if seconds >= least), ("ms", 0.001))
    return f"{seconds / each:,.{int(seconds / each < 10)}f} {unit}"
