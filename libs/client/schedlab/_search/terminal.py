"""What a search prints when it ends."""

from typing import Any

from rich.text import Text

from schedlab._run.columns import Column, fitting, table_of
from schedlab._run.terminal import console, show_notes, show_paths
from schedlab_core.analysis.visible import visible
from schedlab_core.results.folder import ResultsFolder
from schedlab_core.search.words import words_on

_MOST_ROWS = 20


def summed_up(folder: ResultsFolder) -> dict[str, Any]:
    """The answer as JSON has it."""
    words, study = words_on(folder)
    answer, verdict = words.answer, study.verdict
    found = [" ".join(finding).strip() for finding in words.findings()]
    return answer.model_dump(mode="json") | {
        "model_is_off": verdict and verdict.is_off,
        "sentences": [*(verdict.sentences if verdict else ()), *found, *words.method()],
        "notes": [*answer.notes, *folder.notes],
        "results": str(folder.path),
    }


def show_answer(folder: ResultsFolder) -> None:
    words, study = words_on(folder)
    screen, answer, verdict = console(), words.answer, study.verdict
    if verdict:
        head = [verdict.headline, *verdict.gist, verdict.advice]
        screen.print(Text("\n".join(filter(None, head))), "", sep="\n", soft_wrap=True)
    for claim, support in words.findings():
        screen.print(Text.assemble((claim, "bold"), f"\n{support}".rstrip()), soft_wrap=True)
    shown = words.around_the_answer(_MOST_ROWS)
    columns: list[Column] = [
        (heading, [Text(visible(text)) for text in texts])
        for heading, texts in words.columns(shown)
    ]
    *leading, standing = columns
    values = fitting([standing], leading, screen.width, at_least=len(answer.vary))
    table = table_of([], [*values, standing])
    table.columns[-1].justify = "left"
    screen.print("", table, "", sep="\n")
    if len(shown) < len(answer.tried):
        print(f"{len(shown)} of {len(answer.tried):,} settings are shown; search.csv has them all.")
    for sentence in words.method():
        screen.print(Text(sentence), soft_wrap=True)
    if verdict and verdict.details:
        rest = ["", "Against the record:", *verdict.details, ""]
        screen.print(Text("\n".join(rest)), soft_wrap=True)
    show_notes(folder)
    show_paths(folder)
