"""What a search prints when it ends."""

from typing import Any

from rich.text import Text

from schedlab._run.columns import Column, fitting, table_of
from schedlab._run.terminal import console, show_notes, show_paths
from schedlab_core.analysis.cells import visible
from schedlab_core.analysis.study import Study
from schedlab_core.results.folder import ResultsFolder
from schedlab_core.search.answer import answer_in
from schedlab_core.search.words import Words

_MOST_ROWS = 20


def summed_up(folder: ResultsFolder) -> dict[str, Any]:
    """The answer as JSON has it."""
    answer, verdict = answer_in(folder), Study(folder).verdict
    words = Words(answer, is_off=bool(verdict and verdict.is_off))
    found = [" ".join(finding).strip() for finding in words.findings()]
    return answer.model_dump(mode="json") | {
        "model_is_off": verdict and verdict.is_off,
        "sentences": [*(verdict.sentences if verdict else ()), *found, *words.method()],
        "notes": [*answer.notes, *folder.notes],
        "results": str(folder.path),
    }


def show_answer(folder: ResultsFolder) -> None:
    screen, answer, verdict = console(), answer_in(folder), Study(folder).verdict
    words = Words(answer, is_off=bool(verdict and verdict.is_off))
    if verdict:
        screen.print(Text("\n".join(verdict.sentences)), "", sep="\n", soft_wrap=True)
    for claim, support in words.findings():
        screen.print(Text.assemble((claim, "bold"), f"\n{support}".rstrip()), soft_wrap=True)
    shown = words.around_the_answer(_MOST_ROWS)
    columns: list[Column] = [
        (heading, [Text(visible(text)) for text in texts])
        for heading, texts in words.columns(shown)
    ]
    labels = [*columns[: len(answer.vary)], columns[-1]]
    values = fitting(labels, columns[len(answer.vary) : -1], screen.width)
    screen.print("", table_of(labels, values), "", sep="\n")
    if len(shown) < len(answer.tried):
        print(f"{len(shown)} of {len(answer.tried):,} settings are shown; search.csv has them all.")
    for sentence in words.method():
        screen.print(Text(sentence), soft_wrap=True)
    show_notes(folder)
    show_paths(folder)
