"""The same exports as a POSIX shell script, for a machine that has no schedlab."""

from shlex import join, quote

from schedlab._collect import commands
from schedlab._collect.commands import Period
from schedlab_core.traces.formats.sacct import FIELDS

_TEMPLATE = r"""#!/bin/sh
# Exports Slurm's jobs and settings, for `schedlab init`. It changes nothing in Slurm.
# The files hold logins, accounts and job names; `schedlab collect anonymize` replaces them.
set -u
umask 077
out={out}
export {environment}
unset {unset}

warn() {{ printf 'warning: %s\n' "$*" >&2; }}
fail() {{ printf 'error: %s\n' "$*" >&2; exit 1; }}

for file in {files}; do
    if [ -e "$out/$file" ] || [ -L "$out/$file" ]; then
        fail "$out/$file: already exists; remove it, or choose another folder"
    fi
done
drafts=$out/.collecting-$$
made=
[ -d "$out" ] || made=yes
mkdir -p "$out" && mkdir "$drafts" || exit 1
trap 'rm -rf "$drafts"; [ -z "$made" ] || rmdir "$out" 2>/dev/null' EXIT
trap 'exit 1' HUP INT TERM

# take FILE MARK COMMAND...: keeps the output if it holds MARK. Otherwise sets $why.
take() {{
    draft=$drafts/$1 mark=$2
    shift 2
    if ! command -v "$1" >/dev/null; then
        why="$1 is not on PATH"
    elif "$@" </dev/null >"$draft" 2>"$drafts/said" &&
        {{ [ -z "$mark" ] || grep -q -F -e "$mark" "$draft"; }}; then
        return 0
    else
        why=$(tail -n 1 "$drafts/said")
        why="$1 failed (${{why:-it listed nothing}})"
    fi
    rm -f "$draft"
    return 1
}}

format=
field() {{
    if grep -q -i -w -e "${{1%%\%*}}" "$drafts/fields"; then
        format=${{format:+$format,}}$1
    else
        warn "$2"
    fi
}}
take fields JobID {field_list} || fail "$why, and nothing can be simulated without the jobs"
{fields}
take {jobs_file} 'JobID|' {jobs} --format="$format" ||
    fail "$why, and nothing can be simulated without the jobs"

{optional}
stamp=$(date '+# %Y-%m-%dT%H:%M:%S%z')

# scontrol forgets a reservation once it has ended. The database does not.
if take past '' {past}; then
    awk -F '|' -v now="$(date +%Y-%m-%dT%H:%M:%S)" '
        NF == 6 && $4 != "" && $2 < $3 && substr($3, 1, 19) <= now {{
            gsub(/({repeats}),?/, "", $5)
            sub(/,$/, "", $5)
            printf "{past_line}\n", $1, $2, $3, $4, $5, $6
        }}' "$drafts/past" >"$drafts/ended" || exit 1
    if [ -s "$drafts/ended" ]; then
        if grep -q -s ReservationName= "$drafts/{reservations}"; then
            cat "$drafts/{reservations}" >>"$drafts/ended" || exit 1
        fi
        mv "$drafts/ended" "$drafts/{reservations}"
    fi
else
    warn "$why"{past_cost}
fi

for file in {dated}; do
    [ -e "$drafts/$file" ] || continue
    echo "$stamp" | cat - "$drafts/$file" >"$drafts/dated" || exit 1
    mv "$drafts/dated" "$drafts/$file"
done

take database '' {database_config}
settings() {{ cat "$drafts/{config}" "$drafts/database" 2>/dev/null; }}
hidden() {{
    settings | grep -q -i -E "^PrivateData *=.*[ ,]$1" && [ "$(id -u)" != 0 ] &&
        ! settings | grep -q "^SlurmUser .*($(id -u))" &&
        ! {admin_level} "name=$(id -un)" 2>/dev/null |
        grep -q -E 'Operator|Administrator'
}}
{private}

[ -n "$(sed -n '2{{p;q;}}' "$drafts/{jobs_file}")" ] || fail 'sacct lists no job in that period'
for file in {files}; do
    [ ! -e "$drafts/$file" ] || mv "$drafts/$file" "$out/$file" || exit 1
done
made=
printf 'Wrote %s. Copy it to where schedlab is, and run `schedlab init` on it.\n' "$out"
"""


def script(period: Period, folder: str) -> str:
    fields = (
        join(["field", field, commands.missing_field(commands.field_name(field))])
        for field in FIELDS
    )
    optional = (
        f"{join(['take', export.file, export.mark, *export.command])} ||\n"
        f'    warn "$why." {quote(commands.missing_file(export))}'
        for export in commands.OPTIONAL
    )
    private = (
        f"! hidden {what} || warn {quote(commands.hidden_data(what))}"
        for what in commands.PRIVATE_DATA_COSTS
    )
    return _TEMPLATE.format(
        out=quote(f"./{folder}" if folder.startswith("-") else folder),
        environment=join(f"{key}={value}" for key, value in commands.ENVIRONMENT.items()),
        unset=join(commands.UNSET),
        files=join(commands.FILES.values()),
        field_list=join(commands.FIELD_LIST),
        fields="\n".join(fields),
        jobs_file=commands.JOBS_FILE,
        jobs=join(commands.jobs_command(period)),
        optional="\n".join(optional),
        dated=join(commands.FILES[kind] for kind in commands.DATED),
        reservations=commands.FILES["reservations"],
        config=commands.FILES["config"],
        past=join(commands.past_reservations_command(period)),
        repeats=commands.REPEATS,
        past_line=" ".join(f"{key}=%s" for key in commands.PAST_RESERVATION_KEYS),
        past_cost=quote(f", so {commands.PAST_RESERVATIONS_COST}."),
        database_config=join(commands.DATABASE_CONFIG),
        admin_level=join(commands.ADMIN_LEVEL),
        private="\n".join(private),
    )
