"""Declares a watch, and each key that describes one."""

# ruff: noqa: RUF009 (`_key` returns a dataclass field)

import hashlib
import re
from dataclasses import MISSING, dataclass, field
from functools import cached_property
from typing import Any

from crawlerlab.inputs import values as read
from crawlerlab.watch.alerts.channels import AlertChannel, channel_at
from crawlerlab.watch.content.filters import Filter, parse_filter
from crawlerlab.watch.content.selectors import Selector, element_selector, parse_selector
from crawlerlab.watch.times import DAY, MINUTE, WEEK, parse_duration
from crawlerlab.web.masking import is_secret_name

TREE_KINDS = ("structure", "attribute", "behaviour", "type")
KINDS = ("content", *TREE_KINDS, "visual")
SCORES = ("words", "jaccard", "cosine", "johnson", "proportional", "tree", "visual")

_LONGEST_SECONDS = 3650 * DAY
_FIELD = re.compile(
    r"""(?<![\w-])(?P<name>[\w-]+)(?:\]?=[^&]*|"\s*:\s*(?:"(?:[^"\\]|\\.)*"|\d+))"""
)
"""A field of a form or of JSON, with its value."""

Patterns = tuple[re.Pattern[str], ...]


def _key(reader: read.Parser, default: Any = MISSING, *, secret: bool = False) -> Any:
    return field(default=default, repr=not secret, metadata={"read": reader})


def _duration(value: Any) -> float:
    seconds = parse_duration(value) if isinstance(value, str) else None
    if seconds is None or seconds > _LONGEST_SECONDS:
        raise ValueError(f'cannot be {value!r}. Write a duration such as "30m", "6h" or "2d".')
    return seconds


def _selectors(parse: read.Parser) -> read.Parser:
    return read.list_of(lambda value: parse(read.string(value)))


class PostBody(str):
    """Is the body as it is sent. `question` is the body as it is written, less its secrets."""

    question = ""


def _body(value: Any) -> PostBody:
    if not isinstance(value, str):
        raise ValueError("must be text in quotes.")
    body = PostBody(read.secret(value))
    body.question = _FIELD.sub(lambda f: f["name"] if is_secret_name(f["name"]) else f[0], value)
    return body


def _channel(value: Any) -> AlertChannel:
    return channel_at(read.secret(read.string(value)))


@dataclass(frozen=True, eq=False)
class Watch:
    """Holds one `[[watch]]` table with the list's defaults filled in. See docs/watch-list.md."""

    url: str = _key(read.web_url)
    name: str = _key(read.line, "")
    tags: tuple[str, ...] = _key(read.list_of(read.line), ())
    paused: bool = _key(read.toml_boolean, False)

    render: bool = _key(read.toml_boolean, False)
    headers: tuple[tuple[str, str], ...] = _key(read.headers, (), secret=True)
    method: str = _key(read.choice("get", "post"), "get")
    body: PostBody = _key(_body, PostBody(), secret=True)
    validators: bool = _key(read.toml_boolean, True)

    crawl: str = _key(read.choice("page", "site", "sitemap"), "page")
    max_pages: int = _key(read.integer(1), 1000)
    max_depth: int | None = _key(read.optional(read.integer(0)), None)
    scope: str = _key(read.choice("domain", "host", "origin", "prefix"), "domain")
    include: re.Pattern[str] | None = _key(read.regex, None)
    exclude: re.Pattern[str] | None = _key(read.regex, None)

    select: tuple[Selector, ...] = _key(_selectors(parse_selector), ())
    remove: tuple[Selector, ...] = _key(_selectors(element_selector), ())
    filters: tuple[Filter, ...] = _key(read.list_of(parse_filter), ())
    expect: Patterns = _key(read.list_of(read.phrase), ())
    only_lines: Patterns = _key(read.list_of(read.regex), ())
    ignore_lines: Patterns = _key(read.list_of(read.regex), ())
    ignore: Patterns = _key(read.list_of(read.regex), ())
    may_be_empty: bool = _key(read.toml_boolean, False)
    ignore_order: bool = _key(read.toml_boolean, False)
    ignore_case: bool = _key(read.toml_boolean, False)
    ignore_attributes: tuple[str, ...] = _key(read.list_of(read.string), ("nonce",))

    kinds: tuple[str, ...] = _key(read.list_of(read.choice(*KINDS)), ("content",))
    tolerance: float = _key(read.number(0, 1), 0.0)
    triggers: Patterns = _key(read.list_of(read.phrase), ())
    score: str | None = _key(read.optional(read.choice(*SCORES), "auto"), None)
    threshold: float = _key(read.number(0), 0.0)

    every: float | None = _key(read.optional(_duration, "auto"), None)
    min_every: float = _key(_duration, 15 * MINUTE)
    max_every: float = _key(_duration, WEEK)

    notify: tuple[AlertChannel, ...] = _key(read.list_of(_channel), (), secret=True)
    digest: float | None = _key(read.optional(_duration), None)
    tries: int | None = _key(read.integer(1), None)
    keep: int | None = _key(read.optional(read.integer(1), "all"), 30)

    label: str = ""
    """People see the watch's name, or else its URL. The label is unique within a list."""

    @property
    def needs_tree(self) -> bool:
        return self.score == "tree" or any(kind in TREE_KINDS for kind in self.kinds)

    @property
    def needs_screenshot(self) -> bool:
        return self.score == "visual" or "visual" in self.kinds

    @property
    def needs_browser(self) -> bool:
        return self.render or self.needs_screenshot

    @property
    def selection(self) -> str:
        return ", ".join(selector.written for selector in self.select)

    @cached_property
    def source(self) -> str:
        """Hash the keys whose change makes the stored responses unfit to compare with new ones."""
        # A GET keeps the hash that is stored.
        sent = [self.body.question] if self.method == "post" else []
        return _fingerprint(self.url, self.crawl, self.render, self.needs_screenshot, *sent)

    @cached_property
    def reach(self) -> str:
        """Hash the keys whose change could make pages of a site seem added or removed."""
        patterns = [rule and rule.pattern for rule in (self.include, self.exclude)]
        return _fingerprint(self.source, self.scope, self.max_depth, patterns)

    @cached_property
    def rules(self) -> str:
        """Hash the keys that decide how a response is read."""
        return _fingerprint(
            self.selection,
            [selector.written for selector in self.remove],
            _written(self.expect, self.only_lines, self.ignore_lines, self.ignore),
            (self.ignore_order, self.ignore_case, self.ignore_attributes),
            (sorted(self.kinds), self.needs_tree),
            *self.filters,
        )

    @cached_property
    def signature(self) -> str:
        """Hash the keys that tell apart the unnamed watches of one URL."""
        return _fingerprint(self.reach, self.rules, _written(self.triggers), self.threshold)


def _written(*groups: Patterns) -> list[list[str]]:
    return [[pattern.pattern for pattern in group] for group in groups]


def _fingerprint(*parts: object) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=8).hexdigest()
