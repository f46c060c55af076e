"""Reads the link rules from `SPIDER_MIDDLEWARES`, and checks that our own components are on."""

import logging
from collections.abc import Iterable

from scrapy.settings import BaseSettings

from crawlerlab import settings as project
from crawlerlab.errors import InputError, load_class
from crawlerlab.frontier.rules import LinkRule

logger = logging.getLogger(__name__)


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
