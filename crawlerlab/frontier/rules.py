"""The chain of link rules that a page's links pass, and the scope and constraints that they use.

The rules themselves are the classes that `SPIDER_MIDDLEWARES` names: see `middlewares/rules.py`.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import ClassVar

from crawlerlab.errors import InputError, load_class
from crawlerlab.frontier.batch import Batch
from crawlerlab.frontier.samplers import Sampler
from crawlerlab.policy import LINK_RULES, Policy
from crawlerlab.web.calls import ApiCall
from crawlerlab.web.discovery import SOURCES
from crawlerlab.web.discovery.following import DISALLOW_LINE
from crawlerlab.web.domains import belongs_to, party_of
from crawlerlab.web.limits import MAX_SEGMENT_REPEATS, MAX_URL_LENGTH
from crawlerlab.web.links import Link
from crawlerlab.web.urls import host_of, is_web, origin_of, path_of, port_of, target_of

_URL = attrgetter("url")
_REMEMBERED_URLS = 4096
_LOGOUT = re.compile(r"(?<![a-z])(?:log|sign)(?:[-_+ ]|%20)?(?:out|off)(?![a-z])|userlogout", re.I)
_SESSION = re.compile(r"/(?:sessions?|auth|login|tokens?)(?:/[^/]*)?/?$", re.I)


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


class LinkRule:
    """One step of the chain. Each site has its own instance, which sees pages as they settle."""

    tests_starts: ClassVar[bool] = True
    """Whether further start URLs and the entries of sitemaps pass this rule too."""

    @classmethod
    def build(cls, source: object) -> "LinkRule":
        """Make the rule from Scrapy's crawler, or in a replay from the recorded settings."""
        return cls()

    def apply(self, rules: "LinkRules", batch: Batch) -> None:
        """Refuse links of the batch, or add some."""


class LinkRules:
    """One site's chain of rules, with the policy, scope and sampler by which they decide."""

    def __init__(
        self, policy: Policy, scope: Scope, sampler: Sampler | None, chain: Sequence[LinkRule]
    ) -> None:
        self.policy = policy
        self.scope = scope
        self.sampler = sampler
        self.chain = chain
        self.constraints = Constraints(policy, scope.home)

    def apply(self, batch: Batch, *, starts: bool = False) -> Batch:
        for rule in self.chain:
            if rule.tests_starts or not starts:
                rule.apply(self, batch)
        return batch


def build_chain(policy: Policy, source: object = None) -> list[LinkRule]:
    """Make the rules that a policy names, for one site. `source` goes to `LinkRule.build`."""
    return [_load_rule(path).build(source) for path in policy.link_rules]


def check_chain(policy: Policy) -> None:
    """Refuse a chain that lacks a rule on which the stated policy rests, or reorders ours."""
    chain = [_load_rule(path) for path in policy.link_rules]
    duties = (
        "keeps the crawl within `scope`. For no limit, use -a scope=all",
        policy.ascend and "carries out `ascend`",
        "applies `include`, `exclude` and their like, and obeys nofollow",
        policy.sample != "none" and f"carries out sample={policy.sample}",
    )
    places = []
    for path, duty in zip(LINK_RULES, duties, strict=True):
        found = [place for place, rule in enumerate(chain) if issubclass(rule, _load_rule(path))]
        if duty and not found:
            raise InputError(f"Enable {path} in SPIDER_MIDDLEWARES again: it {duty}.")
        places += found[:1]
    if places != sorted(places):
        raise InputError(
            "SPIDER_MIDDLEWARES reorders crawlerlab's link rules, which would let links past "
            "`scope` or `exclude`. Give them their numbers back: 640, 630, 620 and 610."
        )


def _load_rule(path: str) -> type[LinkRule]:
    return load_class("link middleware", path, {}, LinkRule)


class Constraints:
    """The tests of a single link that the options ask for, and those for traps and logging out."""

    def __init__(self, policy: Policy, home: str) -> None:
        self._policy = policy
        self._port = port_of(home)
        self._include = re.compile(policy.include) if policy.include else None
        self._exclude = re.compile(policy.exclude) if policy.exclude else None
        self._extensions = frozenset(policy.skip_extensions)
        self._avoids_logout = policy.logs_in or policy.clicks or policy.forms != "none"
        self.url_refusal = lru_cache(_REMEMBERED_URLS)(self._url_refusal)  # menus repeat
        """Gives the first reason not to follow a URL, or None."""

    def apply(self, batch: Batch) -> None:
        if self._policy.discover:
            batch.refuse(self._mention_refusal)
        # Most pages have nothing to refuse, and this finds that out without a Python call a link.
        if self._avoids_logout or any(map(self.url_refusal, map(_URL, batch.links.values()))):
            batch.refuse(self._link_refusal)

    def logs_out(self, url: str) -> bool:
        """Tell whether a URL looks like a way to log out, in a crawl that must avoid those."""
        return self._avoids_logout and _LOGOUT.search(target_of(url)) is not None

    def _mention_refusal(self, link: Link) -> str | None:
        if link.action and link.kind in SOURCES and self._policy.forms != "all":
            return "unsafe"
        # Even a path that is closed only to other crawlers was not named in order to be visited.
        return "robots" if link.place == DISALLOW_LINE and self._policy.robots != "ignore" else None

    def _link_refusal(self, link: Link) -> str | None:
        reason = self.url_refusal(link.url or "")
        if reason or not self._avoids_logout:
            return reason
        return "logout" if _LOGOUT.match(link.text) or _posts_logout(link) else None

    def _url_refusal(self, url: str) -> str | None:
        if len(url) > self._policy.max_url_length:
            return "too_long"
        if (self._include and not self._include.search(url)) or (
            self._exclude and self._exclude.search(url)
        ):
            return "excluded"
        path, has_query, _ = target_of(url).partition("?")
        _, has_extension, extension = path.rpartition(".")
        if has_extension and extension.lower() in self._extensions:
            return "extension"
        if has_query and not self._policy.queries:
            return "query"
        if not self._policy.any_port and port_of(url) not in {None, self._port}:
            return "port"
        if self.logs_out(url):
            return "logout"
        return "trap" if is_trap(path) else None


def _posts_logout(link: Link) -> bool:
    """Tell whether a form or a call logs out. Only a whole name or value counts."""
    if call := ApiCall.from_action(link.action):
        ends_session = call.method == "DELETE" and _SESSION.search(path_of(link.url or ""))
        words = re.split(r"[^\w +-]+", call.body)
        return bool(ends_session) or any(_LOGOUT.fullmatch(word.strip()) for word in words)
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
