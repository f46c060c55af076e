"""Finds the URLs that markup holds outside its links, and the markup that a page hides."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from selectolax.lexbor import LexborNode
from w3lib.url import parse_data_uri

from crawlerlab.web.discovery import Mention, headers, text
from crawlerlab.web.discovery.guesses import is_named_word, looks_like_url
from crawlerlab.web.links import HOST_RELATIONS, relations_of, srcset_urls
from crawlerlab.web.urls import resolve

Attributes = Mapping[str, str | None]

_ONE_URL = frozenset(
    "altimg background cite datasrc definitionurl dynsrc href implementation longdesc lowsrc"
    " manifest pluginspage pluginurl poster src usemap xlink:href".split()
)
# Other elements use these names for other things.
_OWN_URLS = {"applet": {"code", "object"}, "object": {"code", "data"}} | {
    tag: {"icon"} for tag in ("command", "menuitem")
}
# What these name need not answer a GET: it takes a POST, or is a folder or a mere name.
_UNSURE_URL = frozenset({"action", "classid", "codebase", "formaction", "itemid", "xml:base"})
_RDFA_URLS = frozenset({"about", "resource"})
_RDFA_TERMS = frozenset({"property", "rel", "typeof"})
_ANIMATED_VALUES = frozenset({"from", "to", "values"})
_URL_LISTS = frozenset({"archive", "attributionsrc", "ping", "profile"})
_SOURCE_SETS = ("srcset", "imagesrcset")
_PLUG_IN_FILES = frozenset({"archive", "classid", "code", "data", "object"})
_URL_NAME = re.compile(r"(?:^|[-_:.])(?:url|uri|href|src|link|action|endpoint|movie|filename)$")
_REQUESTING_NAME = re.compile(
    r"(?:^|-)(?:hx|ic)-(?:get|post|put|patch|delete)\b|^routerlink$|^movie$"
    r"|^(?:og|twitter):(?:audio|image|video)$|^msapplication-(?:config|\w*(?:image|logo|url))$"
)
_NEVER_URLS = re.compile(r"accept|class|d|for|id|name|pattern|srcdoc|style|type|xmlns.*|on[a-z]+")
_NAMING = ("name", "property", "itemprop")
_MAX_GUESS_LENGTH = 500
_DOCTYPE = re.compile(
    r"""<!doctype\s+\S+\s+(?:system|public\s*(?:"[^"]*"|'[^']*'))\s*["']([^"'>]+)""", re.I
)
_PROLOG_CHARACTERS = 4096
_PROCESSING_INSTRUCTION = re.compile(
    r"""<(?:!--)?\?[\w:-]+\s[^>]*?\b(?:href|implementation)\s*=\s*["']([^"']+)""", re.I
)
_TEMPLATE_TAG = re.compile(r"<(/?)template\b", re.I)
_RAW_FALLBACKS = frozenset({"iframe", "noembed", "noframes"})
_DATA_HOLDERS = frozenset({"embed", "frame", "iframe", "object"})
_TEXT_DATA = re.compile(r"\s*data:(?:text/|application/|image/svg)", re.I)
_END_MARK = re.compile(r"/([.#]?)([\w-]+)")
_MARKUP_TYPE = re.compile(r"html|template|tmpl|handlebars|mustache", re.I)


def mentions(tag: str, attributes: Attributes, base: str) -> Iterator[Mention]:
    """Yield the URLs in an element's attributes. A plug-in's files lie in its `codebase`."""
    if tag == "link" and HOST_RELATIONS & relations_of(attributes.get("rel")):
        return
    if tag == "meta" and (header := (attributes.get("http-equiv") or "").strip().lower()):
        found = headers.mentions({header: attributes.get("content") or ""})
        yield from (mention._replace(place="meta") for mention in found)
        return
    codebase = attributes.get("codebase") if tag in {"applet", "object"} else None
    folder = codebase and resolve(codebase.rstrip("/") + "/", base)
    for name, written in attributes.items():
        if value := (written or "").strip():
            for mention in _attribute_mentions(tag, name, value, attributes):
                is_in_folder = folder and name in _PLUG_IN_FILES
                target = resolve(mention.href, folder) if is_in_folder else None
                yield mention._replace(target=target)


