"""What a spider needs in order to render: checked before the crawl, and started during it."""

import os
from typing import Any

from scrapy.crawler import Crawler

from crawlerlab.browser.chromium import find_chromium
from crawlerlab.fetch.network import Network


class Setup:
    """Raises `InputError` if the extra or Chromium is missing."""

    def __init__(self, crawler: Crawler, network: Network) -> None:
        name = "CRAWLERLAB_CHROMIUM"
        chromium = find_chromium(crawler.settings.get(name) or os.environ.get(name))
        from crawlerlab.browser.context import waits_of
        from crawlerlab.browser.process import Browser

        self.browser = Browser(crawler, chromium)
        self.open_sites = crawler.settings.getint("PLAYWRIGHT_MAX_CONTEXTS") or min(
            2 * (os.cpu_count() or 1), 16
        )
        """Each holds a tab, and so a process of some 150 MB."""
        self.notes: dict[str, Any] = {
            "version": chromium.version,
            "viewport": network.policy.viewport,
            "waits": vars(waits_of(network)),
        }
