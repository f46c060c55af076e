"""A crawl against the network, as plain asyncio code. Scrapy carries the requests that it makes."""
