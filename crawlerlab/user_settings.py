"""Finds the Scrapy settings and components that a user has set, and which can shape a run."""

import json
import logging
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings

from crawlerlab import settings as project
from crawlerlab.errors import InputError, load_class
from crawlerlab.frontier.rules import LinkRule
from crawlerlab.inputs.options import as_text
from crawlerlab.inputs.values import secret
from crawlerlab.web.masking import Secrets, is_secret_name, secrets_in

logger = logging.getLogger(__name__)

# Each of these is a list of names, in which * stands for any text.
COMPONENTS = "ADDONS* DOWNLOAD_HANDLERS* *ER_MIDDLEWARES* EXTENSIONS* ITEM_PIPELINES*"
SHAPING = f"""{COMPONENTS} AUTOTHROTTLE_ENABLED AUTOTHROTTLE_*_DELAY AUTOTHROTTLE_TARGET_CONCURRENCY
    CONCURRENT_REQUESTS CONCURRENT_REQUESTS_PER_DOMAIN COOKIES_ENABLED CRAWLERLAB_CHROMIUM
    CRAWLERLAB_PARSE_*
    CRAWLERLAB_VISIT_HEADER DEFAULT_REQUEST_HEADERS DEPTH_LIMIT DOWNLOADER DOWNLOAD_DELAY*
    DOWNLOAD_MAXSIZE DOWNLOAD_SLOTS DOWNLOAD_TIMEOUT DOWNLOAD_VERIFY_CERTIFICATES DUPEFILTER_CLASS
    HTTPCACHE_* HTTPPROXY_* ITEM_PROCESSOR METAREFRESH_ENABLED PLAYWRIGHT_LAUNCH_OPTIONS
    PLAYWRIGHT_MAX_CONTEXTS RANDOMIZE_DOWNLOAD_DELAY REDIRECT_ENABLED REDIRECT_MAX_TIMES
    REQUEST_FINGERPRINTER_CLASS RETRY_ENABLED RETRY_HTTP_CODES RETRY_TIMES SCHEDULER SPIDER_MODULES
    URLLENGTH_LIMIT USER_AGENT CRAWLERLAB_AUTOCONSENT"""
NEUTRAL = """ASYNCIO_EVENT_LOOP AWS_* BOT_NAME CLOSESPIDER_* COMMANDS_MODULE CONCURRENT_ITEMS
    CRAWLERLAB_* DEFAULT_DROPITEM_LOG_LEVEL DEFAULT_ITEM_CLASS DOWNLOADER_STATS EDITOR FEEDS FEED_*
    FILES_STORE* FORCE_CRAWLER_PROCESS FTP_* GCS_* IMAGES_STORE* LOG_* LOGSTATS_INTERVAL MAIL_*
    MEMDEBUG_* MEMUSAGE_* NEWSPIDER_MODULE PERIODIC_LOG_* PROJECT PYTHON_SHELL REMOTE_CONTROL_*
    SCRAPER_SLOT_* SETTINGS_MODULE SPIDER_CONTRACTS* SPIDER_LOADER_* STATS_CLASS STATS_DUMP
    STATSMAILER_RCPTS TELNETCONSOLE_* TEMPLATES_DIR TWISTED_REACTOR* WARN_ON_GENERATOR_*"""
