"""What a similarity measure must do."""

from typing import ClassVar

from crawlerlab.web.page import Page


class Measure:
    """Decides which pages of one site are the same. Each site gets an instance of its own.

    A URL measure overrides `url_key` and decides before the fetch. A content measure names its
    `feature`, and overrides `fingerprint` and `match`.
    """

    feature: ClassVar[str | None] = None
    """The name under which the run file keeps the fingerprints."""

    default_threshold: ClassVar[float | None] = None
    """The greatest distance that counts as a duplicate; None if the test is equality."""

    needs_screenshot: ClassVar[bool] = False

    slow: ClassVar[bool] = False
    """Whether a page can take long enough that the work belongs off the event loop."""

    def __init__(self, threshold: float | None = None) -> None:
        self.threshold = threshold if threshold is not None else self.default_threshold or 0.0

    def url_key(self, url: str) -> str:
        """Of the links that share a key, only the first is visited."""
        return url

    def fingerprint(self, page: Page) -> bytes:
        """All that `match` needs to know. It may depend on nothing but the page."""
        raise NotImplementedError

    def match(self, fingerprint: bytes, seq: int) -> int | None:
        """Return the earliest state within the threshold, or remember `seq` as a new state."""
        raise NotImplementedError
