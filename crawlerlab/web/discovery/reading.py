"""Gives each part of an answer to the reader of its source, and makes links of what they find.

All of it but `read_headers` parses a stranger's bytes, and so belongs in a worker process.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawlerlab.web.decoding import decode, is_html, media_type
from crawlerlab.web.discovery import (
    Mention,
    UnreadError,
    api,
    documents,
    headers,
    markup,
    openapi,
    scripts,
    styles,
    text,
)
from crawlerlab.web.discovery.following import DISALLOW_LINE, SITEMAP_LINE, is_discovered
from crawlerlab.web.domains import belongs_to
from crawlerlab.web.limits import MAX_BODY_BYTES, MAX_LINKS, MAX_NESTED_TREES, LimitError
from crawlerlab.web.links import (
    GUESSED,
    NAVIGATION_KINDS,
    Link,
    base_of,
    link_text,
    nested_tree,
)
from crawlerlab.web.page import Page
from crawlerlab.web.robots import robots_records, says_nofollow
from crawlerlab.web.scripts import is_run
from crawlerlab.web.urls import is_web, origin_of, path_of, resolve

_MAX_HIDDEN_LEVELS = 3
"""How deeply markup is read within markup, as in a comment in a template."""
_PLACEHOLDER = re.compile(r"\{\{|\{%|\$\{|<[%?]")
_CONTROLS = frozenset({"a", "button", "form", "input", "option"})
_HOLDERS = frozenset("iframe noembed noframes script style template".split())
_PLAIN_ATTRIBUTES = frozenset({"class", "href", "id"})
_CODE = "code, kbd, pre, samp, tt"
_WEB_PATH = re.compile(r"://|\?|/(?:api|rest|graphql|v\d)\b|\.(?:html?|php|aspx?|jsp|json)$")
# The attributes that hold code: handlers, and the bindings of Vue, Alpine, Angular and htmx.
_HANDLER = re.compile(
    r"on[a-z]{3}|[@:(\[]|(?:v|x|hx)-(?:on|bind)\b|x-(?:init|data)$|(?:data-)?ng-(?:click|include)$"
)
_OTHER_SCRIPT = re.compile(r"babel|jsx|typescript|javascript")  # a library runs these
_PAINTS = frozenset(
    "clip-path cursor fill filter marker-end marker-mid marker-start mask stroke".split()
)
_RELATIVE_TO_SCRIPT = frozenset({"import", "importScripts", "source map"})

_SNIFFED_BYTES = 1024
_SOURCE_MAP = re.compile(
    rb'(?:\)\]\}\'\s*)?\{\s*"version"\s*:\s*3\s*,.*"(?:sources|mappings)"', re.S
)
_FORMATS = [
    (re.compile(r"^text/css$"), "styles"),
    (re.compile(r"(?:java|ecma|/j)script$"), "script"),
    (re.compile(r"json"), "json"),
    (re.compile(r"[/+]xml$|/xsl$"), "xml"),
]
_SOURCE_BY_FORMAT = {"styles": "styles", "script": "scripts", "json": "text", "xml": "text"}
_CACHE_BUSTER = re.compile(r"[?=](?:\d{13}|0\.\d{8})")  # the time, or a random number
_FORMAT_BY_EXTENSION = {"css": "styles", "json": "json", "xml": "xml"} | dict.fromkeys(
    ("js", "mjs", "cjs", "jsx"), "script"
)


class Discoverer:
    """Collects the links that the chosen sources find in one answer."""

    def __init__(
        self, sources: Collection[str], url: str, party: str, known: Sequence[Link] = ()
    ) -> None:
        """Make a discoverer for the answer at `url`, which has the `known` links anyway."""
        self._known = {(link.url, link.action) for link in known if _is_followed(link, sources)}
        self._anchors = {link.href for link in known if link.kind == "a" and is_web(link.url or "")}
        self._sources, self._party = sources, party
        self._url = self._base = self._document_url = url
        self._encoding = "utf-8"
        self._found: dict[tuple[str, str | None], Link] = {}
        self._characters = self._levels = 0
        self.unread: str | None = None
        """Why some of a file could not be read."""

    def links(self) -> list[Link]:
        """Return one link for each URL to which no known link leads."""
        return [link for key, link in self._found.items() if key not in self._known]

    def add(
        self, source: str, mentions: Iterable[Mention], *, base: str | None = None, label: str = ""
    ) -> None:
        """Resolve the mentions of a source, if it is chosen. `label` is what their element says."""
        for href, place, guessed, target, action in mentions if source in self._sources else ():
            if not href.strip() or href.startswith("#") or _PLACEHOLDER.search(target or href):
                continue
            url = resolve(target or href, base or self._base, self._encoding)
            if url is None or not is_web(url) or (url == self._url and not action):
                continue
            earlier = self._found.get((url, action))
            if earlier is None or (earlier.guessed and not guessed):
                href = href.encode(errors="replace").decode()  # JSON may hold half a character
                rel = GUESSED + place if guessed else place
                internal = belongs_to(url, self._party)
                self._found[url, action] = Link(source, href, url, internal, label, rel, action)
                self._characters += len(url)
            if len(self._found) > MAX_LINKS or self._characters > MAX_BODY_BYTES:
                raise LimitError("too_many_links")

    def read_headers(self, fields: Mapping[str, str]) -> None:
        self.add("headers", headers.mentions(fields), base=self._url)

    def read_file(self, body: bytes, content_type: str | None, document_url: str | None) -> None:
        """Read an answer that is no page. `document_url` is the base of the page that loads it."""
        self._document_url = document_url or f"{origin_of(self._url)}/"
        try:
            self._read_format(body, content_type)
        except UnreadError as error:
            self.unread = str(error)

    def _read_format(self, body: bytes, content_type: str | None) -> None:
        match _format_of(media_type(content_type), path_of(self._url), body):
            case "styles":
                self.add("styles", styles.mentions(decode(body, content_type)[0]))
            case "script":
                self._add_from_script(scripts.mentions(decode(body, content_type)[0]))
            case "source map":
                self._add_from_script(scripts.map_mentions(body))
            case "robots":
                self.add("text", _robots_mentions(body))
            case form:
                self._read_data(form, body, content_type)

    def _read_data(self, form: str | None, body: bytes, content_type: str | None) -> None:
        """Ask the readers that know a format first. What they leave may still be guessed."""
        declared = media_type(content_type)
        if form and "api" in self._sources and api.reads(declared, body):
            self.add("api", api.mentions(body, declared, self._url))
            if any(link.place == openapi.PLACE for link in self._found.values()):
                return  # a guess would send a GET to every other kind of operation
        elif form in {"text", None} and documents.reads(declared, body[:_SNIFFED_BYTES]):
            self.add("documents", documents.mentions(body, declared, self._url))
        if form == "json":
            self.add("text", text.json_mentions(body))
        elif form == "xml":
            self.add("text", text.xml_mentions(body))
        elif form == "text" and "text" in self._sources:
            content = decode(body, content_type)[0]
            is_table = declared == "text/csv"
            self.add("text", text.mentions(content.replace(",", " ") if is_table else content))

    def _add_from_script(self, mentions: Iterable[Mention]) -> None:
        """Add those of a script's file, in which most URLs are relative to the page."""
        for mention in mentions if "scripts" in self._sources else ():
            is_own = mention.place in _RELATIVE_TO_SCRIPT
            self.add("scripts", [mention], base=self._url if is_own else self._document_url)

    def read_page(self, page: Page) -> None:
        self._base, self._encoding = page.base_url, page.encoding
        self.add("markup", markup.doctype_mentions(page.html))
        self._read_tree(page.tree, ())
        if "text" in self._sources:
            self.add("text", _visible_mentions(page))

    def note_loaded(self, url: str, content_type: str | None) -> None:
        """Add a file that a rendered page has loaded, if a visit may find more URLs in it."""
        declared = media_type(content_type) or ""
        form = next((name for pattern, name in _FORMATS if pattern.search(declared)), None)
        if form and not declared.startswith("image/") and not _CACHE_BUSTER.search(url):
            self.add(_SOURCE_BY_FORMAT[form], [Mention(url, "request")])

    def read_markup(self, html: str) -> None:
        """Read more of the page that was read last."""
        self._read_tree(LexborHTMLParser(html), ())

    def _read_tree(self, tree: LexborHTMLParser, within: tuple[str, ...]) -> None:
        """Read every node. `within` names the places in which the tree was hidden, if it was."""
        document = tree.root and tree.root.parent
        for node in document.traverse() if document else ():
            if node.is_element_node:
                if self._is_plain(node):
                    continue
                self._read_element(node, within)
            elif not node.is_document_node:
                self.add("markup", markup.instruction_mentions(node))
            if nested := nested_tree(node):
                self._read_nested(nested, within)
            elif "markup" in self._sources and (hidden := markup.hidden_markup(node)):
                place, html = hidden
                if "<" in html and len(within) < _MAX_HIDDEN_LEVELS:
                    self._read_tree(LexborHTMLParser(html), (*within, place))
                if place == "comment":
                    self.add("markup", markup.comment_mentions(node))

    def _is_plain(self, node: LexborNode) -> bool:
        """Tell quickly, as for most elements, that one has nothing new for any reader."""
        attributes = node.attributes
        return (
            node.tag not in _HOLDERS
            and attributes.keys() <= _PLAIN_ATTRIBUTES
            and ("href" not in attributes or attributes["href"] in self._anchors)
        )

    def _read_nested(self, tree: LexborHTMLParser, within: tuple[str, ...]) -> None:
        outer, self._levels = self._base, self._levels + 1
        if self._levels <= MAX_NESTED_TREES:
            self._base = base_of(tree.css("base"), outer, self._encoding)
            self._read_tree(tree, within)
        self._base, self._levels = outer, self._levels - 1

    def _read_element(self, node: LexborNode, within: tuple[str, ...]) -> None:
        for source, mentions in _element_mentions(node, self._base):
            if found := list(mentions) if source in self._sources else []:
                if within:  # no browser asks for these, so they may well be stale
                    found = [each._replace(place=within[0], guessed=True) for each in found]
                self.add(source, found, label=_label(node))


