"""Reads the watch list. Every mistake is reported with its watch and its key."""

import base64
import dataclasses
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes

from crawlerlab.errors import InputError, suggest
from crawlerlab.inputs import values
from crawlerlab.inputs.textfiles import read_text
from crawlerlab.inputs.toml import parse_toml
from crawlerlab.inputs.userinfo import split_userinfo
from crawlerlab.watch.alerts.channels import AlertChannel
from crawlerlab.watch.options import Watch

WATCH_KEYS = {key.name: key.metadata["read"] for key in dataclasses.fields(Watch) if key.metadata}
_LIST_KEYS = {"feed": values.string, "checks_per_day": values.number(0.01)}
_TOP_KEYS = {key: read for key, read in WATCH_KEYS.items() if key not in ("url", "name")}


@dataclass(frozen=True)
class WatchList:
    """Holds a watch list that has been read and checked."""

    watches: tuple[Watch, ...] = ()
    defaults: Watch = dataclasses.field(default_factory=lambda: Watch(""))
    """The keys at the top of the file, as a watch without a URL."""
    feed: Path | None = None
    checks_per_day: float | None = None

    @property
    def channels(self) -> list[AlertChannel]:
        """Every channel that the list names, once."""
        own = (channel for watch in self.watches for channel in watch.notify)
        return list(dict.fromkeys([*self.defaults.notify, *own]))


def load(path: Path) -> WatchList:
    return parse(read_text(path, "watch list"), path)


def parse(text: str, path: Path) -> WatchList:
    document = parse_toml(text, path)
    tables = document.pop("watch", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"{path}: watch must be a list of tables. Begin each with [[watch]].")
    if "url" in document:
        raise InputError(f"{path}: url stands outside a watch. Put a line [[watch]] above it.")
    defaults = _read_keys(document, {**_TOP_KEYS, **_LIST_KEYS, "watch": list}, str(path))
    feed, budget = defaults.pop("feed", None), defaults.pop("checks_per_day", None)
    if feed and not feed.endswith((".atom", ".xml")):
        raise InputError(f'{path}: feed must end in .atom or .xml, such as "changes.atom".')
    watches = [
        read_watch(table, f"{path}, watch {number}", defaults)
        for number, table in enumerate(tables, 1)
    ]
    return WatchList(
        _labelled(watches, path),
        Watch("", **defaults),
        path.parent / Path(feed).expanduser() if feed else None,
        budget,
    )


def read_watch(table: Mapping[str, Any], place: str, defaults: Mapping[str, Any]) -> Watch:
    if misplaced := sorted(table.keys() & _LIST_KEYS):
        raise InputError(f"{place}: {misplaced[0]} belongs at the top, above the first [[watch]].")
    keys = {**defaults, **_read_keys(table, WATCH_KEYS, place)}
    if "url" not in keys:
        raise InputError(
            f'{place}: url is missing. Add a line such as url = "https://example.org".'
        )
    login, keys["url"] = split_userinfo(keys["url"])
    if login is not None:
        # As a header, the password stays out of the history, the log and the alerts.
        pair = unquote_to_bytes(login if ":" in login else f"{login}:")
        header = ("Authorization", f"Basic {base64.b64encode(pair).decode()}")
        keys["headers"] = (*keys.get("headers", ()), header)
    watch = Watch(**keys)
    if conflict := _conflict(watch):
        raise InputError(f"{place}: {conflict}")
    return watch


def _read_keys(
    table: Mapping[str, Any], readers: Mapping[str, values.Parser], place: str
) -> dict[str, Any]:
    keys = {}
    for key, value in table.items():
        if key not in readers:
            raise InputError(f"{place}: unknown key {key!r}. {suggest(key, readers)}")
        try:
            keys[key] = readers[key](value)
        except ValueError as error:
            raise InputError(f"{place}: {key} {error}") from None
    return keys


def _conflict(watch: Watch) -> str | None:
    if not watch.kinds:
        return 'kinds is empty, so nothing would count. The default is ["content"].'
    if watch.min_every > watch.max_every:
        return "min_every is longer than max_every. Change one of them."
    if watch.threshold >= 1 and watch.score != "johnson":
        return "threshold must be below 1, or no change would pass it. For 5%, write 0.05."
    if len({selector.language == "json" for selector in watch.select}) > 1:
        return "select mixes a JSON path with CSS or XPath. Make two watches."
    if watch.filters and (watch.select or watch.remove or watch.needs_tree):
        return "filters work on the source, without select, remove or kinds of markup change."
    if watch.body and watch.method != "post":
        return 'body is sent only with method = "post". Add that.'
    if watch.method == "post" and (watch.needs_browser or watch.crawl != "page"):
        return "a POST is one request, without render or crawl. Leave those out."
    return None


def _labelled(watches: list[Watch], path: Path) -> tuple[Watch, ...]:
    names: Counter[str] = Counter()
    for number, watch in enumerate(watches, 1):
        if watch.name and names[watch.name]:
            raise InputError(f"{path}, watch {number}: name {watch.name!r} is already taken.")
        names[watch.name] += 1
    uses = Counter(watch.url for watch in watches if not watch.name)
    labelled = []
    for watch in watches:
        label = watch.name
        if not label:
            shared = uses[watch.url] > 1 and watch.select
            label = f"{watch.url} [{watch.selection}]" if shared else watch.url
            names[label] += 1
            label += f" ({names[label]})" if names[label] > 1 else ""
        labelled.append(dataclasses.replace(watch, label=label))
    return tuple(labelled)
