"""Renders the templates. A page is one file: it runs no script and may load nothing."""

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from crawlerlab import __version__
from crawlerlab.reports import charts, wording

_FIGURE = re.compile(r"[<>+−-]?[\d,.]+%?|–")


def render(template: str, **context: object) -> str:
    """Fill a template of reports/templates. Every value is escaped unless it is `Markup`."""
    return _environment().get_template(template).render(context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style = files(__package__).joinpath("templates/style.css").read_text(encoding="utf-8")
    environment.globals.update(
        charts=charts,
        style=Markup(style),
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        version=__version__,
    )
    environment.filters.update(
        number=wording.number,
        percent=wording.percent,
        counted=wording.counted,
        label=wording.label,
        listed=wording.listed,
        shortened=wording.shortened,
        cell=_cell,
    )
    environment.tests["figures"] = _are_figures
    return environment


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float | None):
        return wording.number(value)
    if isinstance(value, Markup):
        return value
    return wording.printable(wording.shortened(str(value), 600))


def _are_figures(column: list[object]) -> bool:
    """Tell whether a column holds only figures, and so should align right."""
    return any(value is not None for value in column) and all(
        _FIGURE.fullmatch(str(_cell(value))) for value in column
    )