def _element_mentions(node: LexborNode, base: str) -> Iterator[tuple[str, Iterable[Mention]]]:
    """Yield each source that has a part of an element to read, with a reader not yet started."""
    tag, attributes = node.tag or "", node.attributes
    if tag == "style":
        yield "styles", styles.mentions(node.text())
    elif tag in {"link", "script"} and (data := markup.data_of(_address(attributes))):
        source, reader = ("styles", styles) if tag == "link" else ("scripts", scripts)
        yield source, reader.mentions(data[1].decode(errors="replace"))
    elif tag == "script":
        kind = (attributes.get("type") or "").strip().lower()
        if is_run(attributes) or _OTHER_SCRIPT.search(kind):
            yield "scripts", scripts.mentions(node.text())
        elif "json" in kind or kind in {"importmap", "speculationrules"}:
            yield "text" if "json" in kind else "scripts", _json_guesses(node.text(), "JSON")
    for name, written in attributes.items():
        value = (written or "").strip()
        if name == "style" or (name in _PAINTS and "url(" in value):
            yield "styles", styles.mentions(value)
        elif value[:11].lower() == "javascript:":
            yield "scripts", scripts.mentions(unquote(value[11:]))
        elif _HANDLER.match(name):
            yield "scripts", scripts.mentions(value)
        elif name.startswith("data-") and value.startswith(("{", "[")):
            yield "markup", _json_guesses(value, "data attribute")
    if attributes:
        yield "markup", markup.mentions(tag, attributes, base)


