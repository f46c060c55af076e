"""All that the checks need of a crawler."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from crawlerlab.watch.options import Watch


@dataclass(frozen=True)
class Answer:
    """How a request ended, after its redirects and retries."""

    url: str
    status: int | None
    error: str | None = None
    """One of the run file's error names, such as `timeout` or `robots`."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """With names in lower case."""
    body: bytes = b""
    screenshot: bytes | None = None

    @property
    def gone(self) -> bool:
        return self.status in (404, 410) and not self.error

    @property
    def failure(self) -> str | None:
        """Why this is not the whole document, or None if it is."""
        if self.error:
            return _REASONS.get(self.error, f"the request failed ({self.error})")
        return None if self.status in (200, 203) else f"the server answered {self.status}"


_REASONS = {
    "robots": "robots.txt closes it, or answers with a server error",
    "unreachable": "the server cannot be reached",
    "refused": "the server cannot be reached",
    "reset": "the connection was dropped",
    "dns": "the host name does not resolve",
    "tls": "the certificate or the TLS handshake failed",
    "timeout": "the server did not answer in time",
    "incomplete": "the body is cut short",
    "error_page": "the answer looks like an error page; if it is none, set expect",
    "blocked": "the answer is a bot challenge",
    "network": "the network option forbids the address",
    "too_large": "the body is past the size limit",
}


class Fetcher(Protocol):
    obeys_robots: bool

    async def get(
        self, watch: Watch, url: str, headers: Mapping[str, str], *, render: bool = False
    ) -> Answer:
        """Never raises for a fault of the site or the network."""
