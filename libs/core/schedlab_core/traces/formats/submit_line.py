"""The options of an `sbatch`, `srun` or `salloc` command, as sacct's SubmitLine gives it.

Slurm joins the command's words with spaces and keeps no quotes. Lines that people write may have
them. The options end at the script, or at the program that `srun` or `salloc` is to run.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

Options = dict[str, str]
"""By long name. A flag's value is blank."""

COMMAND_WORD = r"(?:\S*/)?(sbatch|srun|salloc)(?:\s|$)"
NOT_MODELLED = (
    *("licenses", "time-min", "deadline", "switches", "contiguous", "prefer", "spread-job"),
    *("oversubscribe", "overcommit", "core-spec", "thread-spec", "mincpus", "tmp", "priority"),
    *("gpus-per-socket", "sockets-per-node", "cores-per-socket", "extra-node-info", "nodefile"),
    *("gres-flags", "bb", "bbf", "reboot", "immediate", "mcs-label", "segment"),
)
"""Options that bear on scheduling, and that the scheduler `slurm` does not follow."""
_MODELLED = (
    *("account", "partition", "qos", "reservation", "job-name", "time", "nice", "no-requeue"),
    *("requeue", "array", "dependency", "begin", "hold", "constraint", "nodelist", "exclude"),
    *("exclusive", "nodes", "ntasks", "ntasks-per-node", "ntasks-per-gpu", "cpus-per-task"),
    *("cpus-per-gpu", "gres", "gpus", "gpus-per-node", "gpus-per-task", "mem", "mem-per-cpu"),
    "mem-per-gpu",
)
_SCHEDULING = frozenset(_MODELLED + NOT_MODELLED)
_FLAGS = frozenset(
    (
        *("contiguous", "help", "hold", "ignore-pbs", "no-requeue", "overcommit", "oversubscribe"),
        *("parsable", "quiet", "reboot", "requeue", "spread-job", "test-only", "usage", "verbose"),
        *("use-min-nodes", "version", "wait", "disable-status", "exact", "label", "multi-prog"),
        *("no-allocate", "overlap", "preserve-env", "pty", "quit-on-interrupt", "unbuffered"),
        *("bell", "no-bell", "no-shell", "stepmgr", "external-launcher", "consolidate-segments"),
    )
)
_MAY_HAVE_A_VALUE = frozenset(
    (
        *("exclusive", "get-user-env", "nice", "no-kill", "propagate", "bcast", "compress", "x11"),
        *("immediate", "kill-on-bad-exit", "kill-command", "resv-ports", "send-libs"),
        "oom-kill-step",
    )
)
"""It is then joined to the option."""
_OTHERS = (
    *("acctg-freq", "batch", "chdir", "clusters", "cluster-constraint", "comment", "container"),
    *("cpu-bind", "cpu-freq", "delay-boot", "distribution", "error", "export", "export-file"),
    *("gid", "gpu-bind", "gpu-freq", "hint", "input", "kill-on-invalid-dep", "mail-type", "mpi"),
    *("mail-user", "mem-bind", "network", "ntasks-per-core", "ntasks-per-socket", "open-mode"),
    *("output", "power", "profile", "signal", "threads", "threads-per-core", "uid", "wckey"),
    *("wait-all-nodes", "wrap", "extra", "relative", "tasks-per-node"),
)
_LONG = _SCHEDULING | _FLAGS | _MAY_HAVE_A_VALUE | frozenset(_OTHERS)
_SHORT = {
    "A": "account",
    "a": "array",
    "b": "begin",
    "B": "extra-node-info",
    "C": "constraint",
    "c": "cpus-per-task",
    "D": "chdir",
    "d": "dependency",
    "E": "preserve-env",
    "e": "error",
    "F": "nodefile",
    "G": "gpus",
    "H": "hold",
    "h": "help",
    "I": "immediate",
    "i": "input",
    "J": "job-name",
    "K": "kill-command",
    "k": "no-kill",
    "L": "licenses",
    "l": "label",
    "M": "clusters",
    "m": "distribution",
    "N": "nodes",
    "n": "ntasks",
    "O": "overcommit",
    "o": "output",
    "p": "partition",
    "Q": "quiet",
    "q": "qos",
    "r": "relative",
    "T": "threads",
    "S": "core-spec",
    "s": "oversubscribe",
    "t": "time",
    "u": "unbuffered",
    "V": "version",
    "v": "verbose",
    "W": "wait",
    "w": "nodelist",
    "X": "disable-status",
    "x": "exclude",
    "Z": "no-allocate",
}
_WITH_SPACES = ("wrap", "job-name", "comment", "export", "extra")
_SURELY_OURS = {
    "dependency": re.compile(r"(after[a-z]*:\d[\w:+*,?]*|singleton[\w:+*,?]*)"),
    "array": re.compile(r"\d[-\d,:]*%\d+"),
}
"""What is Slurm's option even among the words of a text whose end is not known."""
_WORD = re.compile(r"""(-[-\w]+?=?|)(?:"([^"]*)"|'([^']*)')(?!\S)|\S+""")
_COMMAND = re.compile(COMMAND_WORD)
_NAMES = {"job-name": "job"} | {key: key for key in ("account", "reservation", "partition", "qos")}
_NAMES |= {"nodelist": "nodes", "exclude": "nodes", "constraint": "features", "prefer": "features"}
_PRIVATE = ("nodefile", "bb", "bbf", "mcs-label", "licenses")
"""Their values may be paths or names, and only their presence is of use."""