def _address(attributes: markup.Attributes) -> str | None:
    return attributes.get("src") or attributes.get("href")


def _format_of(declared: str | None, path: str, body: bytes) -> str | None:
    """Name a file's format by its type. If that says little, its name and its start decide."""
    head = body[:_SNIFFED_BYTES].removeprefix(BOM_UTF8).lstrip()
    if path == "/robots.txt":
        return "robots"
    if _SOURCE_MAP.match(head) or (path.endswith(".map") and head.startswith((b"{", b")]}"))):
        return "source map"
    for pattern, name in _FORMATS:
        if pattern.search(declared or ""):
            return name
    if name := _FORMAT_BY_EXTENSION.get(path.rpartition(".")[2].lower(), ""):
        return name
    if head.startswith((b'{"', b"[{", b'["', b"<?xml")):
        return "xml" if head.startswith(b"<") else "json"
    is_text = (declared or "").startswith("text/") or b"\0" not in head
    return "text" if is_text and not documents.reads(None, head) else None


def _visible_mentions(page: Page) -> Iterator[Mention]:
    """Yield the URLs in a page's text. A path that is set as code is most often a file's."""
    found = list(text.mentions(f"{page.title or ''} {page.text}"))
    if found:
        code = " ".join(node.text() for node in page.tree.css(_CODE))
        in_code = {mention.href for mention in text.mentions(code)}
        yield from (m for m in found if m.href not in in_code or _WEB_PATH.search(m.href))


