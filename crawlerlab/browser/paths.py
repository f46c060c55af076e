"""How a state is reached again: a URL to load, and the steps to take there.

A click's action holds its whole path, as in `click ["#menu", "#menu>li:nth-of-type(2)"]`. A step
is a CSS selector, or the action of a form.
"""

import json
from functools import partial
from typing import NamedTuple, Self

from crawlerlab.browser.renderer import Instruction, Step
from crawlerlab.web.forms import is_form_action, submissions
from crawlerlab.web.page import Page

MAX_STEPS = 20
"""A state at the end of so long a path offers no clicks, or a counter would cost n² of them."""


class Path(NamedTuple):
    url: str
    steps: tuple[str, ...] = ()

    @classmethod
    def of_click(cls, url: str, action: str) -> Self:
        return cls(url, tuple(json.loads(action.removeprefix("click "))))

    def then(self, step: str) -> "Path":
        return Path(self.url, (*self.steps, step))

    @property
    def action(self) -> str:
        return f"click {json.dumps(self.steps)}"

    def instructions(self, seed: int, target: str | None = None) -> list[Step]:
        """`target` is where the last step's form is sent, which tells like forms apart."""
        return [
            partial(_submit, step, target if position == len(self.steps) else None, seed)
            if is_form_action(step)
            else ("click", step)
            for position, step in enumerate(self.steps, start=1)
        ]


def _submit(action: str, target: str | None, seed: int, page: Page) -> Instruction | None:
    page.rendered = True
    alike = [each for each in submissions(page, seed) if each.link.action == action]
    if not alike:
        return None
    found = next((each for each in alike if each.link.url == target), alike[0])
    values = [(field.control, field.value) for field in found.fields if field.control is not None]
    return "submit", found.form, values, found.button
