"""Content codings, undone within a size limit."""

import sys
import zlib
from collections.abc import Callable

import brotli

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ACCEPTED = "gzip, deflate, br, zstd"

_MAX_LAYERS = 4


class CodingError(Exception):
    """The body is not what its `Content-Encoding` says, or is in a coding that we lack."""


def _gzip(data: bytes, size: int, wbits: int = zlib.MAX_WBITS | 32) -> tuple[bytes, bool]:
    unpacker = zlib.decompressobj(wbits)  # by default, with a gzip or a zlib header
    return unpacker.decompress(data, size), unpacker.eof


def _deflate(data: bytes, size: int) -> tuple[bytes, bool]:
    try:
        return _gzip(data, size)
    except zlib.error:  # some servers leave the header out
        return _gzip(data, size, -zlib.MAX_WBITS)


def _brotli(data: bytes, size: int) -> tuple[bytes, bool]:
    unpacker = brotli.Decompressor()
    return unpacker.process(data, output_buffer_limit=size)[:size], unpacker.is_finished()


def _zstd(data: bytes, size: int) -> tuple[bytes, bool]:
    frames = bytearray()
    while True:
        unpacker = zstd.ZstdDecompressor()
        frames += unpacker.decompress(data, size - len(frames))
        data = unpacker.unused_data
        if not data or len(frames) >= size:
            return bytes(frames), unpacker.eof


def _unsupported(data: bytes, size: int) -> tuple[bytes, bool]:
    raise CodingError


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
        raise CodingError
    for name in reversed(names if body else []):
        try:
            body, ended = _DECODERS[name](body, limit + 1)
        except (zlib.error, brotli.error, zstd.ZstdError) as error:
            raise CodingError from error
        if len(body) > limit:
            body, whole = body[:limit], False
        elif whole and not ended:
            raise CodingError
    return body, whole
