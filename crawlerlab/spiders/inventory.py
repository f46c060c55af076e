"""`crawlerlab crawl inventory`: every URL of a site, and every reference that it makes."""

from crawlerlab.policy import INVENTORY
from crawlerlab.spiders.measure import MeasureSpider


class InventorySpider(MeasureSpider):
    """A link crawl with sitemaps and no page limit."""

    name = "inventory"
    defaults = INVENTORY
