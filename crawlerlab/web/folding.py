"""Comparison keys for URLs that a site treats as one. A key never goes on the wire."""

import fnmatch
import re
from collections.abc import Collection

_INDEX_FILE = re.compile(r"(?<=/)(?:index|default)\.(?:html?|php|aspx?|jsp|shtml|cgi)$", re.I)


class Folding:
    """Removes the differences that the `fold` and `ignore_parameters` options name."""

    def __init__(self, fold: Collection[str], ignore_parameters: Collection[str]) -> None:
        self._fold = fold
        patterns = "|".join(map(fnmatch.translate, ignore_parameters))
        self._ignored = re.compile(patterns) if patterns else None

    def __call__(self, url: str) -> str:
        if not self._fold and not self._ignored:
            return url
        address, mark, query = url.partition("?")
        if "scheme" in self._fold:
            address = "http:" + address.partition(":")[2]
        if "index" in self._fold:
            address = _INDEX_FILE.sub("", address)
        if "slash" in self._fold and address.count("/") > 3:
            address = address.removesuffix("/")
        if self._ignored and query:
            kept = [p for p in query.split("&") if not self._ignored.match(p.partition("=")[0])]
            mark, query = "?" if kept else "", "&".join(kept)
        return address + mark + query
