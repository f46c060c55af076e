"""An ordinary Scrapy spider that gets crawlerlab's order, budget and duplicate filter.

scrapy runspider examples/own_spider.py -a start=URL -O titles.jsonl
"""

import scrapy


class TitleSpider(scrapy.Spider):
    name = "titles"
    custom_settings = {
        "ADDONS": {"crawlerlab.addon.Addon": 0},
        "CRAWLERLAB_STRATEGY": "dfs",
        "CRAWLERLAB_MAX_PAGES": 20,
    }

    def __init__(self, start: str, **options):
        super().__init__(**options)
        self.start_urls = [start]

    def parse(self, response):
        yield {"url": response.url, "title": response.css("title::text").get()}
        yield from response.follow_all(css="a[href^='/']")
