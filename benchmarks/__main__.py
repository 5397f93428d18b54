"""Measures schedlab beside its peers, beside a SimPy model and beside itself.

Every speed figure is a ratio within one run, after a check that both sides did the same work.
The exit status is 1 if such a check fails. A missed target is printed, and is no failure.
"""

import argparse
import importlib
import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import DifferentWork, Options, Skipped

# Name: the function that takes `Options`, or a module that runs by itself; and what it measures.
BENCHMARKS = {
    "grid": ("grid:run", "ScheduleSimPy's default grid: alone, as a command, through the services"),
    "startup": ("startup:run", "--help, and the default example with a cold and a warm cache"),
    "fgd-trial": ("fgd_speed:one_trial", "one fgd trial, beside best-fit and the Go simulator"),
    "fgd-matrix": ("fgd_speed:matrix", "the FGD paper's 1,020 trials, as one command"),
    "kth": ("kth:run", "the KTH log under EASY, beside AccaSim"),
    "bus": ("bus:run", "real traces as a command through the services, beside one in process"),
    "large-machine": ("large_machine:run", "a trial of Curie's 93,312 cores, beside one of KTH"),
    "hpcsim": ("gpu_peer:run", "a GPU workload, beside hpcsim"),
    "gavel": ("gavel:run", "gavel beside Gavel's simulator: mean JCT and speed"),
    "tiresias": ("tiresias:run", "srtf and tiresias on Philly, beside Tiresias's simulator"),
    "scaling": ("scaling:tasks_and_nodes", "10× the tasks, and 10× the nodes"),
    "backlog": ("backlog:run", "10× the tasks, all different, on an overloaded cluster"),
    "backlog-others": ("backlog:other_workloads", "the same for eight other workloads"),
    "million": ("million:run", "1,000,000 tasks on 10,000 nodes, beside SimPy"),
    "slurm-month": (
        "slurm_speed:run",
        "a month of 1,000 nodes under slurm, beside basic with easy",
    ),
    "parallel": ("parallel:run", "2 processes, and 2 replicas of a slow plugin"),
    "sequence": ("sequence:run", "20 small runs over a large file, with and without what is kept"),
    "steps": ("steps:run", "steps of a search and of a calibration, beside their bare trials"),
    "search": ("search:run", "search beside Erlang C, and beside full sweeps of two pools"),
    "gym": ("gym:run", "a step beside CartPole's, and what 10,000 resets leave behind"),
    "memory": ("memory:run", "what admission counts, beside what trials take"),
    "neighbours": ("neighbours:run", "a tiny run beside heavy ones, and how soon those stop"),
    "web": ("web:run", "the pages with 10,000 trials and 5,000 runs, and beside a report's build"),
    "loading": ("loading:run", "reading large traces"),
    "telemetry": ("telemetry:run", "exporting a day of telemetry"),
    "slurm-twin": ("slurm_twin:run", "the scheduler slurm beside recordings of a real Slurm"),
    "calibration": ("calibration:run", "calibrate on four real logs, and on logs of a known share"),
    "fgd-table": ("fgd:table", "every published allocation of the FGD paper, beside ours"),
    "fgd-variants": ("fgd:variants", "fgd without its rounding, and with random ties"),
    "pollux": ("soonest:baselines", "tiresias and optimus beside the results of Pollux's authors"),
    "soonest": ("soonest:run", "soonest beside the other training schedulers"),
    "tune-soonest": ("tune_soonest:run", "the search that gave soonest its defaults"),
    "least-waste": ("least_waste:held_out", "least-waste beside fgd on the 12 held-out variants"),
    "least-waste-tuned": ("least_waste:tuned", "the same on the 5 variants that it was tuned on"),
    "least-waste-waits": ("least_waste:waits", "what least-waste does to waiting time"),
    "tune-least-waste": ("tune_least_waste:run", "the search that gives least-waste its weights"),
}
# A search for weights measures nothing and takes long, so it runs only when it is named.
BY_DEFAULT = [name for name in BENCHMARKS if not name.startswith("tune-")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="\n".join(f"  {name:18} {about}" for name, (_, about) in BENCHMARKS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="by default, all but tune-*")
    parser.add_argument(
        "--scale", type=float, default=1, help="the share of the work to do; targets need 1"
    )
    data = os.environ.get("SCHEDLAB_TEST_DATA") or Path(__file__).parents[2] / "shared/data"
    parser.add_argument("--data", type=Path, default=data, help="the folder of the tests' data")
    parser.add_argument("--philly", type=Path, metavar="FILE", help="that trace, in any format")
    peers = parser.add_argument_group("peers (a row is left out when its peer is not named)")
    peers.add_argument("--schedulesimpy", type=Path, metavar="DIR", help="a checkout of it")
    peers.add_argument("--gavel", type=Path, metavar="DIR", help="a checkout of it")
    peers.add_argument("--tiresias", type=Path, metavar="DIR", help="a checkout of it")
    for peer in ("schedulesimpy", "accasim", "hpcsim", "gavel", "tiresias"):
        peers.add_argument(
            f"--{peer}-python", type=Path, metavar="FILE", help=f"a Python that can run {peer}"
        )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in BENCHMARKS]:
        parser.error(f"no benchmark is named {unknown[0]}; choose from {', '.join(BENCHMARKS)}")
    if not 0 < arguments.scale <= 1:
        parser.error("--scale must be above 0, and at most 1")
    for name, value in vars(arguments).items():
        if isinstance(value, Path):
            if name != "data" and not value.exists():
                parser.error(f"--{name.replace('_', '-')}: {value} does not exist")
            # Not resolve(): a virtual environment's Python is a link that must stay one.
            setattr(arguments, name, value.absolute())
    return arguments


def run(target: str, options: Options) -> None:
    module, _, function = target.partition(":")
    if function:
        getattr(importlib.import_module(f"benchmarks.{module}"), function)(options)
        return
    command = [sys.executable, "-m", f"benchmarks.{module}", "--scale", str(options.scale)]
    subprocess.run(command, check=True)


def main() -> int:
    arguments = vars(parse_arguments())
    names = arguments.pop("names") or BY_DEFAULT
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    status = 0
    for name in names:
        target, about = BENCHMARKS[name]
        print(f"\n{name}: {about}", flush=True)
        began = time.perf_counter()
        with tempfile.TemporaryDirectory(prefix="schedlab-bench-") as scratch:
            try:
                run(target, Options(scratch=Path(scratch), **arguments))
            except Skipped as reason:
                print(f"  skipped: {reason}")
            except (DifferentWork, subprocess.CalledProcessError) as error:
                print(f"  FAILED: {error}\n{getattr(error, 'stderr', None) or ''}")
                status = 1
        print(f"  ({time.perf_counter() - began:.0f} s)", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
