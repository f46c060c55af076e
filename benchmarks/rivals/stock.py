"""Scrapy as its tutorial would have it: a CrawlSpider with a LinkExtractor."""

from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule


class Stock(CrawlSpider):
    name = "stock"
    allowed_domains = ["127.0.0.1"]
    rules = [Rule(LinkExtractor(), follow=True)]

    def __init__(self, url, **options):
        super().__init__(**options)
        self.start_urls = [url]
