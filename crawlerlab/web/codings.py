"""Content codings, undone within a size limit."""

import re
import struct
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, pairwise

import brotli

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ACCEPTED = "gzip, deflate, br, zstd"

_MAX_LAYERS = 4
_MAX_ZSTD_FRAMES = 10_000
_ZSTD_FRAME = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")


class CodingError(Exception):
    """The body is not what its `Content-Encoding` says, or is in a coding that we lack."""


def _gzip(data: bytes, size: int, wbits: int = zlib.MAX_WBITS | 32) -> tuple[bytes, bool]:
    unpacker = zlib.decompressobj(wbits)  # by default, with a gzip or a zlib header
    body = unpacker.decompress(data, size)
    if unpacker.eof or len(body) >= size or wbits < 0:
        return body, unpacker.eof
    # Some servers leave out the checksum. The data is whole if adding the checksum ends it.
    is_gzip = data.startswith(b"\x1f\x8b")
    trailer = (
        struct.pack("<II", zlib.crc32(body), len(body) % 2**32)
        if is_gzip
        else struct.pack(">I", zlib.adler32(body))
    )
    for sent in range(len(trailer)):
        with suppress(zlib.error):
            if not (rest := unpacker.copy()).decompress(trailer[sent:]) and rest.eof:
                return body, True
    return body, False


def _deflate(data: bytes, size: int) -> tuple[bytes, bool]:
    try:
        return _gzip(data, size)
    except zlib.error:  # some servers leave the header out
        return _gzip(data, size, -zlib.MAX_WBITS)


def _brotli(data: bytes, size: int) -> tuple[bytes, bool]:
    """Decompress up to the end of the stream, after which a cache may have put a comment.

    The library fails on such a surplus, so the piece that failed is fed again in smaller ones.
    """
    good_bytes = 0
    for step in (len(data) + 1, 4096, 1):
        unpacker, body = brotli.Decompressor(), bytearray()
        with suppress(brotli.error):
            for start, end in pairwise(chain([0], range(good_bytes, len(data) + step, step))):
                good_bytes = start
                body += unpacker.process(data[start:end], output_buffer_limit=size - len(body))
                if unpacker.is_finished() or len(body) >= size:
                    break
            return bytes(body[:size]), unpacker.is_finished()
    raise CodingError("The br data is damaged")


def _zstd(data: bytes, size: int) -> tuple[bytes, bool]:
    body, position = bytearray(), 0
    for _ in range(_MAX_ZSTD_FRAMES):
        unpacker = zstd.ZstdDecompressor()
        while not unpacker.eof and position < len(data) and len(body) < size:
            piece = data[position : position + 2**16]  # what a frame leaves over is copied
            body += unpacker.decompress(piece, size - len(body))
            position += len(piece) - len(unpacker.unused_data)
        if len(body) >= size or not _ZSTD_FRAME.match(data, position):
            return bytes(body), unpacker.eof
    raise CodingError(f"The zstd data has more than {_MAX_ZSTD_FRAMES:,} frames")


def _unsupported(data: bytes, size: int) -> tuple[bytes, bool]:
    raise CodingError("The body is in a coding that was not asked for")


_DECODERS: dict[str, Callable[[bytes, int], tuple[bytes, bool]]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
    **dict.fromkeys(("compress", "x-compress", "dcb", "dcz"), _unsupported),
}


def undo_codings(body: bytes, header: str, limit: int, *, whole: bool) -> tuple[bytes, bool]:
    """Decompress up to `limit` bytes, and say whether that is all, as `whole` does of `body`.

    As in a browser, a name that is no coding at all, such as `UTF-8`, is passed over.
    """
    names = [name for part in header.split(",") if (name := part.strip().lower()) in _DECODERS]
    if len(names) > _MAX_LAYERS:
        raise CodingError(f"The body has more than {_MAX_LAYERS} codings")
    for name in reversed(names if body else []):
        try:
            body, ended = _DECODERS[name](body, limit + 1)
        except (zlib.error, zstd.ZstdError) as error:
            raise CodingError(f"The {name} data is damaged: {error}") from error
        if len(body) > limit:
            body, whole = body[:limit], False
        elif whole and not ended:
            raise CodingError(f"The {name} data is cut short")
    return body, whole
