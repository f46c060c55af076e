"""Every option of a crawl, declared once.

To add one, add a field to its group in `Policy` and run `make docs`. Its `Trait`s say how replay,
the add-on, experiments and redaction treat it. Parsing, `--help`, the manifest and the methods
statement follow.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from crawlerlab.inputs.extract import extract_lines
from crawlerlab.inputs.options import Group, Trait, as_text, declared, option
from crawlerlab.inputs.values import (
    boolean,
    choice,
    credential,
    folder_url,
    integer,
    language_tag,
    number,
    optional,
    part_of,
    paths,
    pattern,
    secret_pairs,
    several,
    text,
    window_size,
)
from crawlerlab.policy.presets import NOT_PAGES, PRESETS
from crawlerlab.web.discovery import SOURCES
from crawlerlab.web.limits import MAX_URL_LENGTH

LINK_RULES = tuple(
    f"crawlerlab.middlewares.rules.{name}Middleware"
    for name in ("Scope", "Ascent", "Constraints", "Sampling")
)
"""The link rules of a crawl that adds none, and of a run file that names none."""

SETTING_FIELDS = {
    "link_rules": "SPIDER_MIDDLEWARES",
    "rule_settings": "what the link middlewares may read",
    "max_url_length": "URLLENGTH_LIMIT",
}
"""The parts of a policy that have no option, each with the Scrapy setting that gives it."""


def _sources(value: str) -> tuple[str, ...]:
    names = several(choice("all", *SOURCES))(value)
    return tuple(sorted(SOURCES)) if "all" in names else names


_text = optional(text)
_count = optional(integer(1))

# The sets of traits that several options share.
_OUTPUT = Trait.RUN | Trait.OUTPUT
_LINKS = Trait.REPLAY | Trait.ADDON
_FILTER = _LINKS | Trait.CONTEST
_ORDER = _LINKS | Trait.ORDER
_BUDGET = _ORDER | Trait.CONTEST
_CONDUCT = Trait.RUN | Trait.REPLAY
_VANTAGE = Trait.NEEDS_BROWSER | Trait.PUBLIC
_SECRET = Trait.SECRET | Trait.LOGIN | Trait.NEEDS_URL
_LOGIN_FILE = Trait.RUN | Trait.PATH | Trait.LOGIN | Trait.NEEDS_URL


@dataclass(frozen=True, kw_only=True)
class Policy:
    """The options of a crawl. Build one with `make_policy`, which checks them."""

    _TARGET = Group("What to crawl", "site-lists.md")
    url: str | None = option(None, _text, "The site to crawl, as a URL or a bare domain.")
    folder: str | None = option(
        None,
        _text,
        "A folder of built files to crawl in place of `url`, with no server of yours.",
        Trait.PLACE,
    )
    base_url: str | None = option(
        None,
        optional(folder_url),
        "Where that folder will be published, so that its absolute links lead to its own files.",
    )
    starts: str | None = option(
        None,
        _text,
        "A file of further start URLs for that site.",
        Trait.PATH | Trait.NEEDS_URL | Trait.REPLAY | Trait.ORDER,
    )
    sites: str | None = option(None, _text, "A file that lists the sites to crawl.", Trait.PATH)
    top: int | None = option(None, _count, "Crawl the list's first N ranks.", Trait.NEEDS_SITES)
    strata: str | None = option(
        None,
        _text,
        "Draw a sample of the list: `rank:1000=50,10000=50` or `suffix:com=50,*=10`.",
        Trait.NEEDS_SITES,
    )
    shard: str | None = option(
        None, optional(part_of), "Crawl part `I/N` of the list.", Trait.NEEDS_SITES | Trait.PUBLIC
    )

    _RUN = Group("The run", "studies.md#resuming")
    out: str | None = option(
        None,
        _text,
        "The run file to write; by default one under `runs/`.",
        _OUTPUT | Trait.REPLAY | Trait.PLACE,
    )
    overwrite: bool = option(False, boolean, "Start the run file afresh.", _OUTPUT | Trait.REPLAY)
    retry_failed: bool = option(
        False,
        boolean,
        "Crawl the sites again that failed, or whose visits failed in passing.",
        _OUTPUT,
    )
    workers: int = option(
        1, integer(1, 256), "How many processes share the sites of a list.", _OUTPUT
    )
    items: str = option(
        "all",
        choice("all", "pages"),
        "What `-O` writes for a visit: `all` its four items, or one full row of `pages`.",
        Trait.RUN | Trait.PUBLIC,
    )

    _ORDER_OF_VISITS = Group("Order and duplicates", "crawling.md")
    preset: str | None = option(
        None,
        optional(choice(*PRESETS)),
        "Take the defaults from a published study (`sok`, `cothey`, `gwetu`), or find as much as"
        " possible (`thorough`).",
        Trait.REPLAY | Trait.PUBLIC,
    )
    strategy: str = option(
        "bfs", text, "The order of visits: a strategy's name or import path.", _ORDER
    )
    dive: bool = option(False, boolean, "Follow a new page's links before older ones.", _ORDER)
    jaw_width: int | None = option(
        25, _count, "The most links that the `jaw` strategy takes from a level in one pass.", _ORDER
    )
    topic: str | None = option(
        None, _text, "The words that the strategies `focused`, `shark` and `fish` seek.", _ORDER
    )
    similarity: str = option(
        "url",
        text,
        "The duplicate test: a measure's name or import path. With `clicks` the default is"
        " `procrawl`.",
        _ORDER,
    )
    threshold: float | None = option(
        None,
        optional(number(zero=True)),
        "The greatest distance at which a page is a duplicate; by default the measure's own.",
        _ORDER,
    )
    duplicates: str = option(
        "skip",
        choice("skip", "follow"),
        "Whether to `skip` or `follow` the links of a duplicate page.",
        _ORDER | Trait.PUBLIC,
    )
    fold: tuple[str, ...] = option(
        (),
        several(choice("scheme", "slash", "index")),
        "Differences to ignore when URLs are compared: any of `scheme,slash,index`.",
        _LINKS | Trait.PUBLIC,
    )
    ignore_parameters: tuple[str, ...] = option(
        (), several(text), "Parameters to ignore when URLs are compared, as in `utm_*,sid`.", _LINKS
    )
    sample: str = option(
        "none",
        text,
        "Follow only some of each page's links: `alternate`, `every:K`, `random:P`, `stratified`"
        " or an import path.",
        _ORDER,
    )
    seed: int = option(0, integer(0), "The seed of every random choice.", _BUDGET)
    window: int = option(
        1,
        integer(1, 4096),
        "How many visits of a site may be under way at once. The default is 1 with `dive`,"
        " `clicks`, `forms=all`, or a strategy other than `bfs` and `rndbfs`.",
        _ORDER,
    )

    _BUDGETS = Group("Budgets for each site", "crawling.md")
    max_pages: int | None = option(
        1000,
        _count,
        "Stop a site after this many visits. With `max_seconds` the default is `none`.",
        _BUDGET,
    )
    max_depth: int | None = option(
        None, optional(integer(0)), "Go at most this many links from the first page.", _ORDER
    )
    max_seconds: float | None = option(
        None, optional(number(zero=False)), "Stop crawling a site after this many seconds.", _BUDGET
    )

    _FOLLOWING = Group("Which links to follow", "crawling.md")
    scope: str = option(
        "domain",
        choice("domain", "host", "origin", "prefix", "all"),
        "Stay within the first page's `domain`, `host`, `origin` or folder (`prefix`), or follow"
        " `all` links.",
        _LINKS | Trait.PUBLIC,
    )
    follow_away: bool = option(
        False, boolean, "Follow a first page that redirects to another domain.", Trait.REPLAY
    )
    include: str | None = option(
        None, optional(pattern), "Follow only URLs that match this regular expression.", _FILTER
    )
    exclude: str | None = option(
        None, optional(pattern), "Follow no URL that matches this regular expression.", _FILTER
    )
    ascend: bool = option(False, boolean, "Also visit the folders above each URL.", Trait.REPLAY)
    queries: bool = option(True, boolean, "Follow URLs that have a query string.", _FILTER)
    any_port: bool = option(True, boolean, "Follow links to other ports.", _LINKS)
    skip_extensions: tuple[str, ...] = option(
        NOT_PAGES,
        several(lambda value: text(value.lower().lstrip("*."))),
        "Follow no link to a file with one of these extensions.",
        _FILTER | Trait.PUBLIC,
    )
    sitemaps: bool = option(
        False, boolean, "When the links run out, visit the URLs in the sitemaps.", Trait.REPLAY_OFF
    )
    discover: tuple[str, ...] = option(
        (),
        _sources,
        f"Also visit the URLs that the site mentions in `all` or any of `{'`, `'.join(SOURCES)}`.",
        Trait.PUBLIC,
    )

    _POLITENESS = Group("Politeness and network", "studies.md#politeness")
    robots: str = option(
        "obey",
        choice("obey", "pages", "ignore"),
        "Whether to `obey` or `ignore` robots.txt and the robots meta tag and header. `pages` obeys"
        " them for visits, but lets a page load what a browser would.",
        Trait.REPLAY_OFF | Trait.WATCH | Trait.CONTEST | Trait.PUBLIC,
    )
    opt_out: str | None = option(
        None, _text, "A file of domains never to contact.", Trait.RUN | Trait.PATH | Trait.WATCH
    )
    contact: str | None = option(
        None, _text, "Your URL or e-mail address, added to the User-Agent.", _CONDUCT | Trait.WATCH
    )
    pace_by: str = option(
        "site",
        choice("site", "address"),
        "Apply the delay and the connection limit to each `site`, or to each IP `address`.",
        _CONDUCT | Trait.PUBLIC,
    )
    outage_seconds: float | None = option(
        600,
        optional(number(zero=True)),
        "How long to wait for our own network before stopping with status 1. With `none`, every"
        " failure is taken for the site's.",
        _CONDUCT | Trait.WATCH,
    )
    network: str = option(
        "public",
        choice("public", "local", "any"),
        "Addresses to connect to: `public` (and a private target), `local` (loopback) or `any`.",
        Trait.REPLAY | Trait.ADDON | Trait.WATCH | Trait.PUBLIC,
    )

    _CREDENTIALS = Group("Credentials", "studies.md#credentials")
    headers: str | None = option(
        None, secret_pairs, "`Name: value` lines to send to the site.", _SECRET
    )
    cookies: str | None = option(
        None, secret_pairs, "Cookies to send to the site, as `a=1; b=2`.", _SECRET
    )
    auth: str | None = option(
        None, credential, "`user:password` for basic authentication.", _SECRET
    )
    login: str | None = option(None, _text, "A TOML file that says how to log in.", _LOGIN_FILE)
    storage_state: str | None = option(None, _text, "A session saved by Playwright.", _LOGIN_FILE)

    _BROWSER = Group("Browser and forms", "browser.md")
    render: bool = option(False, boolean, "Load pages in Chromium, and run their JavaScript.")
    clicks: bool = option(
        False, boolean, "Click what reacts to clicks. It turns `render` on.", Trait.NEEDS_BROWSER
    )
    events: str = option(
        "click",
        choice("click", "all"),
        "With `clicks`: only `click`, or act in `all` ways, such as by hovering and typing.",
        Trait.PUBLIC,
    )
    forms: str = option(
        "none", choice("none", "get", "all"), "Submit forms: `none`, `get` or `all`.", Trait.PUBLIC
    )
    follow_up: bool = option(
        False,
        boolean,
        "With `forms=all`: try a refused form again, and look at listing pages again after an"
        " accepted one. `explorer` turns it on.",
    )
    allow_changes: bool = option(
        False, boolean, "Permit `clicks` and `forms=all` on a site that is not loopback.", _CONDUCT
    )
    wait_seconds: float = option(
        0.5, number(zero=True), "The longest wait for a rendered page to go quiet.", Trait.WATCH
    )
    viewport: str = option(
        "1280x720", window_size, "The browser window's size in pixels.", Trait.WATCH | Trait.PUBLIC
    )
    third_party_cookies: str = option(
        "allow",
        choice("allow", "block"),
        "Whether the browser should `allow` or `block` the cookies of other sites in a page.",
        Trait.NEEDS_BROWSER | Trait.PUBLIC,
    )
    screenshots: bool = option(
        False, boolean, "Keep a screenshot of each page.", Trait.NEEDS_BROWSER | Trait.REPLAY_OFF
    )

    _PRIVACY = Group("Privacy studies", "privacy.md")
    consent: str = option(
        "none",
        choice("none", "accept", "reject"),
        "Answer each site's consent banner: `none`, `accept` or `reject`. It turns `render` on.",
        _VANTAGE,
    )
    identity: str = option(
        "crawler",
        choice("crawler", "browser"),
        "Appear as a `crawler`, or as an ordinary `browser`, as some banners hide from crawlers.",
        _VANTAGE,
    )
    device: str | None = option(
        None, _text, "The Playwright device to emulate, such as `Pixel 7`.", _VANTAGE
    )
    locale: str | None = option(
        None,
        optional(language_tag),
        "The browser's language, such as `de-DE`; by default `en-US`.",
        _VANTAGE,
    )
    gpc: bool = option(False, boolean, "Send the Global Privacy Control signal.", _VANTAGE)
    scroll: bool = option(
        False, boolean, "Move the pointer, and scroll each page to its end.", _VANTAGE
    )
    dwell_seconds: float = option(
        0.0, number(0, 3600), "Stay on each page for at least this many seconds.", _VANTAGE
    )
    instruments: tuple[str, ...] = option(
        (),
        several(text),
        "What to measure inside pages: `fingerprinting`, or import paths.",
        Trait.NEEDS_BROWSER,
    )
    filter_lists: tuple[str, ...] = option(
        (),
        paths,
        "Files in Adblock syntax, whose matching rule is recorded for each request.",
        Trait.NEEDS_BROWSER | Trait.REPLAY | Trait.PLACE,
    )
    entities: str | None = option(
        None,
        _text,
        "A file that maps domains to companies, as JSON or CSV.",
        Trait.NEEDS_BROWSER | Trait.REPLAY | Trait.PATH,
    )

    _RECORDING = Group("What else to record", "inventory.md")
    extract: str | None = option(
        None,
        optional(extract_lines),
        "Values to record for each page: `name=selector` in CSS or XPath, one a line, or a TOML"
        " file of them.",
    )
    fetch_scripts: bool = option(True, boolean, "Fetch and hash external scripts.", Trait.CONTEST)
    keep_bodies: bool = option(
        False, boolean, "Keep each page's body, for WARC and any later replay.", Trait.REPLAY_OFF
    )
    audit: bool = option(
        False, boolean, "Record the facts of each page that the table `issues` needs.", Trait.RUN
    )
    recheck: str | None = option(
        None,
        _text,
        "An earlier run: request only its failures, and the pages that had issues.",
        Trait.PATH | Trait.NEEDS_URL,
    )
    check_external: bool = option(
        False, boolean, "Check once whether each link to another site works.", Trait.REPLAY_OFF
    )
    check_resources: bool = option(
        False, boolean, "Check that the site's own images, styles and media load.", Trait.REPLAY_OFF
    )

    link_rules: tuple[str, ...] = LINK_RULES
    rule_settings: tuple[str, ...] = ()
    """With a link rule of the user's, each setting that Scrapy does not know, as `NAME=text`."""
    max_url_length: int = MAX_URL_LENGTH

    def recorded(self) -> dict[str, Any]:
        """Return what the manifest keeps: plain JSON values, without secrets and `workers`."""
        left_out = (*options_with(Trait.SECRET), "workers")
        values = {name: value for name, value in vars(self).items() if name not in left_out}
        return {n: list(v) if isinstance(v, tuple) else v for n, v in values.items()}

    @property
    def is_demo(self) -> bool:
        """Whether no target is named, so that the built-in site is crawled."""
        return not (self.url or self.sites or self.folder)

    @property
    def logs_in(self) -> bool:
        """Whether the crawl has a session that an action could end."""
        return bool(self.login or self.storage_state or self.cookies)

    @property
    def acts_in_all_ways(self) -> bool:
        """Whether `events=all` is in force. A preset may set it in a crawl without clicks."""
        return self.clicks and self.events == "all"

    @property
    def own_settings(self) -> dict[str, str]:
        return dict(setting.partition("=")[::2] for setting in self.rule_settings)

    @classmethod
    def from_recorded(cls, values: Mapping[str, Any]) -> "Policy":
        tuples = {name: tuple(value) for name, value in values.items() if isinstance(value, list)}
        return cls(
            **{name: value for name, value in {**values, **tuples}.items() if name in FIELDS}
        )


OPTIONS = declared(Policy)
FIELDS = {*OPTIONS, *SETTING_FIELDS}


@cache
def options_with(traits: Trait) -> tuple[str, ...]:
    """Return the names of the options that have any of these traits."""
    return tuple(name for name, found in OPTIONS.items() if found.traits & traits)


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
