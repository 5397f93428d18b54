"""Jinja, as the report and the platform's pages use it. Light to import."""

from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup


def environment(*more: PackageLoader) -> Environment:
    """Whatever is put into a template is text, unless it is Markup."""
    made = Environment(
        loader=ChoiceLoader([*more, PackageLoader("schedlab._report", "")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters["code"] = _code
    return made


def style_sheet() -> str:
    return (files(__package__) / "page.css").read_text("utf-8")


def _code(text: str) -> Markup:
    """What stands between backquotes, as code."""
    parts = enumerate(text.split("`"))
    return Markup().join(Markup("<code>{}</code>").format(p) if n % 2 else p for n, p in parts)
