"""The least that Scrapy can do: fetch a list of URLs and parse nothing."""

from pathlib import Path

from scrapy import Spider


class Floor(Spider):
    name = "floor"

    def __init__(self, urls, **options):
        super().__init__(**options)
        self.start_urls = Path(urls).read_text().split()

    def parse(self, response):
        pass