"""These work as in any project, and leave a finished run as it is. Options are in the policy."""
IGNORED = {
    "ROBOTSTXT_*": "robots.txt is obeyed, as crawlerlab, unless you give -a robots=ignore.",
    "HTTPAUTH_*": "Use -a auth=USER:PASSWORD, which is sent to the target alone.",
    "JOBDIR SCHEDULER_*_QUEUE": "The run file holds the queue: run the same command to resume.",
    "DEPTH_PRIORITY *_PRIORITY_ADJUST": "Choose the order with -a strategy.",
    "CRAWLSPIDER_FOLLOW_LINKS": "Use -a max_depth to follow fewer links.",
    "CONCURRENT_REQUESTS_PER_IP": "Use CONCURRENT_REQUESTS_PER_DOMAIN with -a pace_by=address.",
    "HTTPERROR_*": "Every answer is recorded. Select by the status column of the pages view.",
    "REFERER_ENABLED REFERRER_POLIC*": "Use DEFAULT_REQUEST_HEADERS to send a Referer.",
    "COMPRESSION_ENABLED": "Set Accept-Encoding in DEFAULT_REQUEST_HEADERS.",
    "METAREFRESH_IGNORE_TAGS METAREFRESH_MAXDELAY": "Use METAREFRESH_ENABLED.",
    "RETRY_EXCEPTIONS DOWNLOAD_FAIL_ON_DATALOSS": "Use RETRY_TIMES for transfers that break off.",
    "DOWNLOAD_WARNSIZE": "Use DOWNLOAD_MAXSIZE, or the bytes column of the pages view.",
    "DNS_* DNSCACHE_* TWISTED_DNS_RESOLVER REACTOR_THREADPOOL_MAXSIZE": (
        "The network guard looks up names itself. Use -a network and DOWNLOAD_TIMEOUT."
    ),
    "DOWNLOAD_BIND_ADDRESS DOWNLOAD_TLS_* DOWNLOADER_CLIENT* HTTP2_* HTTPX_*": (
        "The network guard makes the connections. Use DOWNLOAD_VERIFY_CERTIFICATES or a proxy."
    ),
    "AUTOTHROTTLE_DEBUG COOKIES_DEBUG DUPEFILTER_DEBUG SCHEDULER_DEBUG DEPTH_STATS_VERBOSE"
    " RETRY_GIVE_UP_LOG_LEVEL": "Use -L DEBUG, or the pages and skipped views of the run file.",
    "PLAYWRIGHT_*": "Use -a render=true, with PLAYWRIGHT_LAUNCH_OPTIONS.",
}
"""The settings that have no effect on our spiders, each with what to use instead."""

_LIST_WITH_VARIABLE = re.compile(r"(^|,)env:\w+,|,env:\w+$")
_SECRET_TEXT = re.compile(
    r"(//|^(?!mailto)[\w.-]+:)[^/@\s]+@|//[^/:\s]+:(?!\d+/)\S+@"
    r"|(key|token|secret|password)=|^(Bearer|Basic) ",
    re.IGNORECASE,
)


class SecretText(str):
    """Is the value of a secret setting. Scrapy logs settings by their `repr`, so that hides it."""

    def __repr__(self) -> str:
        return "'(secret)'"


class _SecretJson(SecretText):
    """Is a setting that was given as JSON and holds a secret. `value` marks which parts do."""

    value: Any


def is_among(name: str, names: str) -> bool:
    return re.fullmatch("|".join(names.split()).replace("*", ".*"), name) is not None


def is_unknown(name: str) -> bool:
    """Tell whether a setting is the user's own, which only a component of theirs can read."""
    return not (is_among(name, f"{SHAPING} {NEUTRAL}") or advice_for(name))


def advice_for(name: str) -> str | None:
    """Return what to use instead of a setting that never has an effect."""
    found = (advice for names, advice in IGNORED.items() if is_among(name, names))
    return None if is_among(name, SHAPING) else next(found, None)


def chosen_values(settings: BaseSettings) -> dict[str, Any]:
    """Return the settings that the user has set. Of a table of ours, only the changes count."""
    chosen = {}
    for name in sorted(filter(lambda name: isinstance(name, str), settings)):
        priority = (settings.getpriority(name) or 0) - SETTINGS_PRIORITIES["project"]
        value, ours = settings[name], getattr(project, name, None)
        if isinstance(ours, dict):
            value = {k: v for k, v in settings.getdict(name).items() if ours.get(k, ...) != v}
            is_chosen = bool(value)
        elif name.endswith("_BASE") and name in vars(default_settings):
            is_chosen = priority >= 0  # `install_defaults` prunes these at a low priority
        else:
            is_chosen = priority > 0 or (priority == 0 and (ours is None or value != ours))
        if is_chosen:
            chosen[name] = value
    return chosen


