"""Between Scrapy's settings and our options."""

from collections.abc import Mapping
from typing import Any

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings

from crawlerlab import settings as project
from crawlerlab.component_tables import link_rules
from crawlerlab.errors import InputError
from crawlerlab.fetch.network import HttpSettings
from crawlerlab.fetch.pace import Pace
from crawlerlab.inputs.options import as_text
from crawlerlab.inputs.values import Parser, boolean, integer, number, text
from crawlerlab.policy import PRESET_DELAY_SECONDS, Policy, make_policy

PREFIX = "CRAWLERLAB_"

_NOT_OPTIONS = {
    PREFIX + name for name in ("CHROMIUM", "COMMIT_SECONDS", "RUNS_FOLDER", "VISIT_HEADER")
}
_MANNERS = (
    "CONCURRENT_REQUESTS CONCURRENT_REQUESTS_PER_DOMAIN COOKIES_ENABLED DOWNLOAD_DELAY"
    " DOWNLOAD_DELAY_JITTER DOWNLOAD_MAXSIZE DOWNLOAD_TIMEOUT DOWNLOAD_VERIFY_CERTIFICATES"
    " REDIRECT_MAX_TIMES RETRY_ENABLED RETRY_TIMES USER_AGENT"
).split()
_OPTIONAL_EXTENSIONS = {
    "TELNETCONSOLE_ENABLED": "scrapy.extensions.telnet.TelnetConsole",
    "REMOTE_CONTROL_ENABLED": "scrapy.extensions.remote_control.RemoteControl",
}
_LOOPBACK_CONNECTIONS = 16
_UNLIMITED = 2**31


def install_defaults(settings: BaseSettings) -> None:
    """Add what a foreign project, or a dictionary given with `-s`, has left out."""
    for name, value in vars(project).items():
        if not name.isupper() or name.startswith("MAX_") or name == "ADDONS":
            continue
        priority = settings.getpriority(name) or 0
        # One step up, because the runner applies its own settings to a crawler once more.
        if isinstance(value, dict):
            settings.set(name, value | settings.getdict(name), priority + 1)
        elif priority == SETTINGS_PRIORITIES["default"]:
            settings.set(name, value, priority + 1)
    settings.set("SCHEDULER", project.SCHEDULER, "spider")
    _forget_disabled_components(settings)


def _forget_disabled_components(settings: BaseSettings) -> None:
    """Scrapy imports even a disabled component, and some of them are slow to import."""
    unused = {path for name, path in _OPTIONAL_EXTENSIONS.items() if not settings.getbool(name)}
    for table in ("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "EXTENSIONS"):
        chosen, base = settings.getdict(table), settings.getdict(f"{table}_BASE")
        disabled = unused | {path for path in base if chosen.get(path, 0) is None}
        for name, components in ((table, chosen), (f"{table}_BASE", base)):
            kept = {path: order for path, order in components.items() if path not in disabled}
            settings.set(name, kept, (settings.getpriority(name) or 0) + 1)


def given_options(settings: BaseSettings, arguments: Mapping[str, object]) -> dict[str, object]:
    """The `CRAWLERLAB_*` settings, overridden by `-a`, less scrapyd's `_job` and its like."""
    from_settings = {
        name.removeprefix(PREFIX).lower(): settings[name]
        for name in settings
        if isinstance(name, str) and name.startswith(PREFIX) and name not in _NOT_OPTIONS
    }
    return from_settings | {n: value for n, value in arguments.items() if not n.startswith("_")}


def read_policy(
    settings: BaseSettings, given: Mapping[str, object], defaults: Mapping[str, Any]
) -> Policy:
    """Make a crawl's policy from its options and from the Scrapy settings that belong to it."""
    return make_policy(given, {**defaults, **policy_settings(settings)})


def policy_settings(settings: BaseSettings) -> dict[str, Any]:
    """Return the values of the policy that the user has chosen through Scrapy's own settings."""
    return {"link_rules": rules} if (rules := link_rules(settings)) is not None else {}


def chosen_settings(settings: BaseSettings) -> dict[str, str]:
    """The settings of `_MANNERS` that the user has set, which a repeat of the run must set too."""

    def is_chosen(name: str) -> bool:
        above_project = (settings.getpriority(name) or 0) > SETTINGS_PRIORITIES["project"]
        ours = getattr(project, name, getattr(default_settings, name))
        return above_project or settings[name] != ours

    return {name: as_text(settings[name]) for name in _MANNERS if is_chosen(name)}


def read_http_settings(settings: BaseSettings, policy: Policy) -> HttpSettings:
    def read(name: str, parse: Parser) -> Any:
        try:
            return parse(as_text(settings[name]))
        except ValueError as error:
            raise InputError(f"Bad value {settings[name]!r} for {name}. It {error}") from None

    chosen = chosen_settings(settings)
    connections = read("CONCURRENT_REQUESTS_PER_DOMAIN", integer(1))
    loopback_connections = connections
    if "CONCURRENT_REQUESTS_PER_DOMAIN" not in chosen:
        loopback_connections = _LOOPBACK_CONNECTIONS
    delay = loopback_delay = read("DOWNLOAD_DELAY", number(zero=True))
    if "DOWNLOAD_DELAY" not in chosen:
        delay, loopback_delay = PRESET_DELAY_SECONDS.get(policy.preset or "", delay), 0.0
    jitter = read("DOWNLOAD_DELAY_JITTER", number(zero=True))
    agent = read("USER_AGENT", text)
    if policy.contact:
        contact = f"+{policy.contact})"
        agent = f"{agent[:-1]}; {contact}" if agent.endswith(")") else f"{agent} ({contact}"
    return HttpSettings(
        user_agent=agent,
        site=Pace(connections, delay, jitter),
        loopback_site=Pace(loopback_connections, loopback_delay, jitter),
        connections=read("CONCURRENT_REQUESTS", integer(1, 10_000)),
        timeout_seconds=read("DOWNLOAD_TIMEOUT", number(zero=False)),
        retries=read("RETRY_TIMES", integer(0)) if read("RETRY_ENABLED", boolean) else 0,
        max_redirects=read("REDIRECT_MAX_TIMES", integer(0)),
        max_body_bytes=read("DOWNLOAD_MAXSIZE", integer(0)) or _UNLIMITED,
        verify_tls=read("DOWNLOAD_VERIFY_CERTIFICATES", boolean),
        cookies=read("COOKIES_ENABLED", boolean),
        commit_seconds=read("CRAWLERLAB_COMMIT_SECONDS", number(zero=False)),
        visit_header=settings.get("CRAWLERLAB_VISIT_HEADER"),
    )
