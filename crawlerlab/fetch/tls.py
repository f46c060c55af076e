"""Sets up TLS so that it accepts the servers that a browser accepts."""

import logging
import os
import ssl
import sys
from functools import cache
from pathlib import Path

import certifi

logger = logging.getLogger(__name__)

# Python's own choice, then the older suites that Chromium still offers.
_CIPHERS = (
    "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:DHE+AES:"
    "AES128-GCM-SHA256:AES256-GCM-SHA384:AES128-SHA:AES256-SHA:!aNULL:!aDSS:!AESCCM:!PSK:@SECLEVEL=1"
)
_LEGACY_SERVER_CONNECT = 0x4  # for servers without RFC 5746; `ssl` names it from Python 3.12


@cache
def tls_context(*, verify: bool) -> ssl.SSLContext:
    """Return the context for all our connections.

    It is not Python's default one, which from 3.13 refuses most home-made authorities.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.options |= _LEGACY_SERVER_CONNECT
    context.set_ciphers(_CIPHERS)
    context.set_alpn_protocols(["http/1.1"])
    if verify:
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        _trust_authorities(context)
    else:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _trust_authorities(context: ssl.SSLContext) -> None:
    """Trust the system's authorities or those of `SSL_CERT_FILE`, and failing them certifi's."""
    context.load_default_certs()
    named = os.environ.get("SSL_CERT_FILE")
    if named and not Path(named).is_file():
        logger.warning("SSL_CERT_FILE names %s, which is no file. Correct or unset it.", named)
    # Windows fetches most of its authorities only when one of its own programs needs them.
    if not context.cert_store_stats()["x509"] or (sys.platform == "win32" and not named):
        context.load_verify_locations(certifi.where())
