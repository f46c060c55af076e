"""Crawlee's ParselCrawler, with its storage in memory. It needs an environment of its own."""

import asyncio
import logging
import sys

from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler
from crawlee.storage_clients import MemoryStorageClient


async def main(url):
    logging.disable()
    crawler = ParselCrawler(
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(
            min_concurrency=16, desired_concurrency=16, max_concurrency=16
        ),
        max_request_retries=0,
    )

    @crawler.router.default_handler
    async def follow(context):
        await context.enqueue_links(strategy="same-origin")

    await crawler.run([url])


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
