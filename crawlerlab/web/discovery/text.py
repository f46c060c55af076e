"""Finds URLs in plain text, Markdown, JSON and XML."""

import json
import re
from collections.abc import Iterator

from lxml import etree

from crawlerlab.web.decoding import decode
from crawlerlab.web.discovery import Mention
from crawlerlab.web.discovery.guesses import (
    embedded,
    from_template,
    guess,
    is_named_word,
    looks_like_url,
)

_CHARACTER = r"""[^\s\x00-\x1f<>"`\\^|\ufffd“”‘’«»。，、；）（]"""
_REFERENCE = re.compile(
    rf"""
    \]\(\s?<?(?P<inline>(?:[^\s()<>]|\([^\s()]{{0,200}}\)){{1,2000}}+)>?(?:\s+["'][^\n]{{0,200}}?)?\)
    | ^\ {{0,3}}\[[^\]\n^]{{1,200}}\]:[ \t]+<?(?P<defined>[^\s<>]*[/.][^\s<>]+)>?
        (?=[ \t]*(?:["'(]|\r?$))
    | (?<![A-Za-z])(?P<absolute>(?i:https?)://(?:(?!\]\(){_CHARACTER})++)
    | (?<![^\s"'`(\[=,>])(?P<path>\.{{0,2}}/[\w.~](?:(?!\]\(){_CHARACTER})*+)
    """,
    re.VERBOSE | re.MULTILINE,
)
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_OPENING = {")": "(", "]": "[", "}": "{"}
_URL_KEY = re.compile(r"(?:^|[_-])(?:href|url|uri|link|src|endpoint)$|[a-z](?:Url|URL|Uri|Href)$")
_RELATIVE = re.compile(r"[\w./?][\w./?=&%~+{}-]*")
_JSON_START = re.compile(r"[\[{\"]")
_NO_LINKS = frozenset({"@context", "@type", "$schema", "curies"})


def mentions(text: str, place: str = "text") -> Iterator[Mention]:
    """Yield the URLs in prose. All but Markdown's links are guesses, since prose has examples."""
    for found in _REFERENCE.finditer(text):
        if href := found["inline"] or found["defined"]:
            if looks_like_url(href) or re.fullmatch(r"[\w/-]+\.md(?:#.*)?", href):
                yield Mention(href, "Markdown link")
        elif mention := guess(_trimmed(found[0]), place):
            yield mention


def markup_text_mentions(markup: str, place: str) -> Iterator[Mention]:
    """Yield the URLs that stand between the tags of some markup, all as guesses."""
    return (each._replace(guessed=True) for each in mentions(_TAG.sub(" ", markup), place))


def _trimmed(url: str) -> str:
    """Take off the sentence's punctuation, and the closing brackets that the URL did not open."""
    url = re.split(r"'(?!\w)", url, maxsplit=1)[0]
    for _ in range(8):
        url = url.rstrip(".,;:!?*")
        if url[-1] not in _OPENING or url.count(url[-1]) <= url.count(_OPENING[url[-1]]):
            break
        url = url[:-1]
    return url


def json_mentions(body: bytes) -> Iterator[Mention]:
    """Yield the URLs in JSON, or in a sequence of values such as NDJSON.

    What comes before a value, such as JSONP's call, is passed over. From where the JSON is
    damaged, it is read as text.
    """
    text, decoder, position = decode(body, None)[0], json.JSONDecoder(strict=False), 0
    while start := _JSON_START.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            break
        yield from value_mentions(value)
    yield from mentions(text[position:].replace("\\/", "/"), "JSON")


def value_mentions(root: object, place: str = "JSON") -> Iterator[Mention]:
    """Yield the URLs in parsed JSON. Those that HAL and JSON:API call links are no guesses."""
    stack: list[tuple[str, object, bool]] = [("", root, False)]
    while stack:
        key, value, in_links = stack.pop()
        if isinstance(value, dict):
            in_links = in_links or key in {"links", "_links"}
            stack += [(k, v, in_links) for k, v in reversed(value.items()) if k not in _NO_LINKS]
        elif isinstance(value, list):
            stack += [(key, item, in_links or key == "links") for item in reversed(value)]
        elif isinstance(value, str):
            if key.startswith(("/", "http")) and (mention := guess(key, place)):
                yield mention
            for mention in _in_value(key, value, place):
                is_link = in_links and not mention.target and mention.href == value
                yield mention._replace(guessed=False) if is_link else mention


def xml_mentions(body: bytes) -> Iterator[Mention]:
    """Yield the URLs in the attributes, text and instructions of any XML document."""
    root = parse_xml(body)
    if root is None:
        return
    if dtd := root.getroottree().docinfo.system_url:
        yield Mention(dtd, "doctype", guessed=True)
    for node in (*root.itersiblings(preceding=True), *root.iter()):
        if node.tag is etree.PI or isinstance(node.tag, str):
            for name, value in node.attrib.items():
                yield from _in_value(local_name(name), value, "XML")
        for name, value in ((local_name(node.tag), node.text), ("", node.tail)):
            if value and node.tag is not etree.PI:
                yield from _in_value(name, value.strip(), "XML")


def parse_xml(body: bytes) -> "etree._Element | None":
    """Parse as much as can be, with no entity expanded and nothing fetched."""
    parser = etree.XMLParser(recover=True, resolve_entities=False, no_network=True)
    try:
        return etree.fromstring(body.lstrip(), parser)
    except etree.XMLSyntaxError:
        return None


def local_name(name: object) -> str:
    """Return the name of an element or an attribute without its namespace."""
    return name.rpartition("}")[2] if isinstance(name, str) else ""


def _in_value(key: str, value: str, place: str) -> Iterator[Mention]:
    if mention := guess(value, place):
        yield mention
    elif is_named_word(key, value):
        yield Mention(value, place, guessed=True)
    elif inside := list(embedded(value)):
        yield from inside
        yield from markup_text_mentions(value, place)
    elif _URL_KEY.search(key) and _RELATIVE.fullmatch(value):
        if re.search(r"[/?]|\.[a-z]", value) and (mention := from_template(value, place)):
            yield mention._replace(guessed=True)
    elif "/" in value:
        yield from mentions(value, place)
