"""What `schedlab calibrate` prints."""

from rich.text import Text

from schedlab._calibrate import words
from schedlab._calibrate.calibrate import Outcome
from schedlab._calibrate.subject import OUTAGES
from schedlab._run.columns import Column, table_of
from schedlab._run.terminal import console, printable
from schedlab_core.analysis.measures import MEAN_WAIT
from schedlab_core.analysis.record import signed_percent


def show_outcome(outcome: Outcome) -> None:
    screen = console()
    screen.print(words.headline(outcome), style="bold", soft_wrap=True)
    if outcome.cause:
        print(f"Likely cause: {outcome.cause}")
    screen.print("", table_of(*_columns(outcome)), "", sep="")
    lines = [words.halves(outcome)]
    for key, value in words.parameters(outcome.fit.models[0]).items():
        lines.append(f"  {words.outages(outcome)}" if key == OUTAGES else f"  {key}: {value}")
    lines.append(words.not_taken(outcome))
    if others := list(words.models(outcome))[1:]:
        lines.append(f"These fit about as well, so what-ifs are a range: {', '.join(others)}.")
    print(printable("\n".join(filter(None, lines))))


def _columns(outcome: Outcome) -> tuple[list[Column], list[Column]]:
    rows = {
        "fitted half": outcome.fitted,
        "held-out half": outcome.held_out,
        "  before the fit": outcome.as_written,
    }
    values: list[Column] = []
    for name, pairs in (
        ("mean wait", [each.mean for each in rows.values()]),
        ("p95 wait", [each.p95 for each in rows.values()]),
    ):
        wait = MEAN_WAIT.in_one_unit(pair.recorded for pair in pairs)
        values += [
            (name, [Text(wait.text(pair.simulated)) for pair in pairs]),
            ("recorded", [Text(wait.text(pair.recorded)) for pair in pairs]),
            ("off by", [Text("-" if p.error is None else signed_percent(p.error)) for p in pairs]),
        ]
    return [("", list(map(Text, rows)))], values
