"""The `schedlab` command: its table of subcommands, and how errors become exit statuses."""

from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from schedlab._cli.encodings import read_names_as_utf8, respell_missing_characters
from schedlab_core.errors import InputError, SchedlabError, suggest

# Each names a module, which holds a function of that name or a Typer `app` of subcommands.
COMMANDS = (
    "run",
    "calibrate",
    "search",
    "collect",
    "init",
    "validate",
    "policies",
    "fetch",
    "inspect",
    "report",
    "explain",
    "telemetry",
    "up",
    "web",
    "runs",
)
FAILED, BAD_INPUT, PARTIAL = 1, 2, 3


class Commands(TyperGroup):
    """Imports a command only when it is asked for."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            if cmd_name.startswith("-") or ctx.resilient_parsing:
                return None
            ctx.fail(f"No such command {cmd_name!r}; {suggest(cmd_name, COMMANDS)}")
        module = import_module(f"schedlab._cli.{cmd_name}")
        holder = typer.Typer(add_completion=False, rich_markup_mode="markdown")
        if hasattr(module, "app"):
            holder.add_typer(module.app, name=cmd_name)
        else:
            holder.command(cmd_name)(getattr(module, cmd_name))
        return typer.main.get_group(holder).commands[cmd_name]

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except SchedlabError as error:
            typer.echo(f"error: {error}", err=True)
            raise typer.Exit(BAD_INPUT if isinstance(error, InputError) else FAILED) from None
        except UnicodeEncodeError as error:  # of a path or an argument, since the streams respell
            typer.echo(
                f"error: {error.object[:200]!a} cannot be spelt in {error.encoding}; "
                "use another name, or a locale that has its characters",
                err=True,
            )
            raise typer.Exit(BAD_INPUT) from None
        except BrokenPipeError:
            raise  # Typer ends quietly, as `schedlab … | head` needs
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            typer.echo(f"error: {place}{error.strerror or error}", err=True)
            raise typer.Exit(FAILED) from None


app = typer.Typer(
    cls=Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"schedlab {version('schedlab')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Simulate GPU and edge clusters to see which scheduling policy serves a workload best.

    Start with `schedlab run quickstart`.
    """


def main() -> None:
    read_names_as_utf8()
    respell_missing_characters()
    app(prog_name="schedlab")
