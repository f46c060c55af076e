"""Site lists, opt-out lists and start URLs, and choosing the part of a list to crawl."""

from crawlerlab.inputs.sitelists.entries import Entry, parse_entry
from crawlerlab.inputs.sitelists.reading import OptOut, read_opt_out, read_site_list, read_urls
from crawlerlab.inputs.sitelists.selection import Strata, parse_strata, select

__all__ = [
    "Entry",
    "OptOut",
    "Strata",
    "parse_entry",
    "parse_strata",
    "read_opt_out",
    "read_site_list",
    "read_urls",
    "select",
]
