"""Reads the option `extract`: names with their selectors, as lines or from a TOML file."""

import json
import re

from crawlerlab.inputs.toml import read_toml

_NAME = re.compile(r"\w[\w -]{0,59}")
_NEXT_LINE = re.compile(r"\r?\n|\\n(?=\s*\w[\w -]*=)")  # a shell passes `\n` on as it is typed
_FORM = "Write name=selector, one a line, or name a TOML file of them."


def extract_lines(value: str) -> str:
    """Return checked `name=selector` lines, so that a policy holds the selectors and not a file."""
    from crawlerlab.web.extraction import check_selector

    pairs, taken = _pairs(value), {"site", "url"}
    if not pairs:
        raise ValueError(f"names no value. {_FORM}")
    for name, selector in pairs:
        if not _NAME.fullmatch(name) or not isinstance(selector, str) or not selector.strip():
            raise ValueError(f"has no name and selector at {name!r}. {_FORM}")
        if name.lower() in taken:
            raise ValueError(f"has the name {name}, which another column has. Choose another.")
        taken.add(name.lower())
        check_selector(selector.strip())
    return "\n".join(f"{name}={' '.join(str(text).strip().splitlines())}" for name, text in pairs)


def selectors_of(lines: str | None) -> dict[str, str]:
    """Split what `extract_lines` has returned."""
    return dict(line.partition("=")[::2] for line in (lines or "").splitlines() if "=" in line)


def names_file(value: str) -> bool:
    return "=" not in value and value.lower().endswith((".toml", ".txt"))


def _pairs(value: str) -> list[tuple[str, object]]:
    if value.startswith("{"):
        try:
            return list(json.loads(value).items())
        except json.JSONDecodeError:
            raise ValueError(f"is not a JSON object. {_FORM}") from None
    if names_file(value):
        table = read_toml(value, "file of selectors")
        is_nested = table.keys() == {"extract"} and isinstance(table["extract"], dict)
        return list((table["extract"] if is_nested else table).items())
    lines = (line.partition("=") for line in _NEXT_LINE.split(value) if line.strip())
    return [(name.strip(), selector) for name, _, selector in lines]
