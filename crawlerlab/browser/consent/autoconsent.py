"""Finds and reads DuckDuckGo's autoconsent, an npm package with rules for common banners."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crawlerlab.errors import InputError

SETTING = "CRAWLERLAB_AUTOCONSENT"
INSTALL = "npm install --prefix . --ignore-scripts @duckduckgo/autoconsent@16"

_PACKAGE = "node_modules/@duckduckgo/autoconsent"
_CHECKOUT_TESTS = Path(__file__).parents[3] / "tests"


@dataclass(frozen=True)
class Autoconsent:
    """An installed autoconsent. It runs in the page, so it needs no Node."""

    version: str
    source: str = field(repr=False)
    rules: list[dict[str, Any]] = field(repr=False)

    def rules_for(self, choice: str, *, top: bool) -> list[dict[str, Any]]:
        """Return the rules that can give this answer in a top-level document, or in a frame."""
        return [
            rule
            for rule in self.rules
            if rule.get("optIn" if choice == "accept" else "optOut")
            and rule.get("runContext", {}).get("main" if top else "frame", top)
        ]


def find_autoconsent(named: str | None) -> Autoconsent | None:
    """Read the package in the named folder, or else the nearest one, as Node would find it."""
    if named == "none":
        return None
    if named:
        folder = Path(named).expanduser()
        return _read(folder / _PACKAGE if (folder / _PACKAGE).is_dir() else folder)
    places = (Path.cwd(), *Path.cwd().parents, _CHECKOUT_TESTS)
    return next((_read(each / _PACKAGE) for each in places if (each / _PACKAGE).is_dir()), None)


def _read(folder: Path) -> Autoconsent:
    remedy = f"Run `{INSTALL}` in a folder, and name that folder with -s {SETTING}=FOLDER."
    try:
        found = Autoconsent(
            json.loads((folder / "package.json").read_bytes())["version"],
            (folder / "dist/autoconsent.cjs.js").read_text("utf-8"),
            json.loads((folder / "rules/rules.json").read_bytes())["autoconsent"],
        )
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{folder} does not hold autoconsent ({error}). {remedy}") from None
    if not found.version.startswith("16."):  # rules.js guards its clicks, and must know them all
        raise InputError(f"{folder} holds autoconsent {found.version}, and not 16. {remedy}")
    return found
