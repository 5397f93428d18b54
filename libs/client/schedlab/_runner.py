"""A run on this machine: check it, run its trials, and write its results folder."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from schedlab_core.policies.registry import load_plugins

from schedlab._finish import finish
from schedlab._source import Source
from schedlab._terminal import progress_bar, say
from schedlab._workers import Job, run_trials
from schedlab_core.experiment.inputs import InputBuilder, Size
from schedlab_core.experiment.plan import Plan
from schedlab_core.results.folder import ResultsFolder
from schedlab_core.results.folder_writer import FolderWriter


def check_run(plan: Plan, builder: InputBuilder, plugins: Sequence[Path]) -> Size:
    """Raise whatever InputError can be found before a trial runs."""
    from schedlab_core.engine.setup import set_up

    load_plugins(plugins)
    plan.check_policies()
    size = builder.check(plan)
    # Some mistakes, such as an unknown queue, show only once a trial is set up.
    firsts = {spec.point.scenario: spec for spec in reversed(plan.first_trials)}
    for spec in firsts.values():
        set_up(builder.build(spec))
    return size


def run_locally(
    source: Source,
    out: Path,
    *,
    jobs: int | None = None,
    plugins: Sequence[Path] = (),
    report: bool = True,
    profile: bool = False,
) -> ResultsFolder:
    plan, builder = source.plan, InputBuilder(source.files)
    writer = FolderWriter(out, plan, builder)
    check_run(plan, builder, plugins)
    loaded = [{"file": path.name, "sha256": _sha256(path)} for path in plugins]
    _compile(plan)
    profiles = []
    with writer, progress_bar(len(plan)) as show_done:
        job = Job(plan, builder, writer.staging, plugins, profile)
        with run_trials(job, jobs) as outcomes:
            for done, outcome in enumerate(outcomes, start=1):
                if outcome.error is None:
                    writer.add(outcome.trial, outcome.summary, outcome.queues)
                else:
                    writer.fail(outcome.trial, outcome.error)
                if outcome.profile:
                    profiles.append((outcome.trial, outcome.profile))
                show_done(done)
        if profile:
            from schedlab._profile import write_profiles

            write_profiles(plan, profiles, writer.staging)
        return finish(writer, report, plugins=loaded)


def _compile(plan: Plan) -> None:
    from schedlab_core.warm_up import compile_kernels, is_compiled

    if not is_compiled(plan.policy_names):
        say("Compiling the simulator for this machine. This happens once…")
    compile_kernels(plan.policy_names)


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
