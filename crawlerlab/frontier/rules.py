"""The tests that a page's links pass before the seen test. Each is a pure function of the batch."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from operator import attrgetter

from crawlerlab.frontier.batch import Batch
from crawlerlab.frontier.samplers import Sampler
from crawlerlab.frontier.scope import Scope
from crawlerlab.policy import Policy
from crawlerlab.web.limits import MAX_SEGMENT_REPEATS, MAX_URL_LENGTH
from crawlerlab.web.links import Link
from crawlerlab.web.urls import origin_of, path_of, port_of, target_of

_URL = attrgetter("url")
_REMEMBERED_URLS = 4096
_LOGOUT = re.compile(r"(?<![a-z])(?:log|sign)(?:[-_+ ]|%20)?(?:out|off)(?![a-z])|userlogout", re.I)


class LinkRules:
    """One site's rules. A live crawl calls them one by one from the spider middlewares."""

    def __init__(self, policy: Policy, scope: Scope, sampler: Sampler | None) -> None:
        self.scope = scope
        self._policy = policy
        self._sampler = sampler
        self._include = re.compile(policy.include) if policy.include else None
        self._exclude = re.compile(policy.exclude) if policy.exclude else None
        self._extensions = frozenset(policy.skip_extensions)
        logs_in = policy.login or policy.storage_state or policy.cookies
        self._avoids_logout = bool(logs_in or policy.clicks or policy.forms != "none")
        self._url_reason = lru_cache(_REMEMBERED_URLS)(self._url_constraint)  # menus repeat

    def apply(self, batch: Batch) -> Batch:
        self.keep_in_scope(batch)
        self.ascend(batch)
        self.constrain(batch)
        self.sample(batch)
        return batch

    def keep_in_scope(self, batch: Batch) -> None:
        """External links just leave; the site's own get a reason."""
        if self.scope.kind == "all":
            batch.links = {k: link for k, link in batch.links.items() if self.scope.contains(k)}
            return
        batch.links = {key: link for key, link in batch.links.items() if link.internal}
        if self.scope.kind != "domain":
            batch.refuse(lambda link: None if self.scope.contains(link.url or "") else "scope")

    def ascend(self, batch: Batch) -> None:
        """Cothey's path ascent: add the folders above each link, and above the page itself."""
        if not self._policy.ascend or batch.observation.elements is None:
            return
        urls = [*(link.url or "" for link in batch.links.values()), batch.observation.final_url]
        folders = dict.fromkeys(folder for url in urls for folder in folders_above(url))
        batch.add(
            Link("ascent", folder, folder, self.scope.owns(folder))
            for folder in folders
            if self.scope.contains(folder)
        )

    def constrain(self, batch: Batch) -> None:
        # Most pages have nothing to refuse, and this finds that out without a Python call a link.
        if self._avoids_logout or any(map(self._url_reason, map(_URL, batch.links.values()))):
            batch.refuse(self._constraint)
        if batch.observation.nofollow and self._policy.robots == "obey":
            batch.refuse(lambda link: "robots")

    def sample(self, batch: Batch) -> None:
        if self._sampler:
            kept = set(self._sampler.select(list(batch.links.values())))
            batch.refuse(lambda link: None if link in kept else "sampled")

    def _constraint(self, link: Link) -> str | None:
        reason = self._url_reason(link.url or "")
        if reason or not self._avoids_logout:
            return reason
        return "logout" if _LOGOUT.match(link.text) or _posts_logout(link) else None

    def _url_constraint(self, url: str) -> str | None:
        if len(url) > self._policy.max_url_length:
            return "too_long"
        if (self._include and not self._include.search(url)) or (
            self._exclude and self._exclude.search(url)
        ):
            return "excluded"
        target = target_of(url)
        path, has_query, _ = target.partition("?")
        _, has_extension, extension = path.rpartition(".")
        if has_extension and extension.lower() in self._extensions:
            return "extension"
        if has_query and not self._policy.queries:
            return "query"
        if not self._policy.any_port and port_of(url) not in {None, port_of(self.scope.home)}:
            return "port"
        if self._avoids_logout and _LOGOUT.search(target):
            return "logout"
        return "trap" if is_trap(path) else None


def _posts_logout(link: Link) -> bool:
    """Only a whole name or value counts, since `logout_url` is a setting and no request."""
    fields = (link.action or "").rpartition(" ")[2].split("&") if link.kind == "form" else []
    return any(_LOGOUT.fullmatch(part) for field in fields for part in field.split("="))


def is_trap(path: str) -> bool:
    if path.count("/") <= MAX_SEGMENT_REPEATS:
        return False
    return max(Counter(path.split("/")[1:]).values()) > MAX_SEGMENT_REPEATS


def folders_above(url: str) -> Iterator[str]:
    if len(url) > MAX_URL_LENGTH:
        return
    origin, path = origin_of(url), path_of(url)
    while path:
        path = path.rpartition("/")[0]
        yield f"{origin}{path}/"
