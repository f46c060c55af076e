"""Finds the URLs in PDF and office files. Each library loads when its format is first met."""

import io
import logging
import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from crawlerlab.web.discovery import Mention, UnreadError, text

MAX_PDF_CONTENT_BYTES = 1_200_000
"""A PDF's text is read until its pages' instructions add up to this. Its links are all read."""

_FIELD = re.compile(r'HYPERLINK[\s(]{1,9}"([^"\n]{1,2000})"', re.I)
_ENDS_TEXT = frozenset({"p", "h", "si", "c", "tab", "br", "s", "line-break", "f"})
_TEXT_RUNS = {
    "cp1252": re.compile(rb"[\x20-\x7e\xa0-\xfe]{8,}"),
    "utf-16-le": re.compile(rb"(?:[\x20-\x7e\xa0-\xff]\x00){8,}"),
}
_TEXT_STREAMS = ("WordDocument", "Data", "PowerPoint Document")


def pdf_mentions(body: bytes) -> Iterator[Mention]:
    """Yield the targets of a PDF's links, buttons and bookmarks, then the URLs in its text."""
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    reader = pypdf.PdfReader(io.BytesIO(body))
    roots = [page.get("/Annots") for page in reader.pages]
    roots += map(reader.root_object.get, ("/Outlines", "/OpenAction"))
    linked = list(_action_targets(roots))
    yield from (Mention(href, "PDF link") for href in linked)
    # A URL that is broken over two lines leaves its first half in the text.
    halves = {href[:end] for href in linked[:1000] for end in range(min(len(href), 200))}
    content_bytes = 0
    for number, page in enumerate(reader.pages):
        content = page.get_contents()
        content_bytes += 2000 + (len(content.get_data()) if content is not None else 0)
        if content_bytes > MAX_PDF_CONTENT_BYTES:
            raise UnreadError(f"the text of only {number} of {len(reader.pages)} pages was read")
        found = text.mentions(page.extract_text(), "PDF text")
        yield from (mention for mention in found if mention.href not in halves)


def _action_targets(roots: list[Any]) -> Iterator[str]:
    stack, seen = roots[::-1], set()
    while stack:
        item = stack.pop()
        item = item.get_object() if item is not None else None
        if not isinstance(item, list | dict) or id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, list):
            stack += item[::-1]
            continue
        stack += map(item.get, ("/Next", "/First", "/A"))
        key = "/F" if item.get("/S") in ("/GoToR", "/Launch", "/SubmitForm") else "/URI"
        target = item[key] if key in item else None  # noqa: SIM401 (`get` resolves no reference)
        target = target.get("/F") if isinstance(target, dict) else target
        if isinstance(target, str | bytes):
            yield target.decode(errors="replace") if isinstance(target, bytes) else str(target)


def rtf_mentions(body: bytes) -> Iterator[Mention]:
    from striprtf.striprtf import rtf_to_text

    source = body.decode("latin-1")
    yield from (Mention(href, "document link") for href in _FIELD.findall(source))
    plain = rtf_to_text(source, errors="replace")  # type: ignore[no-untyped-call]
    yield from text.mentions(plain.replace('("', ' ("'), "document text")


def compound_mentions(body: bytes) -> Iterator[Mention]:
    """Yield the URLs in a doc, xls or ppt file. In doc and ppt, runs of Latin text are read."""
    import olefile

    with olefile.OleFileIO(io.BytesIO(body)) as file:
        if file.exists("EncryptedPackage"):
            raise UnreadError("the document is encrypted")
        if file.exists("Workbook") or file.exists("Book"):
            yield from _workbook_mentions(body)
        for name in filter(file.exists, _TEXT_STREAMS):
            stream = file.openstream(name).read()
            for encoding, run in _TEXT_RUNS.items():
                yield from _in_text(
                    "\n".join(each.decode(encoding) for each in run.findall(stream)), paths=False
                )


def _workbook_mentions(body: bytes) -> Iterator[Mention]:
    import xlrd

    book = xlrd.open_workbook(file_contents=body, logfile=io.StringIO(), ragged_rows=True)
    for sheet in book.sheets():
        for link in sheet.hyperlink_list:
            if link.type == "url":
                yield Mention(link.url_or_path, "document link")
        cells = (cell for row in range(sheet.nrows) for cell in sheet.row_values(row))
        yield from _in_text("\n".join(cell for cell in cells if isinstance(cell, str)))


def part_mentions(body: bytes) -> Iterator[Mention]:
    """Yield the URLs in one XML part of an Office Open XML or OpenDocument file."""
    root = text.parse_xml(body)
    if root is None:
        raise UnreadError("a part of the document is no XML")
    pieces: list[str] = []
    # An editor splits a word into runs at will, so only a paragraph or a cell ends the text.
    for event, element in etree.iterwalk(root, ("start", "end")):
        name = text.local_name(element.tag)
        if event == "end":
            pieces += "\n" * (name in _ENDS_TEXT), element.tail or ""
            continue
        pieces += "\n" * (name == "fldChar"), element.text or ""
        if element.get("TargetMode") == "External":
            yield Mention(element.get("Target", ""), "document link")
        elif name == "a" and (href := element.get("{http://www.w3.org/1999/xlink}href")):
            # In OpenDocument, a relative reference starts inside the file, as if in a folder.
            yield Mention(href.removeprefix("../"), "document link")
        elif name in {"fldSimple", "table-cell"}:
            yield from _in_text(" ".join(element.attrib.values()))
    yield from _in_text("".join(pieces))


def _in_text(content: str, *, paths: bool = True) -> Iterator[Mention]:
    yield from (Mention(href, "document link") for href in _FIELD.findall(content))
    found = text.mentions(_FIELD.sub(" ", content), "document text")
    yield from (mention for mention in found if paths or "://" in mention.href)
