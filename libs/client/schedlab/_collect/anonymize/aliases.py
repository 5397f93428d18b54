"""New names. They are drawn at random and the table is never saved, so no guess can be checked."""

import re
import secrets
import string
from collections import defaultdict
from collections.abc import Iterable

from schedlab_core.settings.slurm import DEFAULT_QOS, ROOT

_WORD = re.compile(r"[^\W\d_]+")
_SHORTEST_PART = 3
_LONGEST_PART = 32
_NO_NAMES = ("", "(null)", "n/a")
_SLURM_WORDS = frozenset(
    """
    after afterany afterok afternotok aftercorr afterburstbuffer singleton now today tomorrow noon
    midnight teatime fika elevenses am pm second seconds minute minutes hour hours day days week
    weeks unlimited infinite unknown none assigned invalid partition limit null user mcs topo top
    all gres gpu cpu mem node shard mps kb mb gb tb kc mc gc tc kn mn gn tn sec min
    """.split()  # noqa: SIM905
)
_OWN_TRES = re.compile(r"\b(license|bb)/([^=,]+)", re.I)


class Aliases:
    def __init__(self, owners: Iterable[str]) -> None:
        """`owners` are the logins, accounts and groups, which other names may spell out."""
        self._tables: dict[str, dict[str, str]] = defaultdict(dict)
        self._taken: set[str] = set()
        self._known: set[str] = set()
        self._kept: dict[str, bool] = {}
        """A word's fate is settled when it is first met, so that it is the same in every file."""
        self._owners = {owner.casefold() for owner in owners} - {ROOT, *_NO_NAMES}
        words = {word for owner in self._owners for word in _WORD.findall(owner)}
        self._owner_words = {
            word for word in words - _SLURM_WORDS if len(word) >= _SHORTEST_PART
        } | (self._owners & words) - _SLURM_WORDS
        self._owner_parts = {
            part for word in self._owner_words for part in _parts(word, _SHORTEST_PART + 1)
        }

    def name(self, kind: str, name: str) -> str:
        """Of a user, account, job, reservation, cluster, partition or QOS."""
        plain = _plain(kind, name)
        if known := self._tables[kind].get(plain):
            return known
        if kind in ("user", "account"):
            is_kept = plain == ROOT
        elif kind in ("partition", "qos"):
            is_default = kind == "qos" and plain == DEFAULT_QOS
            is_kept = is_default or not self._names_an_owner(name)
            if is_kept:
                self._tables[kind].setdefault(plain, name)
        else:
            is_kept = False
        if is_kept or name.lower() in _NO_NAMES:
            return name
        return self._drawn(kind, plain, kind, string.digits)

    def given(self, kind: str, name: str) -> str:
        """As `name`, for one that a user typed: it stays only if Slurm has listed it too."""
        plain = _plain(kind, name)
        if kind in ("partition", "qos") and name and plain not in self._tables[kind]:
            return self._drawn(kind, plain, kind, string.digits)
        return self.name(kind, name)

    def names(self, kind: str, listed: str) -> str:
        return ",".join(self.name(kind, name) for name in listed.split(","))

    def equipment(self, text: str) -> str:
        """Names of nodes and features, in any notation. Only words that name an owner change."""
        self._known.update(_WORD.findall(text.casefold()))
        return self.scrubbed(text)

    def resources(self, text: str) -> str:
        """A list of TRES or GRES that Slurm wrote."""
        text = _OWN_TRES.sub(lambda found: f"{found[1]}/{self.name('license', found[2])}", text)
        words = _WORD.findall(text.casefold())
        self._kept |= {word: True for word in words if word not in self._kept}
        return text

    def scrubbed(self, text: str) -> str:
        """Text that a user may have written. Only Slurm's words and the equipment's stay."""
        return _WORD.sub(lambda found: self._word(found[0]), text)

    def _word(self, word: str) -> str:
        plain = word.casefold()
        if plain not in self._kept:
            self._kept[plain] = (
                len(word) == 1
                or plain in _SLURM_WORDS
                or (plain in self._known and not self._spells_an_owner(plain))
            )
        if self._kept[plain]:
            return word
        # Letters alone, since a host's digits are its number.
        alias = self._drawn("word", plain, "x", string.ascii_lowercase)
        return alias.upper() if word.isupper() else alias.title() if word.istitle() else alias

    def _names_an_owner(self, name: str) -> bool:
        plain = name.casefold()
        has_a_login = not self._owners.isdisjoint([plain, *_parts(plain, _SHORTEST_PART)])
        return has_a_login or any(map(self._spells_an_owner, _WORD.findall(plain)))

    def _spells_an_owner(self, word: str) -> bool:
        """`smith` does so for `jsmith2`, and so does `jsmithgpu`."""
        parts = [word, *_parts(word, _SHORTEST_PART)]
        is_part = word in self._owner_parts and word not in _SLURM_WORDS
        return is_part or not self._owner_words.isdisjoint(parts)

    def _drawn(self, kind: str, name: str, prefix: str, signs: str) -> str:
        table = self._tables[kind]
        while name not in table:
            length = max(len(str(len(table))) + 1, 4)
            alias = prefix + "".join(secrets.choice(signs) for _ in range(length))
            if not any(alias in used for used in (self._taken, self._owners, self._known)):
                self._taken.add(alias)
                table[name] = alias
        return table[name]


def _plain(kind: str, name: str) -> str:
    """A name as it is compared. Slurm's database ignores letter case in those that it keeps."""
    return name if kind in ("job", "reservation", "partition") else name.casefold()


def _parts(word: str, shortest: int) -> list[str]:
    word = word[:200]
    return [
        word[start:end]
        for start in range(len(word))
        for end in range(start + shortest, min(start + _LONGEST_PART, len(word)) + 1)
    ]