def _attribute_mentions(
    tag: str, name: str, value: str, attributes: Attributes
) -> Iterator[Mention]:
    if name in _ONE_URL or name in _OWN_URLS.get(tag, ()):
        yield Mention(value, name, guessed=tag == "base")
    elif name in _UNSURE_URL:
        yield Mention(value, name, guessed=True)
    elif name in _URL_LISTS:
        yield from (Mention(url, name, guessed=True) for url in value.replace(",", " ").split())
    elif name in _RDFA_URLS and not _RDFA_TERMS.isdisjoint(attributes):
        yield Mention(value, name, guessed=True)
    elif name in _ANIMATED_VALUES and _animates_link(attributes):
        yield from (Mention(url.strip(), "animation") for url in value.split(";"))
    elif name in _SOURCE_SETS:
        yield from (Mention(url, name) for url in srcset_urls(value))
    elif not _NEVER_URLS.fullmatch(name):
        place = "data attribute" if name.startswith("data-") else "attribute"
        if tag in {"meta", "param"} and name in {"content", "value"}:
            place, name = tag, next(filter(None, map(attributes.get, _NAMING)), "")
            name = "url" if attributes.get("valuetype") == "ref" else name.lower()
        yield from (Mention(url, place, guessed=True) for url in _guesses(name, value))


def _animates_link(attributes: Attributes) -> bool:
    animated = attributes.get("attributeName") or attributes.get("attributename")
    return animated in {"href", "xlink:href"}


def _guesses(name: str, value: str) -> list[str]:
    """Return what looks like a URL in a value. Less will do if the name announces one."""
    if name.endswith("srcset"):
        return srcset_urls(value)
    if len(value) > _MAX_GUESS_LENGTH:
        return []
    if _REQUESTING_NAME.search(name):
        name = "url"
    is_announced = _URL_NAME.search(name) and re.fullmatch(r"\S*[/.?]\S*", value)
    if is_announced or is_named_word(name, value) or looks_like_url(value):
        return [value]
    # Some pack settings into one value, such as `name=Mail; action-uri=/mail`.
    return re.findall(r"(?:ur[il]|src|file)\s*=\s*([^\s;&,'\"/.]*[/.][^\s;&,'\"]*)", value, re.I)


def doctype_mentions(html: str) -> Iterator[Mention]:
    """Yield the system identifier of the document's type, which is more a name than an address."""
    if found := _DOCTYPE.search(html, 0, _PROLOG_CHARACTERS):
        yield Mention(found[1], "doctype", guessed=True)


def instruction_mentions(node: LexborNode) -> Iterator[Mention]:
    """Yield the file of an instruction such as `<?xml-stylesheet?>`. HTML makes some a comment."""
    if found := _PROCESSING_INSTRUCTION.match(node.html or ""):
        yield Mention(found[1], "instruction")


def comment_mentions(comment: LexborNode) -> Iterator[Mention]:
    """Yield the URLs in a comment's text, unless it only marks the end of an element."""
    content = (comment.comment_content or "").strip()
    if ending := _END_MARK.fullmatch(content):
        before = comment.prev
        while before is not None and not before.is_element_node:
            before = before.prev
        names = (before.tag, *before.attributes.values()) if before else ()
        if ending[1] or any(ending[2] in (name or "") for name in names):
            return
    if looks_like_url(content):
        yield Mention(content, "comment", guessed=True)
    else:
        yield from text.markup_text_mentions(content, "comment")


def data_of(url: str | None) -> tuple[str, bytes] | None:
    """Return the media type and the content of a `data:` URL that holds text."""
    if url and _TEXT_DATA.match(url):
        with suppress(ValueError):
            found = parse_data_uri(url.strip())
            return found.media_type, found.data
    return None


def hidden_markup(node: LexborNode) -> tuple[str, str] | None:
    """Return the place and the text of markup that a node holds but that is not in the tree."""
    tag = node.tag or ""
    if node.is_comment_node:
        return "comment", node.comment_content or ""
    if tag == "template":  # those inside it are opened too, so that nothing is parsed twice
        return tag, _TEMPLATE_TAG.sub(r"<\1div", node.html or "")
    if tag == "script" and _MARKUP_TYPE.search(node.attributes.get("type") or ""):
        return "template", node.text()
    if tag in _DATA_HOLDERS:
        data = data_of(node.attributes.get("data" if tag == "object" else "src"))
        if data and data[0].endswith(("html", "xml")):
            return "data URL", data[1].decode(errors="replace")
    return (tag, node.text()) if tag in _RAW_FALLBACKS else None
