"""Turns Scrapy's settings into a policy and HTTP settings, and warns of those without effect."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings
from scrapy.utils.misc import load_object
from scrapy.utils.reactor import is_asyncio_reactor_installed, is_reactor_installed

from crawlerlab import settings as project
from crawlerlab.errors import MISTYPED, InputError, nearest
from crawlerlab.fetch.pace import Pace, Throttle
from crawlerlab.frontier.frontier import checked
from crawlerlab.inputs.options import as_text
from crawlerlab.inputs.values import Parser, boolean, integer, number, several, text
from crawlerlab.isolation.worker import WorkLimits
from crawlerlab.policy import LINK_RULES, PRESET_DELAY_SECONDS, Policy, make_policy
from crawlerlab.user_settings import (
    NEUTRAL,
    advice_for,
    chosen_settings,
    chosen_values,
    is_among,
    is_unknown,
    link_rules,
    read_secrets,
)
from crawlerlab.web.addresses import is_loopback_host
from crawlerlab.web.limits import MAX_URL_LENGTH

if TYPE_CHECKING:
    from crawlerlab.fetch.network import HttpSettings

logger = logging.getLogger(__name__)

PREFIX = "CRAWLERLAB_"

_NOT_OPTIONS = {
    PREFIX + name
    for name in (
        "AUTOCONSENT",
        "CHROMIUM",
        "COMMIT_SECONDS",
        "PARSE_MEGABYTES",
        "PARSE_SECONDS",
        "RUNS_FOLDER",
        "VISIT_HEADER",
    )
}
_REQUIRED_BASES = {"SCHEDULER": "-a strategy", "DUPEFILTER_CLASS": "-a similarity"}
_REACTOR = "twisted.internet.asyncioreactor.AsyncioSelectorReactor"
_REPLAYED = "DEPTH_LIMIT URLLENGTH_LIMIT SPIDER_MIDDLEWARES"
_OPTIONAL_EXTENSIONS = {
    "TELNETCONSOLE_ENABLED": "scrapy.extensions.telnet.TelnetConsole",
    "REMOTE_CONTROL_ENABLED": "scrapy.extensions.remote_control.RemoteControl",
}
_LOOPBACK_CONNECTIONS = 16
_UNLIMITED = 2**31


def install_defaults(settings: BaseSettings) -> None:
    """Add what a foreign project, or a dictionary given with `-s`, has left out."""
    given, ours = settings.getdict("DOWNLOADER_MIDDLEWARES"), project.DOWNLOADER_MIDDLEWARES
    if (stock := given.keys() & ours.keys()) and not ours.items() <= given.items():
        logger.warning(
            "DOWNLOADER_MIDDLEWARES names %s, but a visit does that work itself. Leave it out, and"
            " use RETRY_ENABLED, REDIRECT_ENABLED, COOKIES_ENABLED, USER_AGENT or -a robots.",
            " and ".join(sorted(path for path in stock if given[path] or len(stock) < len(ours))),
        )
    for name, value in vars(project).items():
        if not name.isupper() or name.startswith("MAX_") or name == "ADDONS":
            continue
        priority = settings.getpriority(name) or 0
        # One step up, because the runner applies its own settings to a crawler once more.
        if isinstance(value, dict):
            settings.set(name, value | settings.getdict(name), priority + 1)
        elif name in _REQUIRED_BASES and priority < SETTINGS_PRIORITIES["project"]:
            settings.set(name, value, "project")  # above any add-on's
        elif priority == SETTINGS_PRIORITIES["default"]:
            settings.set(name, value, priority + 1)
    _forget_disabled_components(settings)
    _check_engine(settings)
    read_secrets(settings)


def _check_engine(settings: BaseSettings) -> None:
    """Refuse a scheduler, a dupefilter or a reactor with which our spiders cannot run."""
    for name, instead in _REQUIRED_BASES.items():
        ours = getattr(project, name)
        try:
            # To `issubclass`, any scheduler would pass for any other.
            fits = load_object(ours) in load_object(settings[name]).__mro__
        except (AttributeError, ImportError, NameError, TypeError, ValueError):
            fits = False
        if not fits:
            raise InputError(
                f"{name} must be {ours} or a subclass, not {settings[name]}. Leave it out and use "
                f"{instead}, or give a spider of your own the add-on crawlerlab.addon.Addon."
            )
    reactor = settings["TWISTED_REACTOR"]
    fits = not reactor and is_reactor_installed() and is_asyncio_reactor_installed()
    if _read(settings, "TWISTED_REACTOR_ENABLED", boolean) and reactor != _REACTOR and not fits:
        raise InputError(f"TWISTED_REACTOR must be {_REACTOR}, since the spiders run on asyncio.")


def _forget_disabled_components(settings: BaseSettings) -> None:
    """Drop the components that we disable, because Scrapy would import them, and some are slow."""
    unused = {path for name, path in _OPTIONAL_EXTENSIONS.items() if not settings.getbool(name)}
    unused.add("scrapy.extensions.throttle.AutoThrottle")  # the pacer does its work
    for table in ("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "EXTENSIONS"):
        chosen, base = settings.getdict(table), settings.getdict(f"{table}_BASE")
        ours = getattr(project, table)
        disabled = unused | {path for path in base if path in ours and chosen[path] is None}
        for name, components in ((table, chosen), (f"{table}_BASE", base)):
            kept = {path: order for path, order in components.items() if path not in disabled}
            settings.set(name, kept, (settings.getpriority(name) or 0) + 1)


def given_options(settings: BaseSettings, arguments: Mapping[str, object]) -> dict[str, object]:
    """Return the `CRAWLERLAB_*` settings, overridden by `-a`, without scrapyd's `_job`."""
    from_settings = {
        name.removeprefix(PREFIX).lower(): settings[name]
        for name in settings
        if isinstance(name, str) and name.startswith(PREFIX) and name not in _NOT_OPTIONS
    }
    return from_settings | {n: value for n, value in arguments.items() if not n.startswith("_")}


