"""Write docs/commands.md from the commands' declarations, or check that it is current.

It reads what `--help` is made from, and not what it prints, which varies with the terminal and with
the version of Python.
"""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any, get_args, get_origin

import typer
from pydantic import SecretStr
from pydantic.fields import FieldInfo

from schedlab._cli.main import app
from schedlab_common.settings import PREFIX, ServiceSettings
from schedlab_gateway.main import CopySettings, MigrateSettings
from schedlab_gateway.settings import GatewaySettings
from schedlab_metrics.main import MetricsSettings
from schedlab_scheduler.main import SchedulerSettings
from schedlab_simulator.settings import SimulatorSettings

PAGE = Path(__file__).resolve().parents[1] / "docs/commands.md"
SERVICES: dict[str, type[ServiceSettings]] = {
    "schedlab-gateway": GatewaySettings,
    "schedlab-gateway migrate": MigrateSettings,
    "schedlab-gateway copy-files": CopySettings,
    "schedlab-simulator": SimulatorSettings,
    "schedlab-scheduler": SchedulerSettings,
    "schedlab-metrics": MetricsSettings,
}
OPENING = """\
# Commands

`make generate` writes this page from the commands, whose `--help` says more. Defaults are in
parentheses. The exit status is 1 on failure, 2 on bad input, and 3 for partial results.
"""
ABOUT_SERVICES = f"""\
Each flag is also a variable: `--nats-url` is `{PREFIX}NATS_URL`. Secrets are variables alone."""


@dataclass(frozen=True)
class Flag:
    """An option, an argument or a secret's variable. Commands share those that are equal."""

    name: str
    help: str
    value: str = ""
    note: str = ""
    """Its default, or that it is required or repeatable."""

    def line(self) -> str:
        usage = f"{self.name} {self.value}".strip()
        note = f" ({self.note})" if self.note else ""
        return f"- `{usage}`{note}: {self.help}"


@dataclass
class Command:
    title: str
    summary: str
    flags: list[Flag] = field(default_factory=list)
    children: list["Command"] = field(default_factory=list)

    def walk(self) -> Iterator["Command"]:
        yield self
        for child in self.children:
            yield from child.walk()


def abridged(text: str | None) -> str:
    """The first sentence, and any other that gives a default."""
    first, *rest = re.split(r"(?<=\.) (?=[A-Z`])", " ".join((text or "").split()))
    return " ".join([first, *(each for each in rest if each.startswith("By default"))])


def group(title: str, summary: str, children: list[Command]) -> Command:
    """The flags that every child takes move up to the group."""
    common = [flag for flag in children[0].flags if all(flag in each.flags for each in children)]
    for child in children:
        child.flags = [flag for flag in child.flags if flag not in common]
    return Command(title, summary, common, children)


def valued_flag(name: str, text: str, value: str, default: object) -> Flag:
    """Without a default, only a placeholder shows that the flag takes a value."""
    if default is None:
        return Flag(name, text, value or "VALUE")
    return Flag(name, text, value, str(default))


def client_flag(parameter: Any) -> Flag:
    text, default = abridged(parameter.help), parameter.default
    if parameter.param_type_name == "argument":
        return Flag(parameter.metavar, text)
    if parameter.envvar:
        text += f" By default {parameter.envvar}."
    name = "/".join([*parameter.opts, *parameter.secondary_opts])
    if parameter.is_flag:
        return Flag(name, text, note="on" if default else "")
    value = parameter.metavar or ""
    if isinstance(default, Enum):
        value = "|".join(each.value for each in type(default))
    if parameter.multiple:
        return Flag(name, text, value, "repeatable")
    return valued_flag(name, text, value, "required" if parameter.required else default)


def client_command(name: str, command: Any) -> Command:
    title, summary = f"`{name}`", abridged(command.help)
    if hasattr(command, "list_commands"):
        return group(title, summary, subcommands(name, command))
    return Command(title, summary, [client_flag(p) for p in command.params if not p.hidden])


def subcommands(name: str, parent: Any) -> list[Command]:
    context = typer.Context(parent)
    return [
        client_command(f"{name} {child}", parent.get_command(context, child))
        for child in parent.list_commands(context)
    ]


def service_flag(name: str, setting: FieldInfo) -> Flag:
    text, flag = abridged(setting.description), "--" + name.replace("_", "-")
    if SecretStr in get_args(setting.annotation):
        return Flag(PREFIX + name.upper(), text)
    if setting.annotation is bool:
        return Flag(flag, text)
    if get_origin(setting.annotation) is list:
        return Flag(flag, text, "VALUE", "repeatable")
    return valued_flag(flag, text, "", "required" if setting.is_required() else setting.default)


def service_command(name: str, settings: type[ServiceSettings]) -> Command:
    flags = [service_flag(*each) for each in settings.model_fields.items()]
    return Command(f"`{name}`", abridged(settings.__doc__), flags)


def lines(flags: Iterable[Flag]) -> str:
    return "\n".join(flag.line() for flag in flags)


def blocks(command: Command, shared: list[Flag], level: int = 2) -> Iterator[str]:
    yield f"{'#' * level} {command.title}"
    names = ", ".join(f"`{flag.name}`" for flag in command.flags if flag in shared)
    own = [flag for flag in command.flags if flag not in shared]
    if command.children and command.flags:
        ending = f" {names} and:" if names and own else f" {names}." if names else ":"
        yield f"{command.summary} All take{ending}"
    else:
        yield f"{command.summary} Takes {names}." if names else command.summary
    yield lines(own)
    for child in command.children:
        yield from blocks(child, shared, level + 1)


def page() -> str:
    client = typer.main.get_command(app)
    services = [service_command(*each) for each in SERVICES.items()]
    commands = [*subcommands("schedlab", client), group("The services", ABOUT_SERVICES, services)]
    uses = Counter(flag for top in commands for each in top.walk() for flag in each.flags)
    # Commands refer to a shared flag by its name, so a name is shared in one meaning alone.
    by_name: dict[str, Flag] = {}
    for flag, count in uses.items():
        if count > 1:
            by_name.setdefault(flag.name, flag)
    shared = list(by_name.values())
    parts = [OPENING.strip(), "## Shared flags", lines(shared)]
    parts += [block for command in commands for block in blocks(command, shared)]
    return "\n\n".join(filter(None, parts)) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description="Write docs/commands.md.")
    parser.add_argument("--check", action="store_true", help="write nothing; fail if out of date")
    check, text = parser.parse_args().check, page()
    if not check:
        PAGE.write_text(text, encoding="utf-8", newline="\n")
    elif not PAGE.exists() or PAGE.read_text(encoding="utf-8") != text:
        sys.exit("docs/commands.md is out of date; run `make generate`")


if __name__ == "__main__":
    main()
