"""The exporter behind `-O FILE.csv`."""

import json
from typing import Any

from scrapy.exporters import CsvItemExporter

from crawlerlab.files.writing import inert


class InertCsvItemExporter(CsvItemExporter):
    """Writes nested values as JSON, and crawled text so that no spreadsheet runs it."""

    def serialize_field(self, field: Any, name: str, value: Any) -> Any:
        value = field["serializer"](value) if "serializer" in field else value
        is_nested = isinstance(value, dict | list | tuple)
        return json.dumps(value, ensure_ascii=False, default=str) if is_nested else inert(value)
