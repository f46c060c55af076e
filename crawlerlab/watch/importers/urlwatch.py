"""Reads urlwatch's urls.yaml. Commands in it are never run, and never copied."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from crawlerlab.errors import InputError, require
from crawlerlab.watch.content.filters import FILTERS, parse_filter
from crawlerlab.watch.importers.jobs import ImportedJob, scalar, table, texts

_CARRIED = {
    *("name", "kind", "url", "navigate", "filter", "max_tries", "headers", "cookies"),
    *("method", "data", "enabled", "tags", "ignore_cached"),
}
_HARMLESS = {"user_visible_url", "diff_tool"}
_YAML_HINT = "Check that line for tabs, no-break spaces and text that needs quotes."
_SAME_ALERTS = {"sha1sum", "hexdump"}
"""As the last filter, these change how a difference looks, but not whether there is one."""


def read_urlwatch(text: str, path: Path) -> list[ImportedJob]:
    yaml = require("yaml", extra="watch", purpose="Reading a urlwatch list")
    try:
        documents = [document for document in yaml.safe_load_all(text) if document is not None]
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)  # The error's own text quotes the line.
        place = f", line {mark.line + 1}," if mark else ""
        raise InputError(
            f"{path}{place} is not the plain YAML that urlwatch reads. {_YAML_HINT}"
        ) from None
    sources = [job for doc in documents for job in (doc if isinstance(doc, list) else [doc])]
    if not any(table(source).keys() & {"url", "navigate", "command"} for source in sources):
        return []
    return [_convert(table(source)) for source in sources]


def _convert(source: dict[Any, Any]) -> ImportedJob:
    job = ImportedJob()
    job.set("name", scalar(source.get("name")) or None)
    if "command" in source:
        job.refusal = "it runs a command"
        return job
    job.set("url", scalar(source.get("url") or source.get("navigate")))
    job.set("tags", texts(source.get("tags")) or None)
    job.set("render", "navigate" in source or None)
    job.set("paused", source.get("enabled") is False or None)
    job.set("tries", source.get("max_tries") or 1)
    job.set("validators", False if source.get("ignore_cached") else None)
    data = source.get("data")
    fields = {scalar(name): texts(value) or "" for name, value in table(data).items()}
    body = None if data is None else urlencode(fields, doseq=True) or scalar(data)
    job.take_request(source, body, "GET" if data is None else "POST")
    for key, value in source.items():
        if key not in _CARRIED:
            job.leave_out(scalar(key), harmless=key in _HARMLESS or value in (None, False))
    _take_filters(job, list(_filters(source.get("filter"))))
    return job


def _filters(written: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(written, str):
        for part in written.split(","):
            name, _, argument = part.partition(":")
            yield name.strip(), argument or None
    elif written:
        for item in written if isinstance(written, list) else [written]:
            if isinstance(item, dict):
                yield from ((scalar(name), argument) for name, argument in item.items())
            else:
                yield scalar(item), None


def _take_filters(job: ImportedJob, filters: list[tuple[str, Any]]) -> None:
    """Carry the filters over, up to the first that we lack. Those after it expect its output."""
    if any(name == "shellpipe" for name, _ in filters):
        job.refusal = "its shellpipe filter runs a command"
        return
    if filters and filters[-1][0] in _SAME_ALERTS:
        job.leave_out(f"the filter {filters.pop()[0]}", harmless=True)
    kept: list[Any] = []
    for place, (name, argument) in enumerate(filters):
        if (written := _written(job, name, argument)) is None:
            if later := ", ".join(name for name, _ in filters[place + 1 :]):
                job.differences.append(f"the filters after it are left out ({later})")
            if not kept:  # the usual reading suits a PDF, a picture or JSON better than the source
                return
            break
        kept.append(written)
    job.set("filters", kept or ["source"])
    job.set("may_be_empty", True)


def _written(job: ImportedJob, name: str, argument: Any) -> Any:
    """Return a filter as the watch list spells it, or None if it cannot be had."""
    if name not in FILTERS or name == "source":
        job.differences.append(f"the filter {name} has no equivalent")
        return None
    if name.startswith("element-by-") and isinstance(argument, dict):
        argument = argument.get(name.rpartition("-")[2])
    method = table(argument).get("method", "re") if isinstance(argument, dict) else argument
    if name == "html2text" and (method not in (None, "re", "bs4") or len(table(argument)) > 1):
        job.differences.append(f"html2text by {scalar(method)} gives the visible text instead")
        argument = "blocks"
    if isinstance(argument, dict):
        argument = {scalar(key): _option(value) for key, value in argument.items()}
    written = name if argument in (None, {}) else {name: _option(argument)}
    try:
        parse_filter(written)
    except ValueError as error:
        if name in ("css", "xpath"):
            job.refusal = f"its filter {error}"
        job.differences.append(f"the filter {name} is left out, since it {error}".rstrip("."))
        return None
    return written


def _option(value: Any, levels: int = 2) -> Any:
    if isinstance(value, dict) and levels:
        return {scalar(key): _option(item, levels - 1) for key, item in value.items()}
    return value if isinstance(value, bool | int) else scalar(value)
