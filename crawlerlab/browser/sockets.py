"""Lets the proxy read the handshake of a `wss://` socket, which the browser cannot pause.

The proxy answers the browser's TLS itself, with a key that is made for this browser alone.
"""

import hashlib
import ssl
from asyncio import StreamReader, StreamWriter
from base64 import b64encode
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from tempfile import NamedTemporaryFile

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

HANDSHAKE_RECORD = b"\x16"
"""The first byte of a TLS connection."""

_ONLY_HTTP1 = b"\x00\x10\x00\x0b\x00\x09\x08http/1.1"  # the whole ALPN extension, by RFC 7301
_READ_BYTES = 64 * 1024


def is_for_socket(client_hello: bytes) -> bool:
    """Tell a WebSocket's connection from any other, for which Chromium offers HTTP/2 too."""
    return _ONLY_HTTP1 in client_hello


class SocketKey:
    """A key and its certificate. `flag` has Chromium accept them for any host."""

    def __init__(self) -> None:
        key, today = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        name = x509.Name.from_rfc4514_string("CN=crawlerlab")
        validity = today - timedelta(days=1), today + timedelta(days=365)
        builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *validity)
        pem, unencrypted = serialization.Encoding.PEM, serialization.NoEncryption()
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with NamedTemporaryFile() as file:  # `ssl` reads keys from nowhere else
            file.write(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, unencrypted))
            file.write(builder.sign(key, hashes.SHA256()).public_bytes(pem))
            file.flush()
            self.context.load_cert_chain(file.name)
        public = key.public_key().public_bytes(
            serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        digest = b64encode(hashlib.sha256(public).digest()).decode()
        self.flag = f"--ignore-certificate-errors-spki-list={digest}"


class SocketTls:
    """Our end of a TLS connection whose first record has already been read."""

    def __init__(
        self, key: SocketKey, client_hello: bytes, reader: StreamReader, writer: StreamWriter
    ) -> None:
        self._reader, self._writer = reader, writer
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = key.context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        self._incoming.write(client_hello)

    async def read(self, size: int) -> bytes:
        """Return what the browser sends next, or nothing if it has closed the connection."""
        while True:
            with suppress(ssl.SSLWantReadError):
                return self._tls.read(size)
            self._writer.write(self._outgoing.read())
            if not (data := await self._reader.read(_READ_BYTES)):
                return b""
            self._incoming.write(data)

    def encrypt(self, data: bytes) -> bytes:
        self._tls.write(data)
        return self._outgoing.read()
