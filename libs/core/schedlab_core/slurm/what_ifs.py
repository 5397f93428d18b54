"""`slurm.set`: changes to the exports, under Slurm's own names."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from schedlab_core.slurm import keys, values
from schedlab_core.slurm.entries import Entry, find_key, read_parameters, unmodelled_parts
from schedlab_core.slurm.keys import Key, Keys, nearest, plain
from schedlab_core.slurm.scontrol import PARAMETER_LISTS

CLUSTER, PARAMETER = "cluster", "parameter"
KINDS = {
    "partition": keys.PARTITION,
    "qos": keys.QOS,
    "account": keys.ASSOCIATION,
    "user": keys.ASSOCIATION,
}
_PLURALS = {"partitions": "partition", "accounts": "account", "users": "user"}
_FIXED = ("ClusterName", "PartitionName", "Name", "Cluster", "Account", "User")
_MOST_NAMED = 12

Path = tuple[str, ...]


class WhatIfProblem(Exception):
    def __init__(self, path: Path, message: str) -> None:
        super().__init__(message)
        self.path = path
        """Within `slurm.set`."""


class Change(NamedTuple):
    kind: str
    """CLUSTER, PARAMETER, or one of KINDS."""
    name: str
    """Of the partition, QOS, account or user."""
    key: Key
    text: str
    path: Path

    @property
    def value(self) -> Any:
        return self.key.read(self.text)

    @property
    def entries(self) -> frozenset[str]:
        """The TRES that it changes, of a limit's list."""
        return frozenset(self.value if self.key.read is values.tres else ())

    def apply(self, entry: Entry) -> None:
        if self.key.read is values.tres and not self.value:  # `-1` alone clears them all
            for of in entry.tres(self.key.name):
                entry.put(f"{self.key.name} {of}", None)
        entry.unmodelled.pop(self.key.name, None)
        entry.take(self.key, self.text)

    def unknown(self, noun: str, name: str, known: Iterable[str]) -> WhatIfProblem:
        names = sorted(set(known))
        if meant := nearest(name, names):
            mend = f"did you mean {meant!r}?"
        else:
            listed = ", ".join(names[:_MOST_NAMED]) + ", …" * (len(names) > _MOST_NAMED)
            mend = f"choose from {listed}" if names else "neither the exports nor the jobs name any"
        path = self.path[:-1] if name == self.name else self.path
        return WhatIfProblem(path, f"there is no {noun} {name!r}; {mend}")


def spelt(change: Change, noun: str, name: str, known: Iterable[str]) -> str:
    """The known name that `name` is, in any letter case."""
    names = list(known)
    if name in names:
        return name
    if found := next((each for each in names if each.lower() == name.lower()), None):
        return found
    raise change.unknown(noun, name, names)


def read_changes(settings: Mapping[str, Any]) -> list[Change]:
    """In the order in which they apply. Raises WhatIfProblem."""
    changes: list[Change] = []
    for name, value in _rejoined(settings, keys.CONFIG, keys.PARAMETERS).items():
        kind = _PLURALS.get(name.lower(), name.lower())
        if kind in KINDS:
            changes += _of_things(kind, value, (name,))
        elif plain(name) in map(plain, PARAMETER_LISTS) and isinstance(value, dict):
            changes += (
                _change(PARAMETER, "", keys.PARAMETERS, (name, each), item)
                for each, item in value.items()
            )
        elif keys.PARAMETERS.knows(name):
            changes.append(_change(PARAMETER, "", keys.PARAMETERS, (name,), value))
        else:
            changes.append(_change(CLUSTER, "", keys.CONFIG, (name,), value))
    return changes


def _rejoined(settings: Mapping[str, Any], *known: Keys) -> dict[str, Any]:
    """YAML splits `{GrpTRES: cpu=8,mem=4G}` at the comma, and makes a key of the rest."""
    joined: dict[str, Any] = {}
    for name, value in settings.items():
        last = next(reversed(joined), "")
        is_rest = value is None and name.lower() not in KINDS and isinstance(joined.get(last), str)
        is_list = plain(last) in map(plain, PARAMETER_LISTS)
        if is_rest and (is_list or not any(each.knows(name) for each in known)):
            joined[last] += f",{name}"
        else:
            joined[name] = value
    return joined


