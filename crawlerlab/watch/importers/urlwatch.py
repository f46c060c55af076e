"""Reads urlwatch's urls.yaml. Commands in it are never run, and never copied."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crawlerlab.errors import InputError, require
from crawlerlab.watch.importers.jobs import ImportedJob, scalar, table

_KNOWN_KEYS = {
    *("name", "kind", "url", "navigate", "filter", "max_tries", "headers", "cookies"),
    *("method", "data", "enabled", "tags", "ignore_cached", "user_visible_url"),
}
_YAML_HINT = "Check that line for tabs, no-break spaces and text that needs quotes."
_TO_TEXT = {"html2text", "pdf2text", "jq", "format-json", "format-xml", "pretty-xml"}
_ONLY_LAYOUT = {"strip", "striplines", "beautify", "reverse", *_TO_TEXT}
_ELEMENT_SELECTORS = {
    "element-by-id": '[id="{}"]',
    "element-by-class": '[class="{}"]',
    "element-by-style": '[style="{}"]',
    "element-by-tag": "{}",
}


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
    job.set("render", "navigate" in source or None)
    job.set("paused", source.get("enabled") is False or None)
    job.set("tries", source.get("max_tries") or None)
    job.take_request(source, "data")
    job.differences += [
        f"{scalar(key)} has no equivalent" for key in source if key not in _KNOWN_KEYS
    ]
    filters = list(_filters(source.get("filter")))
    names = [name for name, _ in filters]
    for place, (name, argument) in enumerate(filters):
        _apply(job, name, argument, on_markup="html2text" in names[place:])
    if not _TO_TEXT.intersection(names):
        if job.keys.keys() & {"only_lines", "ignore_lines", "ignore"}:
            job.differences.append("its patterns now apply to the visible text, not to the source")
        else:
            job.compare_markup()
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


def _apply(job: ImportedJob, name: str, argument: Any, *, on_markup: bool) -> None:
    def main(key: str) -> str:
        return scalar(argument.get(key) if isinstance(argument, dict) else argument)

    if name == "shellpipe":
        job.refusal = "its shellpipe filter runs a command"
    elif name in ("css", "xpath"):
        prefix = "xpath:" if name == "xpath" else ""
        _narrow(job, prefix + main("path" if prefix else "selector"))
        if excluded := scalar(table(argument).get("exclude")):
            job.append("remove", prefix + excluded)
        extras = table(argument).keys() & {"skip", "maxitems", "namespaces"}
        job.differences += [f"{option} of {name} has no equivalent" for option in sorted(extras)]
    elif name in _ELEMENT_SELECTORS:
        _narrow(job, _ELEMENT_SELECTORS[name].format(main(name.rpartition("-")[2])))
    elif name == "jq":
        job.select_jq(main("query"))
    elif name == "sort":
        job.set("ignore_order", True)
    elif name in ("grep", "grepi", "re.sub"):
        if on_markup:
            job.differences.append(f"{name} worked on the source, and is left out")
        else:
            pattern = main("pattern" if name == "re.sub" else "re")
            _apply_pattern(job, name, pattern, scalar(table(argument).get("repl")))
    elif name not in _ONLY_LAYOUT:
        job.differences.append(f"the filter {name} has no equivalent")


def _narrow(job: ImportedJob, selector: str) -> None:
    if outer := job.keys.pop("select", None):
        job.differences.append("it selected twice; check the one selector that is left")
        if not any(part.startswith(("xpath:", "$")) for part in (outer[0], selector)):
            selector = f":is({outer[0]}) :is({selector})"
    job.append("select", selector)


def _apply_pattern(job: ImportedJob, name: str, pattern: str, replacement: str) -> None:
    if name == "grepi":
        job.append("ignore_lines", pattern)
    elif name == "grep":
        if earlier := job.keys.pop("only_lines", None):  # A line had to pass both.
            pattern = f"^(?=.*(?:{earlier[0]}))(?=.*(?:{pattern}))"
        job.append("only_lines", pattern)
    elif re.search(r"\\(\d|g<)", replacement):
        job.differences.append("a re.sub that keeps groups is left out")
    else:
        job.append("ignore", pattern)
        if replacement.strip() or re.search(r"\\n|\n|\(\?\w*s", pattern):
            job.differences.append("re.sub now only deletes its matches, within single lines")
