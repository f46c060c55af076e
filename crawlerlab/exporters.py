"""The exporter behind `-O FILE.csv`, and the storage of feeds in local files."""

import io
import json
import logging
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any

from scrapy import Spider
from scrapy.exporters import CsvItemExporter
from scrapy.extensions.feedexport import FileFeedStorage
from scrapy.utils.defer import deferred_from_coro

from crawlerlab.files.writing import inert

logger = logging.getLogger(__name__)


class InertCsvItemExporter(CsvItemExporter):
    """Writes nested values as JSON, and crawled text so that no spreadsheet runs it."""

    def serialize_field(self, field: Any, name: str, value: Any) -> Any:
        value = field["serializer"](value) if "serializer" in field else value
        is_nested = isinstance(value, dict | list | tuple)
        return json.dumps(value, ensure_ascii=False, default=str) if is_nested else inert(value)


class StoppingFileStorage(FileFeedStorage):
    """Ends the crawl when its file cannot be written. Scrapy would log each item and go on."""

    def open(self, spider: Spider) -> IO[bytes]:
        stop = partial(self._stop, spider)
        try:
            Path(self.path).parent.mkdir(parents=True, exist_ok=True)
            return io.BufferedWriter(_FeedFile(self.path, self.write_mode, stop))
        except OSError as error:
            stop(error)
            return Path(os.devnull).open("wb")

    def _stop(self, spider: Spider, error: OSError) -> None:
        logger.error(
            "Cannot write the feed %s: %s. Free some disk space, or name another file.",
            self.path,
            error.strerror,
        )
        crawler = spider.crawler
        crawler.stats.inc_value(f"feedexport/failed_count/{type(self).__name__}")
        deferred_from_coro(crawler.engine.close_spider_async(reason="feed_error"))


class _FeedFile(io.FileIO):
    """A file that reports its first failure to `on_error`, and drops what follows."""

    def __init__(self, path: str, mode: str, on_error: Callable[[OSError], None]) -> None:
        super().__init__(path, mode)
        self._on_error = on_error
        self._has_failed = False

    def write(self, data: Any) -> int:
        if not self._has_failed:
            try:
                return super().write(data)
            except OSError as error:
                self._has_failed = True
                self._on_error(error)
        return len(data)
