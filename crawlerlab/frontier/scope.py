"""Which URLs a site's crawl may request."""

from crawlerlab.web.domains import belongs_to, party_of
from crawlerlab.web.urls import host_of, is_web, origin_of, path_of


class Scope:
    """Bounds a crawl from where its first page landed, so that a move to `www.` loses nothing."""

    def __init__(self, kind: str, start_url: str, landed: str) -> None:
        self.kind = kind
        self.home = landed
        self.party = party_of(landed)
        self._origin = origin_of(landed)
        self._host = host_of(landed)
        self._folder = _folder(path_of(start_url), path_of(landed))

    def owns(self, url: str) -> bool:
        """Tell whether a URL is internal, which does not depend on the kind of scope."""
        return belongs_to(url, self.party)

    def contains(self, url: str) -> bool:
        if self.kind == "all":
            return is_web(url)
        if not self.owns(url):
            return False
        if self.kind == "host":
            return host_of(url) == self._host
        if self.kind == "origin":
            return origin_of(url) == self._origin
        if self.kind == "prefix":
            return origin_of(url) == self._origin and path_of(url).startswith(self._folder)
        return True


def _folder(start_path: str, landed_path: str) -> str:
    """Return the folder that the user meant: `/docs` means `/docs/` if it redirects into it."""
    for folder in (start_path + "/", start_path[: start_path.rfind("/") + 1]):
        if landed_path.startswith(folder):
            return folder
    return landed_path[: landed_path.rfind("/") + 1]
