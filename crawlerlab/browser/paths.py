"""How a state is reached again: a URL to load, and the steps to take there.

A click's action holds its whole path, as in `click ["#menu", "#menu>li:nth-of-type(2)"]`. A step
is a CSS selector, an event and a selector, as in `hover #menu`, or a form's action and target, as
in `POST token -> example.org/basket`.
"""

import json
import re
from functools import partial
from typing import NamedTuple, Self

from crawlerlab.browser.events import Entry, Firing, file_entry
from crawlerlab.browser.renderer import Instruction, Step
from crawlerlab.web.controls import read_step
from crawlerlab.web.form_fields import Attempt, FilledField
from crawlerlab.web.forms import attempt_of, closest, is_form_action, submissions
from crawlerlab.web.links import Link
from crawlerlab.web.page import Page
from crawlerlab.web.urls import host_of, target_of

MAX_STEPS = 20
"""A state at the end of this many steps offers no clicks, or a counter would cost n² of them."""

_SENT_TO = " -> "


class ClickPath(NamedTuple):
    """A URL to load, and the clicks and form submissions that then lead to a state."""

    url: str
    steps: tuple[str, ...] = ()

    @classmethod
    def of_click(cls, url: str, action: str) -> Self:
        return cls(url, tuple(json.loads(action.removeprefix("click "))))

    def then(self, step: str) -> "ClickPath":
        return ClickPath(self.url, (*self.steps, step))

    def then_form(self, action: str, url: str) -> "ClickPath":
        """Add a form's submission. Its URL tells apart forms that have the same fields."""
        return self.then(f"{action}{_SENT_TO}{_portless(url)}")

    @property
    def action(self) -> str:
        return f"click {json.dumps(self.steps)}"

    def instructions(self, seed: int) -> list[Step]:
        return [_instruction(step, seed) for step in self.steps]


def _instruction(step: str, seed: int) -> Step:
    if is_form_action(step):
        return partial(_submit, step, seed)
    return Firing(event, seed) if (event := read_step(step)) else ("click", step)


def _submit(step: str, seed: int, page: Page) -> Instruction | None:
    action, _, target = step.partition(_SENT_TO)
    page.rendered = True
    offered = list(submissions(page, seed, attempt=Attempt(attempt_of(action))))
    alike = [each for each in offered if each.link.action == action]
    found = max(alike, key=lambda each: _likeness(target, each.link.url or ""), default=None)
    if found is None:  # a retry has values that only the refusal could tell
        link = Link("form", "", f"http://{target}", True, action=action)
        if not (found := closest(offered, link)):
            return None
        found = found.with_values_of(link)
    values = [(each.control, _entry(each)) for each in found.fields if each.control is not None]
    return "submit", found.form, values, found.button


def _entry(field: FilledField) -> Entry:
    return file_entry(field.upload) if field.upload else field.value


def _portless(url: str) -> str:
    """Drop the scheme and port, so that a site gives the same actions on any port."""
    return host_of(url) + target_of(url)


def _likeness(target: str, url: str) -> tuple[bool, int]:
    """Score how alike two form targets are, since one may hold a token that is new on each load."""
    other = _portless(url)
    ours, theirs = (set(re.split("[/;?&]", each)) for each in (target, other))
    return target == other, len(ours & theirs)
