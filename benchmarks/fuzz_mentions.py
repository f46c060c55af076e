"""Inputs and checks with which `benchmarks.fuzz` tries the readers of scripts, text and files."""

import gzip
import io
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from random import Random

from crawlerlab.isolation import isolated_blocking
from crawlerlab.web.calls import ApiCall
from crawlerlab.web.discovery import (
    EXTRA_MODULES,
    Mention,
    UnreadError,
    api,
    documents,
    scripts,
    text,
)
from crawlerlab.web.limits import LimitError
from crawlerlab.web.urls import resolve

URL = "https://www.example.org/a/b"
_SAMPLES = Path(__file__).parents[1] / "tests/web/documents"
_HAS_EXTRA = all(find_spec(module) for modules in EXTRA_MODULES.values() for module in modules)

SCRIPTS = [
    b"const A = {b: '/api'}; function f(c) { fetch(`${A.b}/u/${c}`, {method: 'PUT', body:"
    b" JSON.stringify({a: [1]})}); $.get('a.php', {c}); x.open('POST', u); x.send('\\x41') }",
    b"import a from './a.js'; r = [{path: 'a/:b', children: [{path: 'c', component: D}]}];"
    b" document.write('<a href=\"' + u + '\">'); eval('location = \"/e\"') //# sourceMappingURL=m",
    b'{"sources": ["a.js"], "sourcesContent": ["fetch(\\"/a\\")"], "sections": []}',
]
SCRIPT_WORDS = [b"(", b"'a'+", b"`${", b".concat('a')", b"a=[a,a];", b"a={a,b:a};", b"()=>", b"{a}"]
TEXTS = [
    b'See (https://example.org/a_(b)), /c/d. [e](f.html "g")\n[h]: /i\n',
    b'{"_links": {"a": {"href": "/b/{c}{?d}"}}, "e": ["\\/f", {"url": "g/h"}]}\n[1]',
    b'<?xml version="1.0"?><?s href="a.xsl"?><a b="/cd"><!-- /ef --><g>/hi</g></a>',
]
TEXT_WORDS = [b"](", b"http://", b"/a", b"{", b"a.", b"/:a", b"\\ud800", b"<!ENTITY a 'b'>", b"&a;"]
DESCRIPTIONS = [
    b'{"openapi": "3.0.0", "servers": [{"url": "/{v}", "variables": {"v": {"default": 1}}}],'
    b' "paths": {"/a/{b}": {"put": {"parameters": [{"in": "query", "name": "c", "schema": {"$ref":'
    b' "#/d"}}], "requestBody": {"content": {"application/json": {"schema": {"$ref": "#/d"}}}}}}},'
    b' "d": {"properties": {"e": {"items": {"$ref": "#/d"}}, "f": {"type": "number"}}}}',
    b'<feed xml:base="/a/"><entry><link href="b"/><content>/cd</content></entry></feed>',
    b'<OpenSearchDescription><Url template="/s?q={searchTerms}"/></OpenSearchDescription>',
    b'{"start_url": "/", "icons": [{"src": "a.png"}]}',
    b"CACHE MANIFEST\na\nFALLBACK:\n/ b\n",
    b"swagger: '2.0'\npaths:\n  /a: &a\n    get: {parameters: [{in: body, name: b}]}\n  /c: *a\n",
]
DESCRIPTION_WORDS = [b"[", b"null", b"{}", b"*a", b"!!binary ", b'"minItems": 9,', b"//[", b"? "]
DOCUMENTS = [path.read_bytes() for path in sorted(_SAMPLES.glob("*")) if _HAS_EXTRA] + [
    b'<html><a href="/a">https://example.org/b</a>'
]


def _check(mentions: Iterable[Mention]) -> None:
    with suppress(UnreadError):
        for mention in mentions:
            assert isinstance(mention.href, str)
            assert mention.action is None or ApiCall.from_action(mention.action)
            # These are stored as they are. Half a character in `href` is replaced first.
            f"{resolve(mention.target or mention.href, URL)} {mention.action}".encode()


def read_script(data: bytes, random: Random) -> None:
    _check(scripts.mentions(data.decode(errors="replace")))
    _check(scripts.map_mentions(data))


def read_text(data: bytes, random: Random) -> None:
    _check(text.mentions(data.decode(errors="replace")))
    _check(text.json_mentions(data))
    _check(text.xml_mentions(data))


def read_description(data: bytes, random: Random) -> None:
    api.reads(None, data)
    if _HAS_EXTRA or data.startswith((b"{", b"<")):
        _check(api.mentions(data, None, URL))


def read_document(data: bytes, random: Random) -> None:
    if random.random() < 0.2:
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.writestr("a", gzip.compress(data, 1, mtime=0))
        data = packed.getvalue()
    with suppress(LimitError):  # as in a crawl, since other people's parsers have no small bound
        isolated_blocking(partial(_check_document, data), "fuzz", len(data))


def _check_document(data: bytes) -> None:
    _check(documents.mentions(data, None, URL))
