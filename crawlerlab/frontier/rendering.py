"""What a browser has seen of a page besides its DOM."""

from dataclasses import dataclass, field

from crawlerlab.frontier.observation import Observation, Subrequest
from crawlerlab.web.links import Link, with_route
from crawlerlab.web.page import Page
from crawlerlab.web.scripts import EXECUTED, Script


@dataclass(kw_only=True)
class Rendering:
    scripts: list[Script]
    requests: list[Subrequest]
    cookie_names: list[str]
    screenshot: bytes | None = field(repr=False)
    execution: bytes | None = field(repr=False)
    listeners: list[tuple[str, str, str]] | None
    clickables: list[tuple[str, str]]
    """The selector and the label of each."""
    windows: list[str]
    """URLs that the page tried to open in new windows."""
    moved: bool
    """Whether the last step changed the address."""
    links: list[Link] = field(default_factory=list)
    """The clicks that it offers."""

    def inform(self, page: Page) -> None:
        page.rendered = True
        page.screenshot, page.clickables = self.screenshot, self.listeners
        page.scripts = self.scripts
        page.links = [with_route(link) for link in page.links] + self.links

    def complete(self, observation: Observation, *, keep_screenshot: bool) -> None:
        observation.requests = self.requests
        observation.cookie_names = list(self.cookie_names)
        observation.screenshot = self.screenshot if keep_screenshot else None
        if self.execution is not None:
            observation.features[EXECUTED] = self.execution
