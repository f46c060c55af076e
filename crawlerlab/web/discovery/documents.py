"""Finds the URLs in documents, and in the compressed files and archives that hold them.

A format is known by its first bytes, since servers often name it wrongly.
"""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO

from crawlerlab.web.decoding import decode, is_html
from crawlerlab.web.discovery import Mention, UnreadError, office, text
from crawlerlab.web.links import NAVIGATION_KINDS
from crawlerlab.web.page import Page
from crawlerlab.web.urls import path_of

MAX_UNPACKED_BYTES = 16 * 2**20
"""All that is unpacked from one answer, at every level together."""
MAX_MEMBERS = 1_000
MAX_LEVELS = 4
"""The deepest packing that is opened. A docx in a tar.gz has three levels."""

_FORMAT = re.compile(
    rb"(?P<zip>PK\x03\x04)|(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh[1-9])|(?P<xz>\xfd7zXZ\x00)"
    rb"|(?P<office>\xd0\xcf\x11\xe0)|(?P<RTF>\{\\rtf)|(?P<tar>.{257}ustar[\x00 ])"
    rb"|(?P<PDF>(?:\xef\xbb\xbf)?\s{0,500}%PDF-)",
    re.S,
)
_DOCUMENT_TYPE = re.compile(
    r"/(?:x-)?(?:pdf|rtf|msword|g?zip|zip-compressed|bzip2?|xz|g?tar|epub\+zip)$"
    r"|/vnd\.(?:ms-(?:excel|powerpoint|word)|openxmlformats|oasis\.opendocument)"
)
_PLAIN_TYPES = frozenset({"text/plain", "text/csv", "text/markdown", "text/tab-separated-values"})
_OFFICE_PART = re.compile(
    r"\.rels$|^(?:content|styles)\.xml$|^word/(?:document|footnotes|endnotes|comments|header|footer)"
    r"|^xl/(?:sharedStrings|comments|worksheets/)|^ppt/(?:slides|notesSlides|comments)/"
)
_MEDIA = re.compile(r"\.(?:png|jpe?g|gif|webp|svg|ico|mp[34]|woff2?|[ot]tf|class|css|js)$", re.I)
_Opener = Callable[[], IO[bytes] | io.BufferedIOBase | None]


def reads(media_type: str | None, head: bytes) -> bool:
    """Tell from an answer's type and its first 512 bytes whether it is a document."""
    is_named = media_type in _PLAIN_TYPES or _DOCUMENT_TYPE.search(media_type or "")
    return bool(is_named or _FORMAT.match(head))


def mentions(body: bytes, media_type: str | None, url: str) -> Iterator[Mention]:
    """Yield all that can be read. Then, if anything could not be, raise `UnreadError`."""
    unpacker = _Unpacker(url)
    if not _FORMAT.match(body) and _DOCUMENT_TYPE.search(media_type or "") and b"\0" in body[:512]:
        raise UnreadError(f"the file is not in the format of {media_type}")
    yield from unpacker.read(body, path_of(url), 0)
    if problems := unpacker.problems:
        more = f" (and {len(problems) - 1} more)" if problems[1:] else ""
        raise UnreadError(problems[0] + more)


