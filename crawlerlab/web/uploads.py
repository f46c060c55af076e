"""Small, harmless files for a form's upload fields. Each is the same on every run."""

import io
import re
import struct
import zipfile
import zlib
from base64 import b64decode
from collections.abc import Callable
from typing import NamedTuple

_TEXT = b"A file that crawlerlab made to try this form.\n"


class Upload(NamedTuple):
    """A file as a form sends it."""

    filename: str
    media_type: str
    body: bytes


def _png() -> bytes:
    def chunk(data: bytes) -> bytes:
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = b"IHDR" + struct.pack(">IIBBBBB", 64, 64, 8, 2, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress((b"\0" + b"\x40\x80\x60" * 64) * 64)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, pixels, b"IEND")))


def _jpeg() -> bytes:
    """Write one grey block. Each Huffman table has a single code, which stands for zero."""
    table = b"\1" + bytes(16)
    segments = {
        0xE0: b"JFIF\0\1\1\0\0\1\0\1\0\0",
        0xDB: b"\0" + b"\1" * 64,
        0xC0: b"\x08\0\x08\0\x08\1\1\x11\0",
        0xC4: b"\0" + table + b"\x10" + table,
        0xDA: b"\1\1\0\0\x3f\0",
    }
    parts = (struct.pack(">BBH", 0xFF, m, len(data) + 2) + data for m, data in segments.items())
    return b"\xff\xd8" + b"".join(parts) + b"\x3f\xff\xd9"


def _pdf() -> bytes:
    objects = (
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 72 72]>>",
    )
    text, index = "%PDF-1.4\n", "xref\n0 4\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        index += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{content}\nendobj\n"
    return f"{text}{index}trailer\n<</Size 4/Root 1 0 R>>\nstartxref\n{len(text)}\n%%EOF\n".encode()


def _zip() -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("sample.txt"), _TEXT)
    return file.getvalue()


_FORMATS: dict[str, tuple[str, Callable[[], bytes]]] = {
    "png": ("image/png", _png),
    "jpg": ("image/jpeg", _jpeg),
    "gif": ("image/gif", lambda: b64decode("R0lGODlhAQABAIAAAECAYAAAACwAAAAAAQABAAACAkQBADs=")),
    "svg": ("image/svg+xml", lambda: b'<svg xmlns="http://www.w3.org/2000/svg"/>\n'),
    "pdf": ("application/pdf", _pdf),
    "txt": ("text/plain", lambda: _TEXT),
    "csv": ("text/csv", lambda: b"name,value\r\nfern,1\r\n"),
    "json": ("application/json", lambda: b'{"name": "fern"}\n'),
    "xml": ("application/xml", lambda: b'<?xml version="1.0"?>\n<name>fern</name>\n'),
    "zip": ("application/zip", _zip),
}
_ALIASES = {"image": "png", "jpeg": "jpg", "plain": "txt", "text": "txt"}


def upload_for(accept: str, label: str = "") -> Upload:
    """Make a file of the first type that `accept` or else the label names.

    Where neither does, it is a PNG, which more applications take than anything else.
    """
    choices = [choice.strip().lower() for choice in accept.split(",")]
    named = [re.split(r"[/.]", each.removesuffix("/*"))[-1].partition("+")[0] for each in choices]
    named += [] if accept.strip() else re.findall(r"[a-z]+", label.lower())
    extension = next((e for name in named if (e := _ALIASES.get(name, name)) in _FORMATS), None)
    if extension is None and (other := re.search(r"(?:^|,)\s*\.([a-z\d]{1,8})\s*(?:,|$)", accept)):
        return Upload(f"sample.{other[1]}", "application/octet-stream", _TEXT)
    media_type, make = _FORMATS[extension or "png"]
    return Upload(f"sample.{extension or 'png'}", media_type, make())