def read_policy(
    settings: BaseSettings,
    given: Mapping[str, object],
    defaults: Mapping[str, Any],
    ignored: Collection[str] = (),
) -> Policy:
    """Make a crawl's policy from its options and from the Scrapy settings that belong to it."""
    return _with_rule_settings(
        make_policy(given, {**defaults, **policy_settings(settings, ignored)}), settings
    )


def replay_policy(settings: BaseSettings, policy: Policy, given: Mapping[str, object]) -> Policy:
    """Return a replay's policy with the user's settings, which yield to the `given` options."""
    changes = {k: v for k, v in policy_settings(settings).items() if k not in given}
    policy = checked(_with_rule_settings(replace(policy, **changes), settings))
    warn_of_unheeded(settings, policy, replay=True)
    return policy


def _with_rule_settings(policy: Policy, settings: BaseSettings) -> Policy:
    own = {name: text for name, text in chosen_settings(settings).items() if is_unknown(name)}
    texts = (f"{name}={text}" for name, text in sorted((policy.own_settings | own).items()))
    return replace(policy, rule_settings=() if policy.link_rules == LINK_RULES else tuple(texts))


def policy_settings(settings: BaseSettings, ignored: Collection[str] = ()) -> dict[str, Any]:
    """Return the values of the policy that the user has chosen through Scrapy's own settings."""
    chosen = chosen_values(settings).keys() - ignored
    values: dict[str, Any] = {}
    if "DEPTH_LIMIT" in chosen:
        values["max_depth"] = _read(settings, "DEPTH_LIMIT", integer(0)) or None
    if "URLLENGTH_LIMIT" in chosen:
        length = _read(settings, "URLLENGTH_LIMIT", integer(0))
        values["max_url_length"] = min(length or MAX_URL_LENGTH, MAX_URL_LENGTH)
    if (rules := link_rules(settings)) is not None:
        values["link_rules"] = rules
    return values


def why_unheeded(
    name: str, settings: BaseSettings, policy: Policy, *, replay: bool = False
) -> str | None:
    """Say why a setting has no effect under this policy and what to use, or return None."""
    if is_unknown(name) and (
        near := nearest(name, filter(str.isupper, vars(default_settings)), MISTYPED)
    ):
        return f"Scrapy does not know it. Did you mean {near[0]}?"
    if replay and not is_among(name, f"{_REPLAYED} {NEUTRAL}") and name not in policy.own_settings:
        return "A replay makes no requests. Record again with it."
    family = name.partition("_")[0]
    switch = f"{family}_ENABLED"
    has_switch = family in {"AUTOTHROTTLE", "HTTPCACHE", "REDIRECT", "RETRY"} and name != switch
    if has_switch and not advice_for(name) and not _read(settings, switch, boolean):
        return f"Set {switch} to true."
    if name == "DEPTH_LIMIT" and policy.max_depth != (_read(settings, name, integer(0)) or None):
        return "The option max_depth decides here. Use that alone."
    if name == "URLLENGTH_LIMIT" and policy.max_url_length != _read(settings, name, integer(0)):
        return f"The limit is {policy.max_url_length} here. A crawl can set a lower one."
    if name == "METAREFRESH_ENABLED" and policy.render:
        return "A browser always refreshes. Crawl without -a render."
    return advice_for(name)


def warn_of_unheeded(settings: BaseSettings, policy: Policy, *, replay: bool = False) -> None:
    """Name each of the user's settings that has no effect, with one warning for each remedy."""
    chosen = chosen_values(settings)
    if "ROBOTSTXT_OBEY" in chosen and (
        _read(settings, "ROBOTSTXT_OBEY", boolean) == (policy.robots != "ignore")
    ):
        del chosen["ROBOTSTXT_OBEY"]  # it asks for what happens anyway, as every new project does
    names: dict[str, list[str]] = {}
    for name in chosen:
        if reason := why_unheeded(name, settings, policy, replay=replay):
            names.setdefault(reason, []).append(name)
    for reason, group in names.items():
        logger.warning("No effect: %s. %s", ", ".join(group), reason)
    if chosen.get("DOWNLOAD_HANDLERS", {}).keys() & {"http", "https"}:
        logger.warning(
            "DOWNLOAD_HANDLERS replaces the handler that keeps -a network. Leave it out."
        )


