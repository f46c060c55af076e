"""Decides whether a string is worth a visit, and fills in the parameters of a template.

Every guess costs a visit, so media types, patterns, dates and the names of modules must stay out.
"""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser

from crawlerlab.web.discovery import Mention
from crawlerlab.web.limits import MAX_URL_LENGTH
from crawlerlab.web.links import srcset_urls

URL_PROPERTIES = frozenset({"href", "src", "action", "formAction", "formaction", "poster"})

_PAGES = (
    "html?|xhtml|shtml|php|aspx?|ashx|asmx|jspx?|jsf|cfm|cgi|json|xml|rss|atom|txt|csv|pdf"
    "|docx?|xlsx?|pptx?|od[tsp]|rtf|epub|zip|gz|ya?ml|webmanifest"
)
_ASSETS = "m?js|css|wasm|png|jpe?g|gif|svg|webp|ico|woff2?|mp[34]|webm|swf|do|action|pl|py"
_SEGMENT = r"[\w~%@.+-]++"
_QUERY = r"\?[\w%.\[\]-]++=[^\s<>\"\\^]*+"
_TAIL = r"(?:\?[^\s<>\"\\^]*+)?(?:\#[\w/!=&.-]*+)?"
_URL = re.compile(
    rf"""
    (?:https?://[\w\[][\w.:\[\]-]*+ | //[\w-]++(?:\.[\w-]++)++(?::\d++)?) (?:[/?#][^\s<>"\\]*+)?
    | (?=[^?]*?[^\W\d_]{{2}}|/v\d|/\w/|/\w\.\w|/\w?\?)
        /(?![+@%-])(?:{_SEGMENT}/?)*+(?:;\w++=\w++)?{_TAIL}
    | (?:{_SEGMENT}/)*+ \w[\w~%.+-]*\.(?:{_PAGES}) (?:/(?:{_SEGMENT}/?)*+)? {_TAIL}
    | (?:{_SEGMENT}/)++ \w[\w~%@.+-]*\.(?:{_ASSETS}) {_TAIL}
    | (?:\.\.?/)*+ (?:api|rest|ajax|graphql|v\d)/(?:{_SEGMENT}/?)++ {_TAIL}
    | (?:\.\.?/)++ (?:[\w-]++/?)++ {_TAIL}
    | (?:{_SEGMENT}/?)++ {_QUERY}
    """,
    re.VERBOSE,
)
_NO_ADDRESS = re.compile(
    r"""
    ^https?://(?:www\.w3\.org/(?:\d{4}|XML|ns)/|schemas\.|purl\.org/|ns\.adobe\.com/
        |json-schema\.org/draft|(?:www\.)?sitemaps\.org/schemas/)  # names of vocabularies
    | ^(?:application|audio|font|image|text|video)/(?:[\w.-]*\+|vnd\.|x-)[\w.+-]*$
    | ^/\w+/(?:g|i|gi|ig|gm|gim)$ | ^/(?:[dDmMyY]{1,4}/?)+$  # a pattern; a part of a date format
    | ^/(?:usr|etc|tmp|var|proc|dev)/ | node_modules/ | %[sd](?![0-9A-Fa-f]) | \.\.\.
    | ^(?:this|window|document|res|response|jquery|jQuery)\.\w+$
    """,
    re.VERBOSE,
)
_HOLE = r"(?:\$?\{\{?[^{}/]{0,60}\}\}?)"
_PARAMETER = re.compile(rf"{_HOLE}|(?<=[/=]):[A-Za-z_]\w*(?:\([^()/]*\))?(?:[?*+](?=/|$))?")
_QUERY_EXPANSION = re.compile(r"\{[?&#][^{}]{0,200}\}")
_UNKNOWN_START = re.compile(rf"(?:(?:https?:|{_HOLE})?//(?:{_HOLE}:?)++|{_HOLE}++)(?=/\w)")
_UNKNOWN_END = re.compile(rf"(?:[?&]|(?<=[^\W_])){_HOLE}{{1,8}}$")
_UNKNOWN_PLACE = re.compile(r"\$?\{|(?:https?:)?//[^/?]*\{")
_REFERENCE = re.compile(r"(?:https?:|(?![\w+.-]+:|%\d?\$?s|\$\d))[^\s<>\"'\\#][^\n<>\"\\]*", re.I)
_MARKUP = re.compile(r"<[a-zA-Z][^<>]{0,500}?\s(?:href|src|srcset|(?:form)?action|data|poster)\s*=")
_CSS_URL = re.compile(r"""\burl\(\s*["']?([^\s"'()]{1,2000})["']?\s*\)""")
_ADDRESS_NAME = re.compile(r"(?:^|[-_:.])(?:href|src|ur[il]s?)$|[a-z](?:Href|Src|Ur[il]s?|UR[IL])$")
_WORD = re.compile(r"(?!(?:true|false|null|none|undefined|auto|yes|no)$)[a-z][\w-]{1,60}", re.I)


def looks_like_url(text: str) -> bool:
    """Tell whether a whole string is probably a URL or a path."""
    return len(text) <= 2000 and bool(_URL.fullmatch(text)) and not _NO_ADDRESS.search(text)


def guess(text: str, place: str) -> Mention | None:
    """Return a mention if the string, which may be a template, looks like a URL."""
    if "/" not in text and "." not in text and "?" not in text:
        return None
    found = from_template(text, place)
    if found and looks_like_url(found.target or found.href):
        return found._replace(guessed=True)
    return None


def is_named_word(name: str, value: str) -> bool:
    """Tell whether a bare word is a relative URL, since its name is one such as `data-href`."""
    return bool(_ADDRESS_NAME.search(name) and _WORD.fullmatch(value))


def reference(text: str, place: str) -> Mention | None:
    """Return the mention of a string that is used as a URL, unless it can be no web address."""
    found = from_template(text, place)
    return found if found and _REFERENCE.fullmatch(found.target or found.href) else None


def embedded(text: str) -> Iterator[Mention]:
    """Yield the URLs of the markup or the style that a string holds."""
    found = [(url, "style in a string") for url in _CSS_URL.findall(text)]
    if _MARKUP.search(text):
        for element in LexborHTMLParser(f"<table>{text}").css("*"):
            attributes = element.attributes
            names = URL_PROPERTIES | {"data"} if element.tag == "object" else URL_PROPERTIES
            urls = [value or "" for name, value in attributes.items() if name in names]
            urls += srcset_urls(attributes.get("srcset") or "")
            found += ((url, "markup in a string") for url in urls)
    for url, place in found:
        if mention := reference(url, place):
            yield mention._replace(guessed=True)


def from_template(text: str, place: str) -> Mention | None:
    """Return the mention of a URL in which `{name}` or `:name` may stand for unknown parts.

    An unknown origin is taken for the site's own, an unknown ending is left off, and any other
    part becomes 1. The result is then a guess. If the host or the folder is unknown, there is none.
    """
    text = text.strip()
    if not text or len(text) > MAX_URL_LENGTH:
        return None
    if "{" not in text and "/:" not in text and "=:" not in text:
        return Mention(text, place)
    href = _QUERY_EXPANSION.sub("", text)
    if start := _UNKNOWN_START.match(href):
        href = href[start.end() :]
    href = _UNKNOWN_END.sub("", href)
    target = _PARAMETER.sub("1", href)
    if _UNKNOWN_PLACE.match(href) or not any(map(str.isalpha, _PARAMETER.sub("", href))):
        return None
    return Mention(href, place, target != text, None if target == href else target)
