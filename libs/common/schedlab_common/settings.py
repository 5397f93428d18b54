"""A service's settings: each is a flag and a `SCHEDLAB_*` variable, but secrets have no flag."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import AfterValidator, BeforeValidator, Field, FilePath, SecretStr, ValidationError
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from schedlab_core.errors import InputError
from schedlab_core.units import read_seconds

PREFIX = "SCHEDLAB_"


def _split_commas(value: object) -> object:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return value


def _has_a_majority(replicas: int) -> int:
    if replicas not in (1, 3, 5):
        raise ValueError("must be 1, 3 or 5, since a write needs more than half of the copies")
    return replicas


Names = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]
"""Several values after a flag, the flag repeated, or a variable with commas."""
Paths = Annotated[list[Path], NoDecode, BeforeValidator(_split_commas)]
Port = Annotated[int, Field(ge=1, le=65535)]
Count = Annotated[int, Field(ge=1)]
Duration = Annotated[float, Field(gt=0, le=1e9), read_seconds]


class ServiceSettings(BaseSettings):
    """What all four services take. An attribute's docstring is its line in `--help`."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, use_attribute_docstrings=True, frozen=True
    )

    nats_url: str = "nats://127.0.0.1:4222"
    """NATS's servers, with commas. A tls:// URL insists on TLS."""
    nats_user: str | None = None
    """The NATS user."""
    nats_password: SecretStr | None = None
    """That user's password."""
    nats_token: SecretStr | None = None
    """A token instead of both."""
    nats_ca: FilePath | None = None
    """NATS's certificate authority (PEM). Insists on TLS."""
    nats_cert: FilePath | None = None
    """This service's certificate, for NATS (PEM). Needed where NATS verifies its clients."""
    nats_key: FilePath | None = None
    """Its private key (PEM)."""
    host: str = "127.0.0.1"
    """The address to listen on."""
    health_port: Port | None = None
    """A port for GET /ready. That gives 200, or 503 and what is missing."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """Log from debug, info, warning or error up."""


class StreamSettings(ServiceSettings):
    """What the programs that make streams take as well."""

    nats_replicas: Annotated[int, AfterValidator(_has_a_majority)] | None = None
    """Copies of each file: 1, 3 or 5. By default 3 on a NATS cluster, or else 1."""


class StoreSettings(StreamSettings):
    """What the services that use the database take as well."""

    database_url: str = "sqlite:///schedlab.db"
    """sqlite:///PATH or postgresql://USER@HOST:PORT/NAME."""
    database_password: SecretStr | None = None
    """The database user's password."""


S = TypeVar("S", bound=ServiceSettings)


def read_settings(kind: type[S], program: str, arguments: Sequence[str] | None = None) -> S:
    """Flags over variables over defaults."""
    flags, unknown = _parser(kind, program).parse_known_args(arguments)
    if unknown:
        # Only the flag is named: its value may be a secret.
        flag = unknown[0].partition("=")[0] if unknown[0].startswith("-") else "argument"
        raise InputError(f"unknown {flag}; see {program} --help")
    given = vars(flags)
    for name in ("nats_url", "from_url", "database_url"):
        if _holds_secret(name, given.get(name, "")):
            raise InputError(
                f"{_flag(name)} holds a secret, which the process list would show; "
                f"set {_variable(name)} instead"
            )
    try:
        return kind(**given)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        if first["loc"]:
            name = str(first["loc"][0])
            cause = f"{_flag(name)} ({_variable(name)}): {cause}"
        raise InputError(cause) from None


def _holds_secret(name: str, url: str) -> bool:
    user = url.split("://", 1)[-1].rpartition("@")[0]
    # NATS reads a lone user as a token.
    return ":" in user or "password=" in url if name == "database_url" else bool(user)


def _parser(kind: type[ServiceSettings], program: str) -> argparse.ArgumentParser:
    secrets = [name for name, field in kind.model_fields.items() if _is_secret(field)]
    parser = argparse.ArgumentParser(
        prog=program,
        description=kind.__doc__,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
        epilog=f"Each flag is also a variable: --nats-url is {PREFIX}NATS_URL. Secrets are "
        f"variables alone: {', '.join(map(_variable, secrets))}.",
    )
    own_first = sorted(kind.model_fields, key=lambda name: name in StoreSettings.model_fields)
    for name in own_first:
        if name not in secrets:
            parser.add_argument(_flag(name), **_options(kind.model_fields[name]))
    return parser


def _options(field: FieldInfo) -> dict[str, Any]:
    text = (field.description or "").replace("%", "%%")
    if field.annotation is bool:
        return {"action": "store_true", "help": text}
    if get_origin(field.annotation) is list:
        return {"action": "extend", "nargs": "+", "metavar": "VALUE", "help": text}
    if not field.is_required() and field.default is not None:
        text += f" Default: {field.default}."
    return {"metavar": "VALUE", "help": text}


def _is_secret(field: FieldInfo) -> bool:
    return SecretStr in (field.annotation, *get_args(field.annotation))


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _variable(name: str) -> str:
    return PREFIX + name.upper()
