"""The one path from a response to an observation. The media type chooses how the body is read.

An `Observer` runs in a worker process: see `isolated_observer.py`. So whatever it holds and gives
must pickle, and of its changes to a response only `refresh_url`, `error` and `detail` come back.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from selectolax.lexbor import LexborHTMLParser

from crawlerlab.frontier.facts import read_facts
from crawlerlab.frontier.observation import HttpResponse, Observation
from crawlerlab.frontier.page_record import KeptResource, StorageName, StoredCookie, Subrequest
from crawlerlab.frontier.strategies import Strategy
from crawlerlab.frontier.topic import Topic
from crawlerlab.inputs.extract import selectors_of
from crawlerlab.policy import Policy
from crawlerlab.similarity import Measure
from crawlerlab.similarity.sketch import TEXT_SKETCH, is_sketched, text_sketch
from crawlerlab.web.decoding import is_html
from crawlerlab.web.discovery.following import PARTLY_READ, SITEMAP_LINE, may_mention
from crawlerlab.web.domains import party_of
from crawlerlab.web.execution import EXECUTED, HANDLERS
from crawlerlab.web.integrity import INTEGRITY, describe_integrity
from crawlerlab.web.limits import LimitError
from crawlerlab.web.link_list import LinkList
from crawlerlab.web.links import REFERRING, Link, LinkReader, with_route
from crawlerlab.web.page import Page
from crawlerlab.web.robots import says_nofollow
from crawlerlab.web.scripts import Script
from crawlerlab.web.xml_pages import is_shown_xml

AGENT = "crawlerlab"
"""The product token that robots.txt groups and meta tags address."""

DOCUMENT_URL = "document_url"
"""The feature that holds the URL against which the scripts that an answer loads resolve theirs."""

_MARKUP_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<|\xff\xfe|\xfe\xff")

PageMeasurer = Callable[[Page], Mapping[str, Any]]
"""A spider's own `measure` method."""

BodyReader = Callable[[HttpResponse, str | None, Observation], None]
"""Adds what a body says to its observation. The second argument is the site's party."""


class Clickable(NamedTuple):
    """An element that can be acted on, with the step of a path that does so."""

    selector: str
    label: str
    step: str
    rel: str | None = None
    """The name of its control, which only `events=all` gives."""


@dataclass(kw_only=True)
class Rendering:
    """What a browser has seen of a page besides its DOM."""

    scripts: list[Script]
    script_redirects: dict[str, str] = field(default_factory=dict)
    requests: list[Subrequest] = field(default_factory=list)
    cookie_names: list[str]
    stored_cookies: list[StoredCookie] = field(default_factory=list)
    storage_names: list[StorageName] = field(default_factory=list)
    resources: list[KeptResource] = field(default_factory=list)
    resource_bodies: dict[str, bytes] = field(default_factory=dict, repr=False)
    quiet: bool = True
    screenshot: bytes | None = field(repr=False)
    execution: bytes | None = field(repr=False)
    listeners: list[tuple[str, str, str]] | None
    clickables: list[Clickable]
    framed_links: list[Link] = field(default_factory=list)
    """The links in the page's frames, as they were rendered."""
    windows: list[str]
    """The URLs that the page tried to open in new windows."""
    moved: bool
    """Whether the last step changed the address."""
    links: list[Link] = field(default_factory=list)
    """The clicks that the page offers."""
    handlers: bytes | None = field(default=None, repr=False)
    shadow_markup: str = field(default="", repr=False)
    """What the shadow roots hold, open or closed."""
    served: bytes = field(default=b"", repr=False)
    """The page as it came, under `discover`, since the DOM lacks its `<noscript>`."""


