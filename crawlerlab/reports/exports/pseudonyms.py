"""Keyed hashes that keep what is equal equal. The key is made for one file and never stored."""

import hashlib
import mimetypes
import re
import secrets

from crawlerlab.frontier.vocabulary import ERRORS
from crawlerlab.web.domains import party_of
from crawlerlab.web.urls import is_web, origin_of

_STANDARD_WORDS = {
    *ERRORS,
    *mimetypes.MimeTypes().types_map[True].values(),
    *"application/xhtml+xml text/javascript application/xml".split(),
    *"alternate canonical icon next nofollow noopener noreferrer prev sponsored stylesheet".split(),
    *"DELETE GET HEAD OPTIONS PATCH POST PUT ugc given_up".split(),
}


class Pseudonyms:
    """Each method is also an SQL function, and passes None through."""

    def __init__(self) -> None:
        self._key = secrets.token_bytes(32)

    def hashed(self, text: str | None) -> str | None:
        return text and self._digest(text.encode(errors="surrogatepass"), 16).hex()

    def hashed_bytes(self, digest: bytes | None) -> bytes | None:
        """A plain hash of a script or a page would name the site to anyone who has a copy."""
        return digest and self._digest(digest, len(digest))

    def hashed_party(self, party: str | None) -> str | None:
        return party and f"{self._digest(party.encode(), 8).hex()}.invalid"

    def hashed_url(self, url: str | None) -> str | None:
        """Still a URL, with one origin and one party where the originals had one."""
        if not url or not is_web(url):
            return url and f"redacted:{self.hashed(url)}"
        origin = self._digest(origin_of(url).encode(), 4).hex()
        return f"https://{origin}.{self.hashed_party(party_of(url))}/{self.hashed(url)}"

    def standard_words(self, text: str | None) -> str | None:
        """Only the words that mean the same on every site, such as `nofollow` or `text/html`."""
        words = re.split(r"[\s;]+", text or "")
        return " ".join(word for word in words if word in _STANDARD_WORDS) or (text and "other")

    def _digest(self, data: bytes, size: int) -> bytes:
        return hashlib.blake2b(data, key=self._key, digest_size=size).digest()
