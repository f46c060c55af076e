"""Every option of a crawl, declared once.

Parsing of `-a`, settings and TOML keys, the manifest and docs/options.md all derive from here.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from crawlerlab.errors import InputError
from crawlerlab.inputs.options import as_text, declared, option, read_options
from crawlerlab.inputs.values import (
    boolean,
    choice,
    integer,
    number,
    optional,
    pattern,
    secret,
    several,
    text,
)
from crawlerlab.web.limits import MAX_URL_LENGTH

_MEDIA = "apng avi avif bmp flac flv gif heic ico jpeg jpg m4a m4v mkv mov mp3 mp4 mpeg mpg oga"
_MORE_MEDIA = "ogg ogv opus otf png psd svg svgz swf tif tiff ttf wav webm webp wma wmv woff woff2"
_ARCHIVES = "7z apk bin bz2 deb dmg exe gz iso jar msi rar rpm tar tgz whl xz zip zst"
_DOCUMENTS = "doc docx epub odg odp ods odt pdf pps ppt pptx ps rtf xls xlsx"
_NOT_PAGES = tuple(sorted(f"{_MEDIA} {_MORE_MEDIA} {_ARCHIVES} {_DOCUMENTS}".split()))

PRESETS: dict[str, dict[str, Any]] = {
    "sok": {"clicks": True, "forms": "all", "dive": True, "jaw_width": None, "wait_seconds": 0.5},
    "cothey": {
        "similarity": "exact",
        "exclude": r"/(cgi|www)-bin(/|$)|\?C=[NMSD][;&]O=[AD]|\?[NMSD]=[AD]$",
    },
    "gwetu": {"sample": "alternate"},
}
PRESET_DELAY_SECONDS = {"gwetu": 1.0}

INVENTORY = {"duplicates": "follow", "max_pages": None, "skip_extensions": (), "sitemaps": True}
"""The defaults that make the inventory spider."""

LINK_RULES = tuple(
    f"crawlerlab.middlewares.rules.{name}Middleware"
    for name in ("Scope", "Ascent", "Constraints", "Sampling")
)
"""The link rules of a crawl that adds none, and of a run file that names none."""

SETTING_FIELDS = {"link_rules": "SPIDER_MIDDLEWARES", "max_url_length": "URLLENGTH_LIMIT"}
"""The parts of a policy that have no option, each with the Scrapy setting that gives it."""


def _shard(value: str) -> str:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", value)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError("must be I/N with I from 1 to N, such as 2/8.")
    return f"{int(match[1])}/{int(match[2])}"


def _viewport(value: str) -> str:
    if not re.fullmatch(r"[1-9]\d{1,3}x[1-9]\d{1,3}", value):
        raise ValueError("must be WIDTHxHEIGHT in pixels, such as 1280x720.")
    return value


_text = optional(text)
_count = optional(integer(1))


@dataclass(frozen=True, kw_only=True)
class Policy:
    """The options of a crawl. Build one with `make_policy`, which checks them."""

    url: str | None = option(None, _text, "One site, as a URL or a bare domain.")
    starts: str | None = option(None, _text, "A file of further start URLs for it.", "file")
    sites: str | None = option(None, _text, "A file that lists sites.", "file")
    top: int | None = option(None, _count, "Keep the first N ranks of the list.")
    strata: str | None = option(
        None, _text, "Draw a sample of the list: `rank:1000=50,10000=50` or `suffix:com=50,*=10`."
    )
    shard: str | None = option(None, optional(_shard), "Crawl part `I/N` of the list.")

    out: str | None = option(None, _text, "The run file; by default one under `runs/`.", "run")
    overwrite: bool = option(False, boolean, "Start the run file afresh.", "run")
    retry_failed: bool = option(False, boolean, "Crawl the run's failed sites again.", "run")

    preset: str | None = option(
        None, optional(choice(*PRESETS)), "A paper's set-up as defaults: `sok`, `cothey`, `gwetu`."
    )
    strategy: str = option("bfs", text, "The order of visits: a name or an import path.")
    dive: bool = option(False, boolean, "Go on from each new state at once.")
    jaw_width: int | None = option(25, _count, "Links that `jaw` takes from a level in a pass.")
    topic: str | None = option(None, _text, "Words that `focused` and `shark` look for.")
    similarity: str = option(
        "url", text, "The duplicate test: a name or an import path. With `clicks`: `procrawl`."
    )
    threshold: float | None = option(
        None,
        optional(number(zero=True)),
        "The greatest distance that is still a duplicate; by default the measure's own.",
    )
    duplicates: str = option(
        "skip", choice("skip", "follow"), "`skip` or `follow` the links of a duplicate page."
    )
    fold: tuple[str, ...] = option(
        (),
        several(choice("scheme", "slash", "index")),
        "Differences to ignore when URLs are compared: any of `scheme,slash,index`.",
    )
    ignore_parameters: tuple[str, ...] = option(
        (), several(text), "Parameters to ignore when URLs are compared, such as `utm_*,sid`."
    )
    sample: str = option(
        "none", text, "`alternate`, `every:K`, `random:P`, `stratified` or an import path."
    )
    seed: int = option(0, integer(0), "Seeds every random choice.")
    window: int = option(
        1,
        integer(1, 4096),
        "Visits of a site under way at once. 32 for `bfs` and `rndbfs` without `dive`, `clicks`"
        " or `forms=all`.",
    )

    max_pages: int | None = option(1000, _count, "Visits a site. `none` with `max_seconds`.")
    max_depth: int | None = option(None, optional(integer(0)), "The first page has depth 0.")
    max_seconds: float | None = option(None, optional(number(zero=False)), "Time a site.")

    scope: str = option(
        "domain",
        choice("domain", "host", "origin", "prefix", "all"),
        "`domain`, `host`, `origin`, `prefix` (the first page's folder) or `all`.",
    )
    follow_away: bool = option(False, boolean, "Follow a first page that moves to another domain.")
    include: str | None = option(None, optional(pattern), "Follow only URLs that match this.")
    exclude: str | None = option(None, optional(pattern), "Follow no URL that matches this.")
    ascend: bool = option(False, boolean, "Also visit the folders above each URL.")
    queries: bool = option(True, boolean, "Follow URLs with a query.")
    any_port: bool = option(True, boolean, "Follow links to other ports.")
    skip_extensions: tuple[str, ...] = option(
        _NOT_PAGES,
        several(lambda value: text(value.lower().lstrip("*."))),
        "File extensions that are not followed.",
    )
    sitemaps: bool = option(False, boolean, "Visit what only the sitemaps name, last.")

    robots: str = option(
        "obey", choice("obey", "ignore"), "`obey` or `ignore` robots.txt, meta tag and header."
    )
    opt_out: str | None = option(None, _text, "A file of domains never to contact.", "run")
    contact: str | None = option(None, _text, "A URL or address for the User-Agent.", "run")
    pace_by: str = option(
        "site", choice("site", "address"), "Pace each `site`, or each IP `address`.", "run"
    )
    network: str = option(
        "public",
        choice("public", "local", "any"),
        "Addresses to connect to: `public` (and a private target), `local` (loopback) or `any`.",
    )

    headers: str | None = option(None, secret, "`Name: value` lines for the target.", "secret")
    cookies: str | None = option(None, secret, "`a=1; b=2` for the target.", "secret")
    auth: str | None = option(None, secret, "`user:password` for basic authentication.", "secret")
    login: str | None = option(None, _text, "A TOML recipe for a login form.", "run")
    storage_state: str | None = option(None, _text, "A Playwright storage-state file.", "run")

    render: bool = option(False, boolean, "Load pages in Chromium.")
    clicks: bool = option(False, boolean, "Click buttons and listeners; turns `render` on.")
    forms: str = option("none", choice("none", "get", "all"), "Submit `none`, `get` or `all`.")
    allow_changes: bool = option(
        False, boolean, "Permit `clicks` and `forms=all` on a target that is not loopback.", "run"
    )
    wait_seconds: float = option(0.5, number(zero=True), "Longest wait for a page to go quiet.")
    viewport: str = option("1280x720", _viewport, "The browser's window, in pixels.")
    screenshots: bool = option(False, boolean, "Keep a screenshot of each rendered page.")

    fetch_scripts: bool = option(True, boolean, "Fetch external scripts to hash them.")
    keep_bodies: bool = option(False, boolean, "Keep bodies, for WARC and for any later replay.")
    check_external: bool = option(False, boolean, "Check each external target once.")
    check_resources: bool = option(False, boolean, "Check the site's own images, styles and media.")

    link_rules: tuple[str, ...] = LINK_RULES
    max_url_length: int = MAX_URL_LENGTH

    def recorded(self) -> dict[str, Any]:
        """What the manifest keeps: plain JSON values, and no secrets."""
        values = {
            n: v for n, v in vars(self).items() if n not in OPTIONS or OPTIONS[n].role != "secret"
        }
        return {
            n: list(value) if isinstance(value, tuple) else value for n, value in values.items()
        }

    @classmethod
    def from_recorded(cls, values: Mapping[str, Any]) -> "Policy":
        tuples = {name: tuple(value) for name, value in values.items() if isinstance(value, list)}
        return cls(
            **{name: value for name, value in {**values, **tuples}.items() if name in _FIELDS}
        )


OPTIONS = declared(Policy)
_FIELDS = {*OPTIONS, *SETTING_FIELDS}


def make_policy(given: Mapping[str, object], defaults: Mapping[str, Any] | None = None) -> Policy:
    """Check what the user gave. It wins over a preset, which wins over a spider's `defaults`."""
    chosen = read_options(Policy, given)
    defaults = {**(defaults or {})}
    defaults |= read_options(
        Policy, {n: v for n, v in defaults.items() if isinstance(v, str) or n not in _FIELDS}
    )
    values = {**defaults, **PRESETS.get(chosen.get("preset") or "", {}), **chosen}
    draft = Policy(**values)
    if draft.clicks:
        values = {"render": True, "similarity": "procrawl", **values}
    if draft.max_seconds is not None:
        values.setdefault("max_pages", None)
    changes_state = draft.dive or draft.clicks or draft.forms == "all"
    if draft.strategy in {"bfs", "rndbfs"} and not changes_state:
        values.setdefault("window", 32)
    policy = Policy(**values)
    _check_together(policy)
    return policy


