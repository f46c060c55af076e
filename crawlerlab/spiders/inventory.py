"""`crawlerlab crawl inventory`: every URL of a site, and every reference that it makes."""

from crawlerlab.policy import INVENTORY
from crawlerlab.spiders.measure import MeasureSpider


class InventorySpider(MeasureSpider):
    """Follows every link of a site and reads its sitemaps, with no page limit."""

    name = "inventory"
    defaults = INVENTORY
