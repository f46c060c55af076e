"""What a link of kind `click` says of the control that it acts on.

The last step of its action is a selector, or under `events=all` an event and a selector, as in
`hover #menu` or `change:2 #size`. Its `rel` then names the control, as in `control:1f0c.9a7e`.
"""

import json
import re
from typing import NamedTuple

from crawlerlab.web.links import Link

OPENED = "opened"
"""The `rel` of a link to a window that a script tried to open."""

_CONTROL = "control:"
_EVENT_STEP = re.compile(r"([a-z]+)(?::(\S+))? (.+)", re.DOTALL)


class EventStep(NamedTuple):
    """An event at an element. `detail` says which key to press, or which option to choose."""

    event: str
    detail: str
    selector: str

    def __str__(self) -> str:
        return f"{self.event}{self.detail and ':'}{self.detail} {self.selector}"


class Control(NamedTuple):
    """One way to act on an element, known again in every state and page that repeats it."""

    event: str
    detail: str
    key: str
    family: str
    """It is shared by controls that are built alike, such as the buttons of a list's rows."""
    is_switched: bool = False
    """Whether it is a tab or a toggle that is on, or that the step before has switched."""


def read_step(step: str) -> EventStep | None:
    """Return the parts of a step that names its event, or None for a plain click or a form."""
    found = _EVENT_STEP.fullmatch(step)
    return EventStep(found[1], found[2] or "", found[3]) if found else None


def control_rel(key: str, family: str, *, is_switched: bool = False) -> str:
    return f"{_CONTROL}{family}.{key}{'.switched' * is_switched}"


def control_of(link: Link) -> Control | None:
    """Return a link's event and control. Only the actions of `events=all` have them."""
    if not (link.kind == "click" and link.action and link.rel and link.rel.startswith(_CONTROL)):
        return None
    family, key, *switched = link.rel.removeprefix(_CONTROL).split(".")
    step = read_step(json.loads(link.action.removeprefix("click "))[-1])
    return Control(step.event, step.detail, key, family, bool(switched)) if step else None