class _Unpacker:
    """Reads a file and those inside it, within limits that they all share."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._bytes_left, self._members_left = MAX_UNPACKED_BYTES, MAX_MEMBERS
        self.problems: list[str] = []

    def read(self, body: bytes, name: str, level: int) -> Iterator[Mention]:
        known = _FORMAT.match(body)
        kind = (known and known.lastgroup) or "text"
        yield from self._guarded(kind, self._read_as(kind, body, name, level))

    def _guarded(self, kind: str, found: Iterator[Mention]) -> Iterator[Mention]:
        try:
            yield from found
        except UnreadError as error:
            self.problems.append(str(error))
        except (MemoryError, ImportError):
            raise
        except Exception as error:  # Each library fails in its own way on a damaged file.
            self.problems.append(
                f"the {kind} file is damaged or encrypted ({type(error).__name__})"
            )

    def _read_as(self, kind: str, body: bytes, name: str, level: int) -> Iterator[Mention]:
        if kind == "text":
            yield from self._read_text(body, name, level)
        elif reader := _OFFICE_READERS.get(kind):
            yield from reader(body)
        elif level >= MAX_LEVELS:
            raise UnreadError(f"it is packed more than {MAX_LEVELS} levels deep")
        elif kind == "zip":
            yield from self._read_zip(zipfile.ZipFile(io.BytesIO(body)), level)
        elif kind == "tar":
            with tarfile.open(fileobj=io.BytesIO(body), mode="r:") as tar:
                files = ((m.name, partial(tar.extractfile, m)) for m in tar if m.isfile())
                yield from self._read_members(kind, files, partial(self.read, level=level + 1))
        else:
            unpacked = self._unpack(partial(_DECOMPRESSORS[kind], io.BytesIO(body)))
            yield from self.read(unpacked, name.rpartition(".")[0], level + 1)

    def _read_zip(self, archive: zipfile.ZipFile, level: int) -> Iterator[Mention]:
        names = archive.namelist()
        files = ((each.filename, partial(archive.open, each)) for each in archive.infolist())
        if "[Content_Types].xml" in names or {"mimetype", "content.xml"} <= set(names):
            # The relationships come first: they hold the links, and are small.
            parts = [part for part in files if _OFFICE_PART.search(part[0])]
            parts.sort(key=lambda part: not part[0].endswith(".rels"))
            yield from self._read_members("zip", parts, lambda body, _: office.part_mentions(body))
            return
        found = self._read_members("zip", files, partial(self.read, level=level + 1))
        # The chapters of a book link to each other, and a relative link stays in its archive.
        inside = {name.rpartition("/")[2] for name in names}
        for mention in found:
            is_relative = not re.match(r"/|https?:", mention.href, re.I)
            if not (is_relative and mention.href.partition("#")[0].rpartition("/")[2] in inside):
                yield mention

    def _read_members(
        self,
        kind: str,
        members: Iterable[tuple[str, _Opener]],
        read: Callable[[bytes, str], Iterator[Mention]],
    ) -> Iterator[Mention]:
        def read_one(name: str, opener: _Opener) -> Iterator[Mention]:
            yield from read(self._unpack(opener), name)

        for name, opener in members:
            if name.endswith("/") or _MEDIA.search(name):
                continue
            self._members_left -= 1
            if self._members_left < 0:
                raise UnreadError(f"only the first {MAX_MEMBERS:,} files in it were read")
            yield from self._guarded(kind, read_one(name, opener))
            if self._bytes_left < 0:
                return

    def _unpack(self, opener: _Opener) -> bytes:
        """Return as much of a packed file as is intact and within the limit."""
        unpacked = bytearray()
        with opener() or io.BytesIO() as file:
            try:
                while self._bytes_left >= 0 and (piece := file.read1(2**16)):  # type: ignore[union-attr]
                    unpacked += piece
                    self._bytes_left -= len(piece)
            except EOFError:
                self.problems.append("the compressed file is cut short")
            else:
                if self._bytes_left >= 0:
                    return bytes(unpacked)
                self.problems.append(f"only {MAX_UNPACKED_BYTES // 2**20} MiB of it were unpacked")
        return bytes(unpacked[: max(map(unpacked.rfind, b"\n >\0")) + 1])  # not half a URL

    def _read_text(self, body: bytes, name: str, level: int) -> Iterator[Mention]:
        if name.lower().endswith((".html", ".htm", ".xhtml")) or is_html(None, body):
            page = Page(self._url, body)
            for link in page.links:
                if link.kind in NAVIGATION_KINDS and link.url and not link.href.startswith("#"):
                    yield Mention(link.href, "packed page", guessed=True, target=link.url)
            yield from text.mentions(page.text, "packed text")
        elif name.lower().endswith(".json"):
            yield from text.json_mentions(body)
        elif body.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<?xml"):
            if not name.endswith((".opf", ".ncx", "container.xml")):  # a book's own index
                yield from text.xml_mentions(body)
        elif "\0" not in (content := decode(body, None)[0])[:1024]:
            yield from text.mentions(content, "packed text" if level else "text")


_OFFICE_READERS = {
    "PDF": office.pdf_mentions,
    "RTF": office.rtf_mentions,
    "office": office.compound_mentions,
}
_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    "gzip": lambda file: gzip.GzipFile(fileobj=file),
    "bzip2": bz2.BZ2File,
    "xz": lzma.LZMAFile,
}