class Observer:
    """Reduces responses to the observations that a policy needs."""

    def __init__(
        self,
        policy: Policy,
        measure: Measure,
        strategy: Strategy,
        measure_page: PageMeasurer | None = None,
    ) -> None:
        self._policy = policy
        self.measure_page = measure_page
        self.slow = measure.slow
        self.extractors: dict[str, Callable[[Page], bytes]] = {}
        """How to derive each feature that the policy needs, by its name."""
        if measure.feature:
            self.extractors[measure.feature] = measure.fingerprint
        if strategy.feature:
            self.extractors[strategy.feature] = strategy.describe
        if policy.topic:  # under any strategy, so that each has a harvest rate
            topic = Topic(policy.topic)
            self.extractors[topic.feature] = topic.describe

    def observe(self, response: HttpResponse, party: str | None = None) -> Observation:
        """Describe a response, and read its body if it is a 2xx answer of a type with a reader.

        Links to `party` are internal. A body past a limit gives the response that error.
        """
        observation = Observation.of(response)
        if read := self.reader_for(response):
            try:
                read(response, party, observation)
            except LimitError as error:
                return refuse(response, error)
        return observation

    def reader_for(self, response: HttpResponse) -> BodyReader | None:
        """Choose how to read a response's body, if at all. This must be quick for any body."""
        if response.ok and is_html(response.headers.get("content-type"), response.body):
            return self._read_html
        is_read = self._policy.discover and may_mention(response.url, response.headers)
        return self._read_file if response.ok and (is_read or _is_shown_xml(response)) else None

    def page_of(self, response: HttpResponse, party: str | None) -> Page:
        """Parse a response, and add what a browser has seen of it."""
        page = Page(response.url, response.body, response.headers.get("content-type"), party)
        if rendering := response.rendering:
            page.rendered = True
            page.screenshot, page.clickables = rendering.screenshot, rendering.listeners
            page.scripts = rendering.scripts
            shown = [with_route(link) for link in page.links + _shadow_links(page, rendering)]
            known = {link.url for link in shown} if rendering.framed_links else set()
            shown += (k for k in map(with_route, rendering.framed_links) if k.url not in known)
            page.links = shown + rendering.links
        return page

    def _read_html(self, response: HttpResponse, party: str | None, found: Observation) -> None:
        page = self.page_of(response, party)
        response.refresh_url = page.refresh_url(response.headers.get("refresh"))
        if response.rendering:
            self._add_rendering(response.rendering, found)
            found.features[INTEGRITY] = describe_integrity(page)
        directives = page.meta("name", "robots", AGENT)
        directives += response.headers.get("x-robots-tag", "").splitlines()
        found.nofollow = bool(directives) and says_nofollow(directives, AGENT)
        found.title, found.elements, found.tree_depth = page.title, page.elements, page.tree_depth
        found.images, found.forms = page.count("img"), page.count("form")
        links = LinkList(page.links) if page.rendered else LinkList.of_fields(page.link_fields)
        links += self._form_links(page)
        found.links, found.scripts = links, page.scripts
        found.features |= {name: extract(page) for name, extract in self.extractors.items()}
        if self.measure_page:
            found.measurements = dict(self.measure_page(page))
        if self._policy.extract:
            from crawlerlab.web.extraction import extract_values

            found.measurements |= extract_values(page.tree, selectors_of(self._policy.extract))
        if self._policy.discover:
            self._discover(response, party, found, page)
        is_sampled = self._policy.sites and is_sketched(response.url, response.seq)
        if is_sampled or self._policy.scope == "all":
            found.features[TEXT_SKETCH] = text_sketch(page, spare_tree=self._policy.audit)
        if self._policy.audit:  # last, since it takes the page apart
            found.facts, more = read_facts(page, response.headers, response.response_seconds)
            found.links += more

    def _read_file(self, response: HttpResponse, party: str | None, found: Observation) -> None:
        """Read the links of what is no HTML page. It has no statistics, and is no state."""
        page = self.page_of(response, party) if _is_shown_xml(response) else None
        if page:
            response.refresh_url, found.links = page.refresh_url(), page.links
        if self._policy.discover:
            self._discover(response, party, found, page)

    def _discover(
        self, response: HttpResponse, party: str | None, found: Observation, page: Page | None
    ) -> None:
        from crawlerlab.web.discovery.reading import Discoverer

        discoverer = Discoverer(
            self._policy.discover, response.url, party or party_of(response.url), found.links
        )
        if page:
            discoverer.read_page(page)
        content_type = response.headers.get("content-type")
        if rendering := response.rendering:
            discoverer.read_markup(rendering.shadow_markup)
            discoverer.read_page(Page(response.url, rendering.served, content_type, party))
            for request in rendering.requests:
                if request.method == "GET" and request.status == 200 and not request.third_party:
                    discoverer.note_loaded(request.url, request.content_type)
        # Many a server calls its scripts and its JSON `text/html`.
        body = rendering.served if rendering else response.body
        if not (found.is_page and _MARKUP_START.match(body)):
            discoverer.read_file(body, content_type, response.document_url)
        links = discoverer.links()
        if self._policy.sitemaps:  # that option reads them last, which is how orphans are known
            links = [link for link in links if link.place != SITEMAP_LINE]
        found.links = LinkList([*found.links, *links])
        if discoverer.unread:
            found.detail = f"{PARTLY_READ}{discoverer.unread}"
        if base := page.base_url if page else response.document_url:
            found.features[DOCUMENT_URL] = base.encode()

    def _add_rendering(self, rendering: Rendering, found: Observation) -> None:
        found.requests, found.cookie_names = rendering.requests, list(rendering.cookie_names)
        found.stored_cookies, found.storage_names = (
            rendering.stored_cookies,
            rendering.storage_names,
        )
        found.resources, found.resource_bodies = rendering.resources, rendering.resource_bodies
        found.quiet, found.script_redirects = rendering.quiet, rendering.script_redirects
        found.screenshot = rendering.screenshot if self._policy.screenshots else None
        if rendering.execution is not None:
            found.features[EXECUTED] = rendering.execution
        if rendering.handlers is not None:
            found.features[HANDLERS] = rendering.handlers

    def _form_links(self, page: Page) -> list[Link]:
        if self._policy.forms == "none":
            return []
        from crawlerlab.web.forms import form_links

        return form_links(page, self._policy.forms, self._policy.seed)


def _shadow_links(page: Page, rendering: Rendering) -> list[Link]:
    if not rendering.shadow_markup:
        return []
    nodes = LexborHTMLParser(rendering.shadow_markup).css(f":is({REFERRING})")
    return LinkReader(page.base_url, page.encoding, page.party).read(nodes)


def _is_shown_xml(response: HttpResponse) -> bool:
    return is_shown_xml(response.headers.get("content-type"), response.body)


def refuse(response: HttpResponse, error: LimitError) -> Observation:
    """Give a response the error of the limit that it is past, and describe only its transfer."""
    response.error, response.detail = error.reason, error.detail
    return Observation.of(response)