class Submission(NamedTuple):
    command: str
    """Blank where the line is none of the three."""
    components: list[Options]
    """One, unless the job is heterogeneous. They hold only what bears on scheduling."""


def read_submit_line(line: str) -> Submission:
    if not (found := _COMMAND.match(line)):
        return Submission("", [{}])
    command, words = found[1], iter(_words(line[found.end() :]))
    components: list[Options] = [{}]
    name = ""
    for word in words:
        if word == ":":
            components.append({})
        elif word.startswith("-") and word not in ("-", "--"):
            for name, joined in _options_in(word, command == "srun"):
                value = next(words, "") if joined is None else joined
                if name in _SCHEDULING:
                    components[-1][name] = value
        elif command == "srun" and ":" in words:  # each component has a program of its own
            components.append({})
        else:
            if name in _WITH_SPACES and not (name != "wrap" and re.search("[./]", word)):
                components[0] = _sure_options(words) | components[0]
            break
    return Submission(command, components)


def scheduling_only(line: str, rename: Callable[[str, str], str]) -> str:
    """The line with only what bears on scheduling. It reads as the whole line does.

    `rename` is given each name, and its kind: job, account, reservation, partition or qos. It
    is given a list of nodes, and an expression of features, whole: as nodes and features.
    """
    command, components = read_submit_line(line)

    def written(name: str, value: str) -> str:
        if name in _PRIVATE or (_NAMES.get(name) == "nodes" and "/" in value):
            value = "/x"
        elif kind := _NAMES.get(name):
            parts = [value] if kind in ("job", "nodes", "features") else value.split(",")
            value = ",".join(rename(kind, part) for part in parts)
        if not value and name in _FLAGS | _MAY_HAVE_A_VALUE:
            return f"--{name}"
        return f"--{name}={''.join(value.split())}"

    lists = (" ".join(written(*option) for option in each.items()) for each in components)
    return f"{command} {' : '.join(lists)}".strip()


def _words(text: str) -> list[str]:
    if '"' not in text and "'" not in text:
        return text.split()
    return [
        word[0] if word[1] is None else word[1] + (word[2] or word[3] or "")
        for word in _WORD.finditer(text)
    ]


@lru_cache(maxsize=4096)
def _options_in(word: str, is_srun: bool) -> tuple[tuple[str, str | None], ...]:
    """Each option's long name and its value, which is None where that is the next word."""
    flags = _FLAGS - {"wait"} if is_srun else _FLAGS
    if word.startswith("--"):
        given, equals, value = word[2:].partition("=")
        name = _unabbreviated(given)
        # An unknown option may be a site's own, which may as well be a flag as not.
        stands_alone = name in flags or name in _MAY_HAVE_A_VALUE or name not in _LONG
        name = "ntasks-per-node" if name == "tasks-per-node" else name
        return ((name, value if equals or stands_alone else None),)
    found: list[tuple[str, str | None]] = []
    for place, letter in enumerate(word[1:], start=2):
        name = _SHORT.get(letter, "")
        if name in flags:
            found.append((name, ""))
        else:
            return (*found, (name, word[place:] or ("" if name in _MAY_HAVE_A_VALUE else None)))
    return tuple(found)


def _unabbreviated(name: str) -> str:
    longer = [each for each in _LONG if each.startswith(name)]
    return longer[0] if len(longer) == 1 else name


def _sure_options(words: Iterator[str]) -> Options:
    found = {}
    for word in words:
        if word in ("sbatch", "srun", "salloc"):  # what follows is another command's
            break
        for name, joined in _options_in(word, False)[:1] if word.startswith("-") else ():
            if name in _SURELY_OURS:
                value = next(words, "") if joined is None else joined
                if _SURELY_OURS[name].fullmatch(value):
                    found[name] = value
    return found
