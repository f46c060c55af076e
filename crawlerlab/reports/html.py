"""Renders the templates. A page is one file: it runs no script and may load nothing."""

import base64
import hashlib
import re
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from crawlerlab import __version__
from crawlerlab.reports import charts, wording

_FIGURE = re.compile(r"[<>+−-]?[\d,.]+%?|–")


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


_STYLE = files(__package__).joinpath("templates/style.css").read_text(encoding="utf-8")
_ENVIRONMENT = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.globals.update(
    charts=charts,
    style=Markup(_STYLE),
    style_hash=base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode(),
    version=__version__,
)
for _name in ("number", "percent", "counted", "label"):
    _ENVIRONMENT.filters[_name] = getattr(wording, _name)
_ENVIRONMENT.filters["cell"] = _cell
_ENVIRONMENT.tests["figures"] = _are_figures


def render(template: str, **context: object) -> str:
    """Fill a template of reports/templates. Every value is escaped unless it is `Markup`."""
    return _ENVIRONMENT.get_template(template).render(context)
