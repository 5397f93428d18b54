"""How long users wait before anything happens."""

from functools import partial

from benchmarks.commands import SCHEDLAB, call
from benchmarks.harness import Options, least_wall_time, require_same
from schedlab_core.experiment.builtin import DEFAULT_EXAMPLE
from schedlab_core.results.folder import ResultsFolder


def run(options: Options) -> None:
    options.show("schedlab --help", least_wall_time(lambda: call(*SCHEDLAB, "--help"))[0], "s")
    out, cache = options.scratch / "results", options.scratch / "cache"
    example = partial(
        call,
        *SCHEDLAB,
        "run",
        DEFAULT_EXAMPLE,
        "--out",
        out,
        env={"SCHEDLAB_CACHE_DIR": str(cache)},
    )

    def compiled() -> dict[str, int]:
        return {str(path): path.stat().st_mtime_ns for path in cache.rglob("*") if path.is_file()}

    cold, _ = least_wall_time(example, repeats=1)
    options.show("the default example, compilation and report included", cold, "s", at_most=30)
    digests, kernels = ResultsFolder(out).summary["digest"], compiled()
    warm, _ = least_wall_time(example, repeats=2)
    options.show("the same again", warm, "s")
    options.show(
        "the same with --no-report", least_wall_time(lambda: example("--no-report"))[0], "s"
    )
    require_same("cold and warm digests", digests, ResultsFolder(out).summary["digest"])
    require_same("the cache's files before and after a warm run", kernels, compiled())
    options.show("cold ÷ warm", cold / warm, "×")
