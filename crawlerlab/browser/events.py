"""The Python side of `events=all`: what to type into fields, and the controls that a page lists."""

import hashlib
import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from crawlerlab.frontier.observer import Clickable
from crawlerlab.web.controls import EventStep, control_rel
from crawlerlab.web.form_values import suitable_value
from crawlerlab.web.uploads import Upload, upload_for

Field = tuple[str, Mapping[str, str], str]
"""A field's type, its attributes and its caption, as acting.js lists them."""
Entry = str | tuple[str, str, str]
"""What a script puts into a control: a text, or a file's name, type and content in Base64."""

# Where a script checks a field, only its caption tells the type, as in an API's console.
_NAMED_TYPES = {
    r"\buuid\b": {"pattern": r"\d{8}-\d{4}-4\d{3}-8\d{3}-\d{12}"},
    r"\bdate-time\b": {"pattern": r"2024-0[1-9]-1\dT1\d:00:00Z"},
    r"\b(integer|int32|int64|float|double)\b|\$(float|double)": {"pattern": "[1-9]"},
}


class Firing(NamedTuple):
    """A step that fires an event, after it has filled in the fields that go with the element."""

    step: EventStep
    seed: int


def file_entry(file: Upload) -> Entry:
    return file.filename, file.media_type, b64encode(file.body).decode()


def values_for(fields: Sequence[Field], seed: int) -> list[Entry]:
    values: list[Entry] = []
    for kind, attributes, caption in fields:
        name = attributes.get("name") or attributes.get("id") or ""
        label = caption or attributes.get("aria-label") or attributes.get("placeholder") or ""
        if kind == "file":
            values.append(file_entry(upload_for(attributes.get("accept", ""), f"{name} {label}")))
            continue
        named = (more for sign, more in _NAMED_TYPES.items() if re.search(sign, label, re.I))
        described = {**next(named, {}), **attributes, "name": name}
        values.append(suitable_value(kind, described, seed, label))
    return values


def read_control(listed: Sequence[object]) -> Clickable:
    """Turn an entry of controls.js into a step, with short hashes for its key and its family."""
    event, detail, selector, label, *names = map(str, listed[:-1])
    key, family = (hashlib.blake2s(name.encode(), digest_size=6).hexdigest() for name in names)
    return Clickable(
        selector,
        label,
        str(EventStep(event, detail, selector)),
        control_rel(key, family, is_switched=bool(listed[-1])),
    )
