"""A user's text file, read the same however it was saved or packed."""

import codecs
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from crawlerlab.errors import InputError

MAX_FILE_BYTES = 256 * 2**20
"""Both as stored and unpacked. The Majestic Million, the widest top list, is a third of this."""

_MAX_LAYERS = 3
_SAVE_AS_TEXT = "Save it as plain text, or from a spreadsheet as CSV."
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an Office document",
    b"%PDF-": "a PDF",
    b"{\\rtf": "rich text",
    b"SQLite format 3": "a database",
}
# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class _UnreadableError(Exception):
    """The end of a sentence that begins with the file's name."""


def read_text(path: Path | str, what: str) -> str:
    """The file's text, with `\\n` line ends. `what` names it in errors, as in "site list"."""
    return _open(path, what).read()


def read_lines(path: Path | str, what: str) -> Iterator[str]:
    """The lines of `read_text`, with their ends, decoded as they are needed."""
    return _open(path, what)


def sniff_encoding(data: bytes) -> str:
    """A Unicode encoding, by its byte-order mark or by where the zero bytes of ASCII fall."""
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    start = data[:4096]
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) // 8 + 4 * min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8-sig"


def _open(path: Path | str, what: str) -> IO[str]:
    try:
        with Path(path).expanduser().open("rb") as file:
            return _decode(_unpack(_read_within_limit(file)))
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


def _decode(data: bytes) -> IO[str]:
    for magic, kind in _OTHER_FORMATS.items():
        if data.startswith(magic):
            raise _UnreadableError(f"is {kind}. {_SAVE_AS_TEXT}")
    data = data.removesuffix(b"\x1a")  # the end-of-file mark that Windows' `copy` appends
    encoding = sniff_encoding(data)
    errors = "crawlerlab-windows-1252" if encoding == "utf-8-sig" else "replace"
    if data[:4096].decode(encoding, errors).count("\0") > 2:  # a stray one spoils only its line
        raise _UnreadableError(f"is not text. {_SAVE_AS_TEXT} Only .gz and .zip are unpacked.")
    return io.TextIOWrapper(io.BytesIO(data), encoding, errors)


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """Falling back byte by byte also reads a file that was edited in both encodings."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("crawlerlab-windows-1252", _as_windows_1252)
