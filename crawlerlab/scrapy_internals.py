"""Every use of a name that Scrapy does not promise to keep."""

from scrapy.core.engine import ExecutionEngine


def wake(engine: ExecutionEngine) -> None:
    """Make the engine ask the scheduler now. Left alone, it would sleep for five seconds."""
    if engine._slot:
        engine._slot.nextcall.schedule()


def lift_download_limit(engine: ExecutionEngine) -> None:
    """The pacer keeps `CONCURRENT_REQUESTS`. The downloader would free a connection later."""
    engine.downloader.total_concurrency = 0


def is_closing(engine: ExecutionEngine) -> bool:
    """Whether the spider is being closed. No signal says so until all downloads have ended."""
    return engine._slot is None or engine._slot.closing is not None


async def process_item(engine: ExecutionEngine, item: object) -> None:
    """Send an item through the pipelines and feeds, outside any callback."""
    scraper = engine.scraper
    try:
        await scraper.start_itemproc_async(item, response=None)
    finally:
        # A closing scraper waits for its items, but looks again only after a response.
        if scraper.slot and scraper.slot.closing and not scraper.slot.closing.called:
            scraper._check_if_closing()
