"""Packs a spider for the further processes of `workers`, and refuses what they cannot share."""

import logging
import pickle
import re
import sys

from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings

from crawlerlab import scrapy_internals
from crawlerlab.errors import InputError
from crawlerlab.live.team import Team
from crawlerlab.policy import Policy
from crawlerlab.policy_file import POLICY
from crawlerlab.settings import ITEM_PIPELINES
from crawlerlab.user_settings import chosen_settings

logger = logging.getLogger(__name__)

_COUNTS = ("ITEMCOUNT", "PAGECOUNT", "ERRORCOUNT", "PAGECOUNT_NO_ITEM", "TIMEOUT_NO_ITEM")


def make_team(crawler: Crawler, policy: Policy, options: dict[str, object]) -> Team | None:
    """Return None if one process is to do it all. Call it while the spider is being made."""
    if policy.workers == 1:
        return None
    if not policy.sites:
        logger.warning("No effect: workers. It shares out a list, and one site has one process.")
        return None
    _check_settings(crawler.settings)
    import cloudpickle  # it carries classes that a script or a notebook has defined

    paths = repr((policy.recorded(), chosen_settings(crawler.settings)))
    named, script = re.findall(r"__main__[.:](\w+)", paths), vars(sys.modules["__main__"])
    classes = {name: script[name] for name in named if name in script}
    # A worker may start hours later, so it gets the values of a policy file and not its name.
    arguments = scrapy_internals.spider_arguments(crawler) | options | {POLICY: "none"}
    try:
        job = cloudpickle.dumps((crawler.spidercls, crawler.settings, arguments, classes))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(f"Cannot hand the spider to workers: {error}. Use workers=1.") from None
    return Team(job, lambda name, count: crawler.stats.inc_value(name, count))


def _check_settings(settings: BaseSettings) -> None:
    if settings.getdict("FEEDS"):
        raise InputError(
            "workers cannot share a feed. Leave out -o, -O and FEEDS, and use `crawlerlab export` "
            "on the run file."
        )
    pipelines = settings.getdict("ITEM_PIPELINES")
    if any(order is not None for path, order in pipelines.items() if path not in ITEM_PIPELINES):
        raise InputError(
            "With workers, a pipeline of yours would see only some of the items. Use workers=1, "
            "or record your values by overriding the spider's measure()."
        )
    for name in (f"CLOSESPIDER_{count}" for count in _COUNTS):
        if settings.getint(name):
            raise InputError(f"{name} would count only one of the workers. Use max_pages or top.")
    if settings.getbool("HTTPCACHE_ENABLED") and "Dbm" in str(settings["HTTPCACHE_STORAGE"]):
        raise InputError("workers cannot share a DBM cache. Leave HTTPCACHE_STORAGE out.")