def chosen_settings(settings: BaseSettings) -> dict[str, str]:
    """Return the user's settings that can shape the result, as text for `-s`, without secrets.

    A component of the user's may read any setting, even one that Scrapy or our spiders ignore.
    """
    chosen = chosen_values(settings)
    has_components = any(is_among(name, COMPONENTS) for name in chosen)
    return {
        name: _as_argument(_map_texts(name, _plain(value), _hide), isinstance(value, str))
        for name, value in chosen.items()
        if is_among(name, SHAPING)
        or (not is_among(name, NEUTRAL) and (has_components or not advice_for(name)))
    }


def read_secrets(settings: BaseSettings) -> None:
    """Replace each `env:NAME` in the user's settings by that variable, and mark the secrets."""
    for name, value in chosen_values(settings).items():
        if _takes_secrets(name):
            before, after = _plain(value), _map_texts(name, _plain(value), _reveal)
            if after != before or isinstance(after, SecretText):
                if isinstance(value, str) and not isinstance(after, str):  # it was given as JSON
                    marked, after = after, _SecretJson(json.dumps(after))
                    after.value = marked
                settings.set(name, after, (settings.getpriority(name) or 0) + 1)


def move_secrets(given: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """Return settings for `-s` with `env:NAME` in place of each secret, and those variables."""
    variables: dict[str, str] = {}

    def move(path: str, text: str) -> str:
        if _LIST_WITH_VARIABLE.search(text):
            return ",".join(move(path, item) for item in text.split(","))
        if re.fullmatch(r"env:\w+", text) or not _is_secret(path, text):
            return text
        variables[name := f"SETTING_{len(variables)}_{path}"] = text
        return f"env:{name}"

    settings = dict(given)
    for name in filter(_takes_secrets, given):
        before = _plain(given[name])
        if (after := _map_texts(name, before, move)) != before:
            settings[name] = after if isinstance(after, str) else json.dumps(after)
    return settings, variables


def _takes_secrets(name: str) -> bool:
    return not name.startswith("CRAWLERLAB_") and not is_among(name, COMPONENTS)


def _reveal(path: str, text: str) -> str:
    if _LIST_WITH_VARIABLE.search(text):  # a list, as `-s` spells it
        return SecretText(",".join(_reveal(path, item) for item in text.split(",")))
    if not re.fullmatch(r"env:\w+", text):
        return text if _hide(path, text) == text else SecretText(text)
    try:
        return SecretText(secret(text))
    except ValueError as error:
        raise InputError(f"Bad value for {path}. It {error}") from None


def default_header_secrets(settings: BaseSettings) -> Secrets:
    """Return the values in DEFAULT_REQUEST_HEADERS that look secret."""
    headers = [
        (name, value)
        for name, value in settings.getdict("DEFAULT_REQUEST_HEADERS").items()
        if isinstance(value, str) and _is_secret(name.upper().replace("-", "_"), value)
    ]
    return Secrets(secrets_in(headers))


def _is_secret(path: str, text: str) -> bool:
    """Tell whether a text looks secret, by itself or by the name under which it stands."""
    is_plain = path in f"{SHAPING} HTTPPROXY_AUTH_ENCODING".split()
    by_name = is_secret_name(path) and not is_plain
    return bool(text and (by_name or isinstance(text, SecretText) or _SECRET_TEXT.search(text)))


def _hide(path: str, text: str) -> str:
    return f"env:{path}" if _is_secret(path, text) else text


def _map_texts(path: str, value: Any, change: Callable[[str, str], str]) -> Any:
    """Apply `change` to each text in a value. Its path is fit to name an environment variable."""
    path = re.sub(r"\W", "_", path, flags=re.ASCII).upper()
    if isinstance(value, dict):
        return {key: _map_texts(f"{path}_{key}", item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_texts(f"{path}_{n}", item, change) for n, item in enumerate(value)]
    # A password may be all digits, but the number beside a component is its place.
    is_number = type(value) is int and not is_among(path, COMPONENTS)
    if is_number and change is not _reveal and _is_secret(path, str(value)):
        return change(path, str(value))
    return change(path, value) if isinstance(value, str) else value


def _plain(value: Any) -> Any:
    """Return a value as JSON would hold it, with a class as its import path."""
    if isinstance(value, _SecretJson):
        return value.value
    if isinstance(value, dict | BaseSettings):
        return {str(_plain(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        items = [_plain(item) for item in value]
        return items if isinstance(value, list | tuple) else sorted(items, key=str)
    if type(value) is str and value.lstrip().startswith(("{", "[")):
        try:
            return json.loads(value)
        except ValueError:
            return value
    if value is None or isinstance(value, str | int | float):
        return value
    if hasattr(value, "__qualname__"):
        return f"{value.__module__}.{value.__qualname__}"
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _as_argument(value: Any, was_text: bool) -> str:
    items = value if isinstance(value, list) else [] if value is None else [value]
    if any(isinstance(item, dict | list) for item in items) or (was_text and items is value):
        return json.dumps(value)
    return ",".join(map(as_text, items))


def link_rules(settings: BaseSettings) -> tuple[str, ...] | None:
    """Return the paths of the link rules in order, or None if the user has changed none."""
    table = _table(settings, "SPIDER_MIDDLEWARES")
    if table == project.SPIDER_MIDDLEWARES:
        return None
    enabled = _enabled(settings, "SPIDER_MIDDLEWARES")
    return tuple(path for path in reversed(enabled) if issubclass(enabled[path], LinkRule))


def check_components(settings: BaseSettings, name: str, needed: Iterable[type]) -> None:
    """Refuse a table in which a component that every run needs is switched off."""
    enabled = _enabled(settings, name).values()
    for component in needed:
        if not any(issubclass(found, component) for found in enabled):
            raise InputError(
                f"{name} switches off {component.__name__}, without which no visit can be "
                "recorded. Enable it again. To leave items out of a feed, use its item_classes."
            )


def warn_of_request_middlewares(settings: BaseSettings) -> None:
    """Warn once of the user's spider middlewares that look for requests, since none will come."""
    hooks = ("process_spider_output", "process_spider_output_async", "process_start")
    foreign = [
        path
        for path, found in _enabled(settings, "SPIDER_MIDDLEWARES").items()
        if not project.SPIDER_MIDDLEWARES.get(path) and any(hasattr(found, h) for h in hooks)
    ]
    if foreign:
        logger.warning(
            "%s will see no Request and no item, since links go straight to the frontier. To "
            "choose links, subclass crawlerlab.middlewares.LinkMiddleware and override keep(). "
            "To change requests, use a downloader middleware, and for items a pipeline.",
            " and ".join(foreign),
        )


def _table(settings: BaseSettings, name: str) -> dict[str, int | None]:
    """Lay the user's table over ours. Scrapy lets a class stand for its path."""
    given = {_path(key): order for key, order in settings.getdict(name).items()}
    return {**getattr(project, name), **given}


def _path(key: object) -> str:
    return f"{key.__module__}.{key.__qualname__}" if isinstance(key, type) else str(key)


def _enabled(settings: BaseSettings, name: str) -> dict[str, type]:
    """Load the components of a table that are on, from the lowest number to the highest."""
    orders = {path: order for path, order in _table(settings, name).items() if order is not None}
    if bad := [path for path, order in orders.items() if not isinstance(order, int | float)]:
        raise InputError(f"{name} must give {bad[0]} a number, such as 500, or None.")
    classes = {_path(key): key for key in settings.getdict(name) if isinstance(key, type)}
    return {
        path: classes.get(path) or load_class("component", path, {}, object)
        for path in sorted(orders, key=orders.__getitem__)
    }
