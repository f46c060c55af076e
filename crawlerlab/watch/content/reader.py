"""Reads a response into a view, in the way that suits its format."""

import codecs
import hashlib
import io
import logging
import re
from typing import TYPE_CHECKING, Any

from lxml import etree

from crawlerlab.errors import require
from crawlerlab.watch.content import UnusableError
from crawlerlab.watch.content.data import json_lines, xml_lines
from crawlerlab.watch.content.html import read_html
from crawlerlab.watch.content.markup import parse_xml
from crawlerlab.watch.content.view import Capture, View, relevant_lines, text_lines, tidy
from crawlerlab.watch.options import Watch
from crawlerlab.web.decoding import is_html, media_type
from crawlerlab.web.limits import LimitError
from crawlerlab.web.page import Page
from crawlerlab.web.sitemaps import parse_sitemap

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PDF_PAGES = 2000
MAX_PIXELS = 50_000_000
# Pillow hands some other formats to outside programs.
_IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "AVIF", "BMP", "ICO", "TIFF")
_IMAGE_START = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.DOTALL)
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*[-\d"\[\]{])')
_PAGE_START = re.compile(rb"\s*<(?:!doctype html|html)\b", re.IGNORECASE)
_XML_ROOTS = {b"rss", b"feed", b"rdf:RDF", b"urlset", b"sitemapindex"}
_QUOTED_KEY = re.compile(r'"(?:\\s|\\? )?[*+?]?\\?:')
_FROM_PAGE_ROOT = re.compile(r"(?:^|[,|])[\s(/]*(?:html|body)(?![\w-])", re.IGNORECASE)
_IF_EXPECTED = "if that is to be expected, set may_be_empty = true"


def pdf_text(body: bytes) -> str:
    pypdf = require("pypdf", extra="watch", purpose="Watching a PDF")
    logging.getLogger("pypdf").setLevel(logging.ERROR)
    if b"%%EOF" not in body[-2048:]:
        raise UnusableError("the PDF is cut short")
    try:
        pages = pypdf.PdfReader(io.BytesIO(body)).pages
        if len(pages) <= MAX_PDF_PAGES:
            return "\n".join(page.extract_text() for page in pages)
    except Exception as error:  # A damaged file can fail anywhere in the reader.
        raise UnusableError(f"the PDF cannot be read ({type(error).__name__})") from error
    raise UnusableError(f"the PDF has more than {MAX_PDF_PAGES:,} pages")


def read_picture(body: bytes) -> "Image":
    """Return the first frame of an image, as it looks on white."""
    pillow = require("PIL.Image", extra="watch", purpose="Comparing pictures")
    logging.getLogger("PIL").setLevel(logging.INFO)
    try:
        with pillow.open(io.BytesIO(body), formats=_IMAGE_FORMATS) as image:
            if image.width * image.height <= MAX_PIXELS:
                picture: Image = pillow.new("RGB", image.size, "white")
                layer = image.convert("RGBA")
                picture.paste(layer, mask=layer)
                return picture
    except Exception as error:  # Each decoder fails in its own way.
        raise UnusableError("the image is damaged, cut short or in an unknown format") from error
    raise UnusableError(f"the image has more than {MAX_PIXELS:,} pixels")


def read_view(capture: Capture, watch: Watch) -> View:
    """Apply a watch's rules to a response. An empty, damaged or wrong one is an `UnusableError`."""
    if not capture.body.strip() and not (watch.filters and watch.may_be_empty):
        raise UnusableError("the body is empty")
    view = _filtered(capture, watch) if watch.filters else _read(capture, watch)
    for phrase in watch.expect:
        if not phrase.search(" ".join(view.lines)):
            raise UnusableError("the text that `expect` names is missing")
    if watch.only_lines or watch.ignore_lines or watch.ignore or watch.ignore_case:
        had_lines, view.lines = bool(view.lines), relevant_lines(view.lines, watch)
        is_wiped = not view.lines and (had_lines or watch.only_lines)
        if is_wiped and not (watch.may_be_empty or view.tree or watch.needs_screenshot):
            raise UnusableError(f"the rules leave no line to watch; {_IF_EXPECTED}")
    if watch.ignore_order and format_of(capture) != "json":  # JSON sorts whole records instead.
        view.lines.sort()
    if capture.screenshot and watch.needs_screenshot:
        view.picture = read_picture(capture.screenshot)
    return view


def format_of(capture: Capture) -> str:
    """Name a response's format: html, json, xml, pdf, image, text or binary."""
    declared, body = media_type(capture.content_type) or "", capture.body
    if body.startswith(b"%PDF-") or declared == "application/pdf":
        return "pdf"
    if _IMAGE_START.match(body) or (declared.startswith("image/") and "svg" not in declared):
        return "image"
    # Feeds and APIs are often called HTML, as which they would lose text, and error pages JSON.
    if is_html(capture.content_type, body):
        if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            body = capture.text.encode(errors="replace")
        is_json = _JSON_START.match(body) and body[-64:].rstrip().endswith((b"}", b"]"))
        return "json" if is_json else "xml" if _is_xml(body) else "html"
    if declared.endswith("json") and _PAGE_START.match(body):
        return "html"
    if declared.endswith(("json", "xml")):
        return "json" if declared.endswith("json") else "xml"
    return "text" if declared.startswith("text/") or b"\0" not in body[:1024] else "binary"


def _is_xml(body: bytes) -> bool:
    root = root_name(body)
    is_declared = body[:256].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<?xml")
    return root in _XML_ROOTS or (is_declared and b"<html" not in body[:8192].lower())


def root_name(body: bytes) -> bytes:
    """Return the name of an XML document's first element, as it is written."""
    return found[1] if (found := re.search(rb"<([A-Za-z_][\w.:-]*)", body[:8192])) else b""


def parse_page(capture: Capture) -> Page:
    try:
        return Page(capture.url, codecs.BOM_UTF8 + capture.text.encode(errors="replace"))
    except LimitError as error:
        raise UnusableError(f"the page is past a limit ({error.reason})") from error


def _filtered(capture: Capture, watch: Watch) -> View:
    """Apply `filters` to the source. Every character of what they leave counts."""
    text = capture.text
    for each in watch.filters:
        text = each(text)
    if not text.strip() and not watch.may_be_empty:
        raise UnusableError(f"the filters leave nothing to watch; {_IF_EXPECTED}")
    return View(text.encode(errors="backslashreplace").decode().splitlines())


def _read(capture: Capture, watch: Watch) -> View:
    kind, body = format_of(capture), capture.body
    wants_json = any(selector.language == "json" for selector in watch.select)
    # Release 1.0 read all that is called HTML as a page, and rules were written to suit that.
    is_called_html = kind in ("json", "xml") and is_html(capture.content_type, body)
    if kind == "json" and is_called_html and not wants_json:
        if watch.select:
            kind = "html"
        elif _quotes_json_keys(watch):
            return View([tidy(capture.text)])
    if kind == "json" or (wants_json and kind in ("html", "text")):
        return View(json_lines(_json_sources(capture), watch))
    if kind == "html" or (kind == "text" and watch.select):
        root = parse_page(capture).tree.root
        assert root is not None  # The parser always makes an html element.
        return read_html(root, watch)
    if kind == "xml":
        document = parse_xml(capture)
        if is_called_html:
            document = _in_page_if_selected(document, watch)
            _lower_selected_tags(document, watch)
        return View(xml_lines(document, watch))
    if watch.select:
        raise UnusableError(f"select cannot search a response of the format {kind}")
    if kind == "image":
        picture = read_picture(body)
        return View([f"An image of {picture.width} × {picture.height} pixels"], picture=picture)
    if body.startswith(b"\x1f\x8b") and not (sitemap := parse_sitemap(body)).error:
        return View([tidy(url) for url in sitemap.urls + sitemap.sitemaps])
    text = capture.text if kind == "text" else ""
    text = pdf_text(body) if kind == "pdf" else text
    lines = text_lines(text)
    # A scanned PDF has no text, so like any other opaque file it is compared as bytes.
    return View(lines or [f"{len(body):,} bytes, SHA-256 {hashlib.sha256(body).hexdigest()}"])


def _quotes_json_keys(watch: Watch) -> bool:
    """Tell whether a rule looks for a key as the source of JSON spells it, as in `"time":`."""
    rules = (*watch.expect, *watch.only_lines, *watch.ignore_lines, *watch.ignore, *watch.triggers)
    return any(_QUOTED_KEY.search(rule.pattern) for rule in rules)


def _in_page_if_selected(document: Any, watch: Watch) -> Any:
    """Put `html` and `body` around XML, as an HTML parser would, if a selector starts there."""
    if not any(_FROM_PAGE_ROOT.search(each.expression) for each in (*watch.select, *watch.remove)):
        return document
    page = etree.Element("html")
    etree.SubElement(page, "body").append(document)
    return page


def _lower_selected_tags(document: Any, watch: Watch) -> None:
    """Let a selector find `pubDate` as `pubdate`, as it would in a page."""
    words = set(re.findall(r"[\w-]+", " ".join(s.written for s in (*watch.select, *watch.remove))))
    for element in document.iter("*") if words else ():
        name = element.tag.rpartition("}")[2]
        if name not in words and name.lower() in words:
            element.tag = name.lower()


def _json_sources(capture: Capture) -> list[str]:
    """Return the body, or the JSON that a page embeds, such as a product's JSON-LD."""
    text = capture.text
    if format_of(capture) != "html" or not text.lstrip().startswith("<"):
        return [text]
    return [script.text() for script in parse_page(capture).tree.css("script[type*=json]")]
