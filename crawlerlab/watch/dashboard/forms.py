"""Describes the form for a watch, and translates between its fields and the keys of the list."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from crawlerlab.errors import InputError
from crawlerlab.inputs.userinfo import split_userinfo
from crawlerlab.inputs.values import web_url
from crawlerlab.watch.options import KINDS, SCORES, Watch
from crawlerlab.web.urls import origin_of

_COMPLAINT = re.compile(r"watch \d+: (\w+) (.*)", re.DOTALL)
_REWORDED = {
    "url is missing": "Address is missing. Give one such as https://example.org/terms.",
    "kinds is empty": "Tick at least one kind of change, or nothing would count.",
}


@dataclass(frozen=True)
class WatchField:
    """Describes one control of the form for a watch. No field may hold a secret."""

    key: str
    label: str
    hint: str = ""
    control: Literal["text", "number", "tags", "lines", "flag", "one", "many"] = "text"
    choices: tuple[str, ...] = ()


SECTIONS = {
    "What to watch": (
        WatchField("url", "Address"),
        WatchField("select", "Part", "CSS, XPath (/…) or JSON path ($…), one to a line.", "lines"),
        WatchField("name", "Name", "Optional. Alerts use it."),
        WatchField("tags", "Tags", "With commas between them.", "tags"),
        WatchField("every", "Check every", "Such as 30m, 6h or 2d. By default: auto."),
        WatchField(
            "crawl", "Extent", "One page, or all of a site.", "one", ("page", "site", "sitemap")
        ),
        WatchField("render", "Load it in a browser", control="flag"),
    ),
    "What to ignore": (
        WatchField("remove", "Elements", "CSS or XPath, one to a line.", "lines"),
        WatchField("ignore", "Text", "Regular expressions, one to a line.", "lines"),
        WatchField(
            "ignore_lines", "Lines", "A line that matches one of these is dropped.", "lines"
        ),
        WatchField("ignore_order", "Ignore the order of lines", control="flag"),
        WatchField("ignore_case", "Ignore upper and lower case", control="flag"),
    ),
    "When to alert": (
        WatchField("kinds", "Kinds of change", control="many", choices=KINDS),
        WatchField("triggers", "Trigger words", "A changed line must hold one of these.", "lines"),
        WatchField("score", "Score", "How a change is measured.", "one", SCORES),
        WatchField(
            "threshold", "Threshold", "Scores up to this pass in silence, such as 0.05.", "number"
        ),
        WatchField("digest", "Digest", "Collect alerts for a period, such as 1d."),
    ),
}
FIELDS = [field for fields in SECTIONS.values() for field in fields]

Values = dict[str, list[str]]
"""A browser submits a list of texts for each field."""


def shown_values(keys: Mapping[str, Any], watch: Watch) -> Values:
    """Fill the form: boxes show what is in effect, and text only what the watch's table says."""
    values = {}
    for field in FIELDS:
        written = keys.get(field.key, "")
        if field.control == "flag":
            values[field.key] = ["on"] if getattr(watch, field.key) else []
        elif field.control == "tags":
            values[field.key] = [", ".join(written) if isinstance(written, list) else written]
        elif field.control == "many":
            values[field.key] = [one for one in field.choices if one in getattr(watch, field.key)]
        else:
            values[field.key] = ["\n".join(written) if isinstance(written, list) else str(written)]
    values["url"] = [watch.url]  # It has no password in it, unlike the written one.
    return values


def edits(shown: Values, submitted: Values) -> dict[str, Any]:
    """Return the keys that the user changed. None stands for one that was emptied."""
    pairs = {f.key: (_value(f, shown[f.key]), _value(f, submitted[f.key])) for f in FIELDS}
    return {key: after for key, (before, after) in pairs.items() if before != after}


def _value(field: WatchField, submitted: list[str]) -> Any:
    if field.control == "flag":
        return bool(submitted)
    if field.control == "many":
        return submitted
    text = "".join(submitted).strip()
    if field.control == "lines":
        lines = [line.strip() for line in re.split("[\r\n]", text) if line.strip()]
        return lines if len(lines) > 1 else text or None
    if field.control == "tags":
        return split_tags(text) or None
    if field.control == "number":
        with suppress(ValueError):
            return float(text)
    return text or None


def split_tags(text: str) -> list[str]:
    return list(dict.fromkeys(tag for part in text.split(",") if (tag := " ".join(part.split()))))


def with_login(changed: dict[str, Any], written: Mapping[str, Any]) -> dict[str, Any]:
    """Give an edited address the `user:password@` that the form hides, if its server is the same.

    Moving from http to https counts as the same server.
    """
    (login, old_url), url = split_userinfo(written.get("url", "")), changed.get("url")
    if login and url and not has_login(url):
        with suppress(ValueError):  # Saving reports a bad address.
            before, url = origin_of(web_url(old_url)), web_url(url)
            if origin_of(url) in (before, before.replace("http:", "https:")):
                return changed | {"url": url.replace("://", f"://{login}@", 1)}
    return changed


def has_login(url: str) -> bool:
    return split_userinfo(url)[0] is not None


def in_form_words(error: InputError) -> dict[str, str]:
    """Reword a mistake in the list for the field that it concerns, or else for the key ""."""
    labels = {field.key: field.label for field in FIELDS}
    complaint = _COMPLAINT.search(str(error))
    if not complaint or complaint[1] not in labels:
        return {"": str(error)}
    key, rest = complaint.groups()
    rest = rest.replace("use ignore_lines", f"use {labels['ignore_lines']}")
    return {key: _REWORDED.get(re.split("[.,]", f"{key} {rest}")[0], f"{labels[key]} {rest}")}
