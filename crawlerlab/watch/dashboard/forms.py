"""The form that adds or edits a watch. It has no field for a secret."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from crawlerlab.watch.options import KINDS, SCORES, Watch


@dataclass(frozen=True)
class Field:
    key: str
    label: str
    hint: str = ""
    control: Literal["text", "number", "lines", "flag", "one", "many"] = "text"
    choices: tuple[str, ...] = ()


SECTIONS = {
    "What to watch": (
        Field("url", "Address"),
        Field("name", "Name", "Optional. Alerts use it."),
        Field("select", "Part", "CSS, XPath (/…) or JSON path ($…), one to a line.", "lines"),
        Field("every", "Check every", "Such as 30m, 6h or 2d. By default: auto."),
        Field("crawl", "Extent", "One page, or all of a site.", "one", ("page", "site", "sitemap")),
        Field("render", "Load it in a browser", control="flag"),
    ),
    "What to ignore": (
        Field("remove", "Elements", "CSS or XPath, one to a line.", "lines"),
        Field("ignore", "Text", "Regular expressions, one to a line.", "lines"),
        Field("ignore_lines", "Lines", "A line that matches one of these is dropped.", "lines"),
        Field("ignore_order", "Ignore the order of lines", control="flag"),
        Field("ignore_case", "Ignore upper and lower case", control="flag"),
    ),
    "When to alert": (
        Field("kinds", "Kinds of change", control="many", choices=KINDS),
        Field("triggers", "Trigger words", "A changed line must hold one of these.", "lines"),
        Field("score", "Score", "How a change is measured.", "one", SCORES),
        Field(
            "threshold", "Threshold", "Scores up to this pass in silence, such as 0.05.", "number"
        ),
        Field("digest", "Digest", "Collect alerts for a period, such as 1d."),
    ),
}
FIELDS = [field for fields in SECTIONS.values() for field in fields]

Values = dict[str, list[str]]
"""As a browser submits a form."""


def shown_values(keys: Mapping[str, Any], watch: Watch) -> Values:
    """Boxes show what is in effect. Text shows only what the watch's own table says."""
    values = {}
    for field in FIELDS:
        written = keys.get(field.key, "")
        if field.control == "flag":
            values[field.key] = ["on"] if getattr(watch, field.key) else []
        elif field.control == "many":
            values[field.key] = [
                name for name in field.choices if name in getattr(watch, field.key)
            ]
        else:
            values[field.key] = ["\n".join(written) if isinstance(written, list) else str(written)]
    values["url"] = [watch.url]  # It has no password in it, unlike the written one.
    return values


def submitted_values(form: Mapping[str, list[str]]) -> Values:
    return {field.key: form.get(field.key, []) for field in FIELDS}


def edits(shown: Values, submitted: Values) -> dict[str, Any]:
    """The keys that the user changed. None stands for one that was emptied."""
    pairs = {f.key: (_value(f, shown[f.key]), _value(f, submitted[f.key])) for f in FIELDS}
    return {key: after for key, (before, after) in pairs.items() if before != after}


def _value(field: Field, submitted: list[str]) -> Any:
    if field.control == "flag":
        return bool(submitted)
    if field.control == "many":
        return submitted
    text = "".join(submitted).strip()
    if field.control == "lines":
        lines = [line.strip() for line in re.split("[\r\n]", text) if line.strip()]
        return lines if len(lines) > 1 else text or None
    if field.control == "number":
        with suppress(ValueError):
            return float(text)
    return text or None
