"""Every account's entitlement and usage, of which the figure has room for a few."""

from schedlab._report.figures.view import View
from schedlab._report.tables import BLANK, Entry, Table, name_entry, who
from schedlab_core.analysis.fair_share import Account
from schedlab_core.analysis.measures import COMPLETED
from schedlab_core.analysis.visible import visible

_MAX_ROWS = 1000
_TITLES = ["Entitlement", "Mean share of usage", "Share at the end", "Users' mean factors"]


def shares(view: View) -> Table | None:
    if not (courses := view.fair_share):
        return None
    study, several, rows = view.study, len(courses) > 1, []
    names = list({name: None for course in courses.values() for name in course.accounts})
    shown = names[: _MAX_ROWS // len(courses)]
    for name in shown:
        lead = Entry(visible(name), "name group" if several else "name")
        for cell, course in courses.items():
            if account := course.accounts.get(name):
                rows.append([lead, *[name_entry(study, cell)] * several, *_entries(account)])
                lead = Entry("", "name")
    head = [Entry("Account", "name"), *[who(study)] * several, *map(Entry, _TITLES)]
    note = f"The {len(shown):,} of {len(names):,} with most usage." * (len(shown) < len(names))
    return Table("Each account's share", head, rows, note)


def _entries(account: Account) -> list[Entry]:
    parts = account.entitlement, float(account.usage.mean()), float(account.usage[-1])
    means = sorted(f"{factors.mean():.2f}" for factors in account.factors.values())
    factors = Entry(" to ".join(dict.fromkeys([means[0], means[-1]]))) if means else BLANK
    return [*(Entry(COMPLETED.text(part)) for part in parts), factors]