def _of_things(kind: str, things: Any, path: Path) -> Iterator[Change]:
    known = KINDS[kind]
    if things is None:
        return
    if not isinstance(things, dict):
        raise WhatIfProblem(path, "expected names with their settings, as in {NAME: {SETTING: 1}}")
    for name, value in (_rejoined(things, known) if path[1:] else things).items():
        is_setting = known.knows(name) or plain(name) in keys.ONE_TRES
        if path[1:] and (is_setting or not isinstance(value, dict)):
            yield _change(kind, ".".join(path[1:]), known, (*path, name), value)
        elif is_setting and not isinstance(value, dict):
            raise WhatIfProblem(
                (*path, name), f"say of which {kind}, as in {{NAME: {{{name}: …}}}}"
            )
        else:  # a dotted key splits a name such as ana.lee
            yield from _of_things(kind, value, (*path, name))


def _change(kind: str, name: str, known: Keys, path: Path, value: Any) -> Change:
    found = find_key(known, path[-1], text := _text(value))
    if not found:
        raise WhatIfProblem(path, _no_such_setting(path[-1], known))
    key, text = found
    if value is False and key.name == "PreemptMode":  # as YAML 1.1 reads OFF
        text = "OFF"
    is_membership = known is keys.ASSOCIATION and key.name in ("Partition", "QOS")
    if key.name in _FIXED or is_membership or (kind, key.name) == ("user", "Parent"):
        raise WhatIfProblem(path, "cannot be changed by a what-if; remove it")
    if value is None:
        raise WhatIfProblem(path, "has no value; give it one, or -1 to clear it")
    try:
        _check(key, key.read(text))
    except ValueError as error:
        raise WhatIfProblem(path, f"{text[:60]!r} {error}") from None
    return Change(kind, name, key, text, path)


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ",".join(f"{name}={_text(item)}" for name, item in value.items())
    if isinstance(value, list):
        return ",".join(map(_text, value))
    if isinstance(value, bool):
        return "YES" if value else "NO"
    return "" if value is None else str(value).strip().strip('"')


def _check(key: Key, value: Any) -> None:
    if key.name in ("MaxTime", "MaxWall") and value == 0:
        raise ValueError("leaves a job no time; give at least a minute, or -1 for no limit")
    for odd in unmodelled_parts(key, value):
        known = key.words.split() or ["cpu", "mem", "node", "billing", "gres/gpu", "gres/gpu:MODEL"]
        by_word = {keys.word(each): each for each in known}
        meant = nearest(odd, known, 0.8) or by_word.get(nearest(odd, list(by_word), 0.7) or "")
        mend = f"did you mean {meant!r}?" if meant else f"choose from {', '.join(known)}"
        raise ValueError(f"has {odd}, which is unknown or not modelled; {mend}")
    if key.name in PARAMETER_LISTS:
        for name in read_parameters(value).unmodelled:
            if not keys.PARAMETERS.knows(name):
                raise ValueError(f"has {name}: {_no_such_setting(name, keys.PARAMETERS)}")


def _no_such_setting(name: str, known: Keys) -> str:
    if known.knows(name):
        return "is not modelled, so it would change nothing; remove it"
    names = [each for each in known.names if each not in _FIXED]
    if known is keys.CONFIG:
        names += [*keys.PARAMETERS.names, *KINDS]
    if meant := nearest(name, names, 0.85):
        return f"unknown setting; did you mean {meant!r}?"
    owners = [kind for kind, its in KINDS.items() if its.get(name)]
    if owners or keys.CONFIG.get(name) or keys.PARAMETERS.get(name):
        place = " or ".join(f"{kind}.NAME" for kind in owners) or "slurm.set itself"
        return f"it belongs under {place}"
    if name == "over_time_limit":
        return "it belongs under slurm, so check its indentation"
    if meant := nearest(name, names):
        return f"unknown setting, or one that is not modelled; did you mean {meant!r}?"
    return (
        "unknown setting, or one that is not modelled; docs/slurm-settings.md lists those that are"
    )