def _check_together(policy: Policy) -> None:
    if policy.url and policy.sites:
        raise InputError("Give either url or sites, not both.")
    for name in ("top", "strata", "shard"):
        if getattr(policy, name) and not policy.sites:
            raise InputError(f"{name} selects from a list. Add -a sites=FILE.")
    for name in ("starts", "headers", "cookies", "auth", "login", "storage_state"):
        if getattr(policy, name) and policy.sites:
            raise InputError(f"{name} belongs to one site. Use it with url, not with sites.")
    for name in ("clicks", "screenshots"):
        if getattr(policy, name) and not policy.render:
            raise InputError(f"{name} needs a browser. Add -a render=true.")
    if policy.overwrite and policy.retry_failed:
        raise InputError("overwrite would discard the run that retry_failed repairs. Choose one.")


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """The options that decide what is fetched and differ between two recorded policies."""
    defaults = Policy().recorded()  # an older run lacks the options that came after it
    pairs = {
        name: (old.get(name, defaults[name]), new.get(name, defaults[name]))
        for name in defaults
        if name in SETTING_FIELDS or OPTIONS[name].role == "policy"
    }
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def describe_differences(changed: Mapping[str, tuple[Any, Any]]) -> str:
    return "; ".join(
        f"{SETTING_FIELDS.get(n, n)} was {as_text(a)}, now {as_text(b)}"
        for n, (a, b) in changed.items()
    )
