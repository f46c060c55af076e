"""Where alerts go. A channel's URL is a secret, and this module is the only one that reads it."""

import hashlib
import logging
import re
import sys
import threading
from functools import cache
from typing import Any

from crawlerlab.errors import require
from crawlerlab.web.addresses import is_loopback_host

_TIMEOUT_SECONDS = 60
_KEY_ROUNDS = 20_000
_HTTP_STATUS = re.compile(r"error=([1-5]\d\d)\b")
# Chat services would take these for a call to notify people.
_MENTION = re.compile(r"(?<=@)(?=everyone|here|channel|all\b)|(?<=<)(?=[@!][\w&])")


class AlertChannel:
    """Sends messages to one Apprise URL. Raises ValueError if Apprise rejects that."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._sending = threading.Lock()
        try:
            self._service = _apprise().Apprise.instantiate(url)
        except Exception:  # A plug-in may fail on a malformed URL in any way, and quote it.
            self._service = None
        if self._service is None:
            scheme = re.match(r"[a-z]{2,15}://", url)
            which = f"a {scheme[0]} URL that Apprise" if scheme else "a URL that Apprise"
            raise ValueError(
                f'has {which} rejects. One that works is "json://localhost:9000/hook".'
            )
        self.service_name = str(self._service.service_name)
        # Left to itself, Apprise sends a long message whole, and the service refuses it for ever.
        self._fits_itself = "overflow=" in url.lower()
        if not self._fits_itself:
            self._service.overflow_mode = _apprise().OverflowMode.TRUNCATE
        for attribute in ("host", "smtp_host"):  # RFC 6761, which not every resolver knows.
            if str(getattr(self._service, attribute, "")).lower().endswith(".localhost"):
                setattr(self._service, attribute, "127.0.0.1")

    def __repr__(self) -> str:
        return f"<{self.service_name} channel>"

    @property
    def most_characters(self) -> int:
        """What one message holds."""
        return sys.maxsize if self._fits_itself else int(self._service.body_maxlen)

    @cache  # noqa: B019 (`channel_at` keeps every channel anyway)
    def key(self, salt: str) -> str:
        """Names the channel in the history. The hash is slow because passwords can be guessed."""
        digest = hashlib.pbkdf2_hmac("sha256", self._url.encode(), salt.encode(), _KEY_ROUNDS)
        return digest[:8].hex()

    def send(self, title: str, body: str, tone: str = "info", network: str = "any") -> str | None:
        """Blocks. Returns None, or why it failed, in words of our own: Apprise's may be secret."""
        host = getattr(self._service, "smtp_host", None) or self._service.host
        if network == "local" and host and not is_loopback_host(host):
            return "network=local allows only channels on loopback"
        sender = _apprise().Apprise()
        sender.add(self._service)
        with self._sending:
            result = sender.notify(
                title=_MENTION.sub("\u200b", title),
                body=_MENTION.sub("\u200b", body),
                notify_type=tone,
                body_format="text",
                timeout=_TIMEOUT_SECONDS,
            )
        if result:
            return None
        said = " ".join(entry.message for entry in result.logs())
        if status := _HTTP_STATUS.search(said):
            return f"the service answered {status[1]}"
        if re.search("connect|timeout|timed out", said, re.IGNORECASE):
            return "the connection or the login failed"
        return "the service did not accept it"


channel_at = cache(AlertChannel)


@cache
def _apprise() -> Any:
    # These libraries log URLs, and with them tokens.
    for name in ("apprise", "urllib3", "requests_oauthlib", "oauthlib"):
        logging.getLogger(name).propagate = False
        logging.getLogger(name).addHandler(logging.NullHandler())
    return require("apprise", extra="watch", purpose="Sending alerts")
