"""The options that make sense for a spider that does its own fetching and parsing."""

from scrapy.crawler import Crawler

from crawlerlab.configuration import given_options
from crawlerlab.errors import InputError
from crawlerlab.frontier.components import checked
from crawlerlab.inputs.options import Trait
from crawlerlab.policy import OPTIONS, Policy, make_policy, options_with

SUPPORTED = options_with(Trait.ADDON)

# The spider has already chosen its links, and its project deals with robots.txt.
_DEFAULTS = {"scope": "all", "skip_extensions": (), "max_pages": None, "robots": "ignore"}


def read_policy(crawler: Crawler) -> Policy:
    """From the `CRAWLERLAB_*` settings, and from `-a`, which Scrapy turns into attributes."""
    attributes = vars(crawler.spider)
    arguments = {n: attributes[n] for n in SUPPORTED if isinstance(attributes.get(n), str)}
    given = given_options(crawler.settings, arguments)
    for name in given:
        if name in OPTIONS and name not in SUPPORTED:
            raise InputError(f"The add-on has no option {name}. Subclass MeasureSpider to use it.")
    return checked(make_policy(given, _DEFAULTS))