def _read(settings: Mapping[Any, Any], name: str, parse: Parser) -> Any:
    try:
        return parse(as_text(settings[name]))
    except ValueError as error:
        raise InputError(f"Bad value {settings[name]!r} for {name}. It {error}") from None


def _slot_pace(host: str, slot: object, usual: Pace) -> Pace:
    """Return the pace of one entry of DOWNLOAD_SLOTS, which keeps what it does not name."""
    values = {"concurrency": usual.connections, "delay": usual.delay_seconds}
    if not isinstance(slot, Mapping) or slot.keys() - {*values, "jitter", "randomize_delay"}:
        raise InputError(f"DOWNLOAD_SLOTS: {host} must be a table of concurrency, delay or jitter.")
    jitter = 0.5 * bool(slot["randomize_delay"]) if "randomize_delay" in slot else usual.jitter
    named = {f"DOWNLOAD_SLOTS {k}": v for k, v in {**values, "jitter": jitter, **slot}.items()}
    parsers = (integer(1), number(zero=True), number(zero=True))
    return Pace(*(_read(named, name, parse) for name, parse in zip(named, parsers, strict=False)))


def read_work_limits(settings: BaseSettings) -> WorkLimits:
    """Check and convert the settings that say what reading one page may cost."""
    read = partial(_read, vars(project) | dict(settings))
    return WorkLimits(
        read("CRAWLERLAB_PARSE_SECONDS", number(zero=False)),
        read("CRAWLERLAB_PARSE_MEGABYTES", integer(1)),
    )


def read_http_settings(settings: BaseSettings, policy: Policy) -> "HttpSettings":
    """Check and convert the settings that say how requests are made."""
    # Scrapy imports every command to run one, and most need no HTTP library.
    from crawlerlab.fetch.network import RETRY_STATUSES, HttpSettings

    read, chosen = partial(_read, settings), chosen_values(settings)
    connections = read("CONCURRENT_REQUESTS_PER_DOMAIN", integer(1))
    loopback_connections = connections
    if "CONCURRENT_REQUESTS_PER_DOMAIN" not in chosen:
        loopback_connections = _LOOPBACK_CONNECTIONS
    delay = loopback_delay = read("DOWNLOAD_DELAY", number(zero=True))
    if "DOWNLOAD_DELAY" not in chosen:
        delay, loopback_delay = PRESET_DELAY_SECONDS.get(policy.preset or "", delay), 0.0
    jitter = read("DOWNLOAD_DELAY_JITTER", number(zero=True))
    if "RANDOMIZE_DOWNLOAD_DELAY" in chosen and "DOWNLOAD_DELAY_JITTER" not in chosen:
        jitter = 0.5 * read("RANDOMIZE_DOWNLOAD_DELAY", boolean)
    site = Pace(connections, delay, jitter)
    loopback_site = Pace(loopback_connections, loopback_delay, jitter)
    throttle = Throttle(
        read("AUTOTHROTTLE_START_DELAY", number(zero=True)),
        read("AUTOTHROTTLE_MAX_DELAY", number(zero=True)),
        read("AUTOTHROTTLE_TARGET_CONCURRENCY", number(zero=False)),
    )
    retry_statuses = read("RETRY_HTTP_CODES", several(integer(100, 999)))
    agent = read("USER_AGENT", text)
    if policy.contact:
        contact = f"+{policy.contact})"
        agent = f"{agent[:-1]}; {contact}" if agent.endswith(")") else f"{agent} ({contact}"
    return HttpSettings(
        user_agent=agent,
        site=site,
        loopback_site=loopback_site,
        slots={
            host.lower(): _slot_pace(host, slot, loopback_site if is_loopback_host(host) else site)
            for host, slot in chosen.get("DOWNLOAD_SLOTS", {}).items()
        },
        throttle=throttle if read("AUTOTHROTTLE_ENABLED", boolean) else None,
        retry_statuses=retry_statuses if "RETRY_HTTP_CODES" in chosen else RETRY_STATUSES,
        follow_redirects=read("REDIRECT_ENABLED", boolean),
        follow_refresh=read("METAREFRESH_ENABLED", boolean) or policy.render,
        connections=(in_all := read("CONCURRENT_REQUESTS", integer(1, 10_000))),
        spare_connections=0 if "CONCURRENT_REQUESTS" in chosen else in_all,
        timeout_seconds=read("DOWNLOAD_TIMEOUT", number(zero=False)),
        retries=read("RETRY_TIMES", integer(0)) if read("RETRY_ENABLED", boolean) else 0,
        max_redirects=read("REDIRECT_MAX_TIMES", integer(0)),
        max_body_bytes=read("DOWNLOAD_MAXSIZE", integer(0)) or _UNLIMITED,
        verify_tls=read("DOWNLOAD_VERIFY_CERTIFICATES", boolean),
        cookies=read("COOKIES_ENABLED", boolean),
        commit_seconds=read("CRAWLERLAB_COMMIT_SECONDS", number(zero=False)),
        visit_header=settings.get("CRAWLERLAB_VISIT_HEADER"),
    )
