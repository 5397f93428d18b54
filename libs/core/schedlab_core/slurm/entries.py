"""What the exports say, before anything is inherited, added or changed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from schedlab_core.errors import InputError
from schedlab_core.slurm import keys, values
from schedlab_core.slurm.keys import Key, Keys, plain, word

Kind = Literal["config", "partitions", "qos", "associations", "reservations", "shares"]
COMMANDS: dict[Kind, str] = {
    "config": "scontrol show config",
    "partitions": "scontrol show partitions",
    "qos": "sacctmgr -P show qos",
    "associations": "sacctmgr -P show assoc",
    "reservations": "scontrol show reservations",
    "shares": "sshare -a -P",
}


@dataclass
class Entry:
    """The settings of one thing: the cluster, a partition, a QOS, an association, a reservation."""

    place: str = ""
    values: dict[str, Any] = field(default_factory=dict)
    """By `Key.name`. Each entry of a limit's TRES is a value of its own, as `GrpTRES cpu`."""
    unmodelled: dict[str, str] = field(default_factory=dict)
    """What bears on scheduling and is not modelled, as it is written."""

    def get(self, name: str, default: Any = None) -> Any:
        return self.values.get(name, default)

    def words(self, name: str) -> set[str]:
        return set(map(word, self.get(name, ())))

    def tres(self, name: str) -> dict[str, float]:
        parts = ((key.partition(" "), value) for key, value in self.values.items())
        return {of: value for (key, _, of), value in parts if key == name}

    def copy(self) -> "Entry":
        return Entry(self.place, dict(self.values), dict(self.unmodelled))

    def put(self, name: str, value: Any) -> None:
        if value is None:
            self.values.pop(name, None)
        else:
            self.values[name] = value

    def read(self, known: Keys, name: str, text: str) -> None:
        """Take one setting, or note it as not modelled. Raises ValueError for a bad value."""
        if found := find_key(known, name, text):
            self.take(*found)
        elif known.others.matters(name, text):
            self.unmodelled[name] = text

    def take(self, key: Key, text: str) -> None:
        value = key.read(text)
        if odd := list(unmodelled_parts(key, value)):
            self.unmodelled[key.name] = ",".join(odd)
        if key.read is values.tres:
            for of in filter(values.is_modelled_tres, value):
                self.put(f"{key.name} {of}", value[of])
        elif key.read is values.weights:
            self.put(key.name, {of: value[of] for of in filter(values.is_modelled_tres, value)})
        else:
            self.put(key.name, value)


def find_key(known: Keys, name: str, text: str) -> tuple[Key, str] | None:
    """The key and its text. `GrpCPUs=8` is `GrpTRES=cpu=8`."""
    if key := known.get(name):
        return key, text
    limit, of = keys.ONE_TRES.get(plain(name), ("", ""))
    key = known.get(limit)
    return key and (key, text and f"{of}={text}")


def unmodelled_parts(key: Key, value: Any) -> Iterator[str]:
    if key.read in (values.tres, values.weights):
        yield from (of for of in value if not values.is_modelled_tres(of))
    elif key.words:
        fine = set(map(word, key.words.split()))
        if "suspend" in map(word, value):
            fine.add("gang")  # Slurm needs it to resume them
        yield from (each for each in value if word(each) not in fine)


def read_entry(known: Keys, texts: Mapping[str, str], place: str) -> Entry:
    entry = Entry(place)
    for name, text in texts.items():
        read_into(entry, known, name, text, place)
    return entry


def read_into(entry: Entry, known: Keys, name: str, text: str, place: str) -> None:
    try:
        entry.read(known, name, text)
    except ValueError as error:
        raise InputError(f"{place}: {name}: {text[:60]!r} {error}") from None


def read_parameters(items: tuple[str, ...]) -> Entry:
    """The items of SchedulerParameters. Raises ValueError."""
    entry = Entry()
    for item in items:
        name, equals, text = item.partition("=")
        try:
            entry.read(keys.PARAMETERS, name, text if equals else "yes")
        except ValueError as error:
            raise ValueError(f"has {item[:60]}, whose value {error}") from None
        if not equals and name in entry.unmodelled:
            entry.unmodelled[name] = ""
    return entry


@dataclass
class Export:
    """One file, or one snapshot in a file of sshare's."""

    name: str
    entries: list[Entry]
    taken: datetime | None = None
    """When, if it says."""


@dataclass
class Exports:
    config: Export | None = None
    """Its one entry is the cluster's."""
    partitions: Export | None = None
    qos: Export | None = None
    associations: Export | None = None
    reservations: Export | None = None
    shares: list[Export] = field(default_factory=list)


def copies(export: Export | None) -> list[Entry]:
    return [entry.copy() for entry in export.entries] if export else []