def _json_guesses(source: str, place: str) -> Iterator[Mention]:
    for mention in text.json_mentions(source.encode()):
        yield mention._replace(place=place, guessed=True)


def _robots_mentions(body: bytes) -> Iterator[Mention]:
    """Yield the sitemaps of a robots.txt, and the paths of its rules up to any wildcard."""
    for name, value in robots_records(body, lenient=True):
        place = name.decode(errors="replace").title()
        href = value.decode(errors="replace").partition("*")[0].removesuffix("$")
        if place == SITEMAP_LINE or (place in {"Allow", DISALLOW_LINE} and href.startswith("/")):
            yield Mention(href, place, guessed=True)
    for comment in re.findall(r"#(.*)", body.decode(errors="replace")):
        yield from text.mentions(comment, "comment")


def _label(node: LexborNode) -> str:
    """Return what a control says, by which a way to log out is known."""
    if node.tag not in _CONTROLS and (node.child is None or node.child.next is not None):
        return ""
    if node.tag in {"script", "style"}:
        return ""
    return link_text(node.text())


def answer_links(
    sources: Collection[str],
    party: str,
    url: str,
    fields: Mapping[str, str],
    agent: str | None,
    body: bytes,
) -> list[Link]:
    """Return what an answer's headers mention, and the body of a redirect or an error.

    A `nofollow` in the body is obeyed if the name of an `agent` is given.
    """
    answer, within = Discoverer(sources, url, party), Discoverer(sources, url, party)
    answer.read_headers(fields)
    content_type, shown = fields.get("content-type"), []
    if body and is_html(content_type, body):
        page = Page(url, body, content_type, party)
        if agent and says_nofollow(page.meta("name", "robots", agent), agent):
            return answer.links()
        shown = [link for link in page.links if _is_followed(link, sources)]
        within.read_page(page)
    elif body:
        within.read_file(body, content_type, None)
    for link in (*shown, *within.links()):
        mention = Mention(link.href, "body", True, link.url, link.action)
        answer.add("headers", [mention], label=link.text)
    return answer.links()


def _is_followed(link: Link, sources: Collection[str]) -> bool:
    return link.kind in NAVIGATION_KINDS or is_discovered(link, sources)
