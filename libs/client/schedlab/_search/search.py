"""A whole search: its question, its trials and its results folder."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

from schedlab._run.finish import described, fatal_of, finish
from schedlab._run.runner import Runner
from schedlab._run.source import Source
from schedlab._run.step import Measured, renumbered
from schedlab._run.terminal import Steps
from schedlab._search.asking import ask, has_record
from schedlab._search.request import MAX_TRIALS, Request
from schedlab._search.subject import Subject
from schedlab._search.trials import Trials, label
from schedlab_core.analysis.visible import visible
from schedlab_core.errors import InputError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.files.csv_text import write_csv
from schedlab_core.results.destination import Destination
from schedlab_core.results.folder import SEARCH, ResultsFolder
from schedlab_core.results.folder_writer import FolderWriter
from schedlab_core.results.publishing import Publisher
from schedlab_core.search.answer import Answer, table_of
from schedlab_core.search.evidence import STEADY
from schedlab_core.search.question import Question
from schedlab_core.search.readings import OutOfTrials, Readings
from schedlab_core.search.solve import solve

AS_WRITTEN = "as written"
"""The scenario that is set against the record. It comes first in the folder."""
_FIRST = slice(1)
"""Of a calibration's models, the one whose tables are kept."""


def run_search(
    request: Request,
    source: Source,
    runner: Runner,
    out: Destination,
    steps: Steps,
    *,
    report: bool,
    plugins: Sequence[Path] = (),
) -> ResultsFolder:
    """Search, and return the results folder, whose manifest holds the answer."""
    Publisher(out)  # refuses now a folder that it could not replace
    subject = Subject(source, [each.key for each in request.ranges], request.scenario)
    builder, trials = runner.inputs(source), Trials(subject, runner, steps)
    try:
        answer, whole = _search(request, subject, builder, trials)
    finally:
        runner.end_steps()
    answer.notes += [
        f"{visible(name)} changed during the search, so its copy here is not the one that was run."
        for name, path in whole.files.items()
        if (checksum := builder.checksum(name)) and not checksum.holds_for(path)
    ]
    steps.start("writing results", 0)
    return _write(whole, answer, trials, FolderWriter(out, whole.plan, builder), report, plugins)


def _search(
    request: Request, subject: Subject, builder: InputBuilder, trials: Trials
) -> tuple[Answer, Source]:
    """Return the answer, and an experiment whose trials are those that the search ran."""
    question = ask(request, subject, builder)
    most_rows = (request.max_trials or MAX_TRIALS) // len(question.models)
    if most_rows < question.looks.least:
        raise InputError(
            f"--max-trials {request.max_trials}: one setting takes "
            f"{question.looks.least * len(question.models):,} trials; allow more"
        )
    as_written = {}
    if has_record(subject, builder) and subject.runs_as_written:
        as_written = {AS_WRITTEN: {"seeds": subject.seeds(range(question.looks.least))}}
        today = trials.run(subject.source({}, as_written, _FIRST), AS_WRITTEN, with_tables=True)
        if len(question.models) > 1:
            trials.run(subject.source({}, as_written, slice(1, None)), AS_WRITTEN)
        question = _forgiving(question, today)
    readings = Readings(partial(trials.simulate, question), most_rows)
    if question.may_be_steady:
        question = _steady_if_it_seems(question, readings, trials)
    answer = solve(question, readings)

    searched, shown = trials.count, answer.nearest
    first = {shown.scenario: {**shown.setting, "seeds": subject.seeds(range(1))}}
    trials.run(subject.source(first, models=_FIRST), "tables for the results", with_tables=True)
    answer.trials, answer.reruns = trials.count, trials.count - searched
    answer.notes = subject.notes
    scenarios = {
        each.scenario: {**each.setting, "seeds": subject.seeds(range(each.seeds))}
        for each in answer.tried
    }
    return answer, subject.source(scenarios, as_written)


def _steady_if_it_seems(question: Question, readings: Readings, trials: Trials) -> Question:
    """Search as if seeds changed nothing, and test that with a second seed at the answer."""
    steady = replace(question, looks=STEADY)
    nearest = solve(steady, readings).nearest
    with suppress(OutOfTrials):
        readings.extend({question.setting(nearest.setting): 2})
        if trials.are_alike(nearest.scenario):
            return steady
    return question


def _forgiving(question: Question, today: Sequence[Measured]) -> Question:
    """What the real cluster's own model leaves undone, such as cancelled jobs, is not shed."""
    guards = {
        guard: max(slight, fmean(guard.read(each.summary, each.queues) for each in today))
        for guard, slight in question.guards.items()
    }
    return replace(question, guards=guards)


def _write(
    source: Source,
    answer: Answer,
    trials: Trials,
    writer: FolderWriter,
    report: bool,
    plugins: Sequence[Path],
) -> ResultsFolder:
    settings = {each.scenario: each.setting for each in answer.tried}
    with writer:
        writer.keep_inputs()
        for spec in source.plan:
            _, summary, queues, tables = trials.measured[label(spec)]
            writer.add(spec.number, summary, queues)
            if tables:
                own = {name: renumbered(table, spec.number) for name, table in tables.items()}
                writer.write_tables(spec.number, own | fatal_of(own, spec))
            else:
                writer.leave_out_tables(spec.number)
        for each in answer.vary:
            values = {name: setting[each.key] for name, setting in settings.items()}
            writer.add_label(each.key, values)
        write_csv(table_of(answer), writer.staging / "search.csv")
        more = {SEARCH: answer.model_dump(mode="json"), "plugins": described(plugins)}
        return finish(writer, report, **more)
