"""Limits on what a site can make us do, set above what real sites need."""

MAX_BODY_BYTES = 32 * 1024 * 1024
MAX_HEADER_BYTES = 256 * 1024  # all of an answer's together, as in Chromium
MAX_HEADERS = 1_000
MAX_ELEMENTS = 500_000
MAX_NESTING = 5_000
MAX_NESTED_TREES = 32  # `srcdoc` documents and shadow roots, within each other
MAX_PARSE_SECONDS = 5.0
MAX_PARSE_MEGABYTES = 512
MAX_LINKS = 100_000
MAX_SCRIPTS = 1_000
MAX_URL_LENGTH = 8_000
MAX_REDIRECTS = 20
MAX_SEGMENT_REPEATS = 4
MAX_CRAWL_DELAY_SECONDS = 30.0
MAX_RETRY_AFTER_SECONDS = 120.0
MAX_SITEMAP_FILES = 2_000
MAX_SITEMAP_ENTRIES = 2_000_000
MAX_SITEMAP_CHARACTERS = 200_000_000
# A URL takes some 600 bytes in a crawl, and the sites of a list must fit in 1 GB together.
MAX_SITEMAP_ENTRIES_IN_LIST = 1_000_000
MAX_SITEMAP_CHARACTERS_IN_LIST = 100_000_000


class LimitError(Exception):
    """A page is past a limit. `reason` is what the visit records as its error."""

    def __init__(self, reason: str, detail: str | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.detail = detail
