"""What a similarity measure must do."""

import math
from typing import TYPE_CHECKING, ClassVar

from crawlerlab.errors import InputError

if TYPE_CHECKING:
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

    max_threshold: ClassVar[float] = math.inf
    """The greatest distance there can be."""

    needs_screenshot: ClassVar[bool] = False

    slow: ClassVar[bool] = False
    """Whether a page can take long enough that the work belongs off the event loop."""

    def __init__(self, threshold: float | None = None) -> None:
        if threshold is not None:
            self._check(threshold)
        self.threshold = threshold if threshold is not None else self.default_threshold or 0.0

    def _check(self, threshold: float) -> None:
        if self.default_threshold is None:
            if threshold != 0:
                raise InputError(
                    f"threshold={threshold:g} does not apply: this similarity measure tests for "
                    "equality. Leave it out, or choose a measure with a distance, such as simhash."
                )
        elif not (math.isfinite(threshold) and 0 <= threshold <= self.max_threshold):
            allowed = "up" if math.isinf(self.max_threshold) else f"to {self.max_threshold:g}"
            raise InputError(
                f"threshold={threshold:g} is out of range for this similarity measure. "
                f"Give a distance from 0 {allowed}; the default is {self.default_threshold:g}."
            )

    def url_key(self, url: str) -> str:
        """Of the links that share a key, only the first is visited."""
        return url

    def fingerprint(self, page: "Page") -> bytes:
        """All that `match` needs to know. It may depend on nothing but the page."""
        raise NotImplementedError

    def match(self, fingerprint: bytes, seq: int) -> int | None:
        """Return the earliest state within the threshold, or remember `seq` as a new state."""
        raise NotImplementedError
