"""Reads a user's text file the same however it was saved or packed."""

import gzip
import io
import json
import re
import tempfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

from crawlerlab.errors import InputError

MAX_FILE_BYTES = 256 * 2**20
"""The largest file that is read, stored or unpacked. The Majestic Million is a third of it."""

_MAX_KEPT_BYTES = 4 * 2**20
_MAX_LAYERS = 3
_SAVE_AS_TEXT = "Save it as plain text, or from a spreadsheet as CSV."
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an Office document",
    b"%PDF-": "a PDF",
    b"{\\rtf": "rich text",
    b"SQLite format 3": "a database",
}
_UTF8_AS_WINDOWS = re.compile("Ã[^\\x00-\\x7f]|â€")
"""How UTF-8's accents and punctuation look when they are read as Windows-1252."""


class _UnreadableError(Exception):
    """Holds the end of a sentence that begins with the file's name."""


def read_text(path: Path | str, what: str) -> str:
    """Return the file's text, with `\\n` line ends. `what` names the file in errors."""
    with read_lines(path, what) as lines:
        return lines.read()


def read_lines(path: Path | str, what: str) -> io.TextIOWrapper:
    """Return the lines of `read_text`, with their ends."""
    try:
        with Path(path).expanduser().open("rb") as file:
            return _as_lines(_to_utf8(_unpack(_read_within_limit(file))))
    except _UnreadableError as error:
        raise InputError(f"The {what} {path} {error}") from error
    except FileNotFoundError as error:
        remedy = "Download it first." if "://" in str(path) else "Check the path."
        raise InputError(f"The {what} {path} does not exist. {remedy}") from error
    except IsADirectoryError as error:
        raise InputError(f"The {what} {path} is a folder. Name the file inside it.") from error
    except (OSError, RuntimeError, ValueError) as error:  # the last two: ~nobody, a zero byte
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise InputError(
            f"Cannot read the {what} {path}: {cause}. Check the path and its permissions."
        ) from error


def _read_within_limit(file: IO[bytes] | gzip.GzipFile) -> bytes:
    data = io.BytesIO()
    while chunk := file.read(2**20):
        data.write(chunk)
        if data.tell() > MAX_FILE_BYTES:
            raise _UnreadableError(
                f"holds more than {MAX_FILE_BYTES // 2**20} MiB. Keep only the part you need."
            )
    return data.getvalue()


def _unpack(data: bytes) -> bytes:
    """Archives are known by their content, because browsers unpack files and keep the name."""
    try:
        for _ in range(_MAX_LAYERS):
            if data.startswith(b"\x1f\x8b"):
                data = _read_within_limit(gzip.GzipFile(fileobj=io.BytesIO(data)))
            elif data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                data = _only_member(zipfile.ZipFile(io.BytesIO(data)))
    except (OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile) as error:
        raise _UnreadableError(
            f"is a damaged or incomplete archive ({error}). Download or pack it again."
        ) from error
    except RuntimeError as error:
        raise _UnreadableError(
            "is encrypted, or packed by an unusual method. Unpack it first."
        ) from error
    return data


def _only_member(archive: zipfile.ZipFile) -> bytes:
    names = archive.namelist()
    if {"[Content_Types].xml", "mimetype", "Index/Document.iwa"}.intersection(names):
        raise _UnreadableError(f"is a workbook or an office document. {_SAVE_AS_TEXT}")
    files = [name for name in names if not _is_clutter(name)]
    if len(files) != 1:
        raise _UnreadableError(
            f"is an archive of {len(files)} files. Unpack it and name the one to read."
        )
    with archive.open(files[0]) as member:
        return _read_within_limit(member)


def _is_clutter(member: str) -> bool:
    name = PurePosixPath(member).name.lower()
    return (
        member.endswith("/")
        or member.startswith("__MACOSX/")
        or name.startswith((".", "readme", "license", "thumbs.db", "desktop.ini"))
    )


def _to_utf8(data: bytes) -> bytes:
    for magic, kind in _OTHER_FORMATS.items():
        if data.startswith(magic):
            raise _UnreadableError(f"is {kind}. {_SAVE_AS_TEXT}")
    data = data.removesuffix(b"\x1a")  # the end-of-file mark that Windows' `copy` appends
    if data.isascii() and b"\0" not in data:
        return data
    from bs4 import UnicodeDammit

    # A byte order mark wins, then the first of these that fits. Latin-1 fits anything, which
    # keeps the library from guessing by statistics: that misreads short files.
    decoded = UnicodeDammit(data, user_encodings=[json.detect_encoding(data), "cp1252", "latin-1"])
    text = decoded.unicode_markup or ""
    if text.count("\0", 0, 4096) > 2:  # a stray one spoils only its line
        raise _UnreadableError(f"is not text. {_SAVE_AS_TEXT} Only .gz and .zip are unpacked.")
    if decoded.original_encoding in {"cp1252", "latin-1"} and _UTF8_AS_WINDOWS.search(text):
        raise _UnreadableError("mixes UTF-8 with another encoding. Save all of it as UTF-8.")
    return text.encode()


def _as_lines(utf8: bytes) -> io.TextIOWrapper:
    """Keep a long text in a temporary file, since its reader may take hours over it."""
    if len(utf8) <= _MAX_KEPT_BYTES:
        return io.TextIOWrapper(io.BytesIO(utf8), "utf-8")
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the lines own it)
    file.write(utf8)
    file.seek(0)
    return io.TextIOWrapper(file, "utf-8")
