"""Reads the user's filter lists and map of companies, and looks requests up in them."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from itertools import filterfalse
from pathlib import Path
from typing import Any

from crawlerlab.errors import InputError, require
from crawlerlab.inputs import cells
from crawlerlab.inputs.textfiles import read_text
from crawlerlab.web.urls import as_http, host_of, resolve

# Chromium's names for kinds of request, where the Adblock syntax has others.
_KINDS = {"document": "sub_frame", "fetch": "xhr", "eventsource": "xhr", "texttrack": "media"}
_DOMAIN = re.compile(r"(?:\w+://)?(?:\*?\.)?((?:[\w-]+\.)+[\w-]+|localhost)\.?(?::\d+)?/?")
_NOT_A_LIST = re.compile(r'\s*(<!doctype|<html|<\?xml|\{|\[\s*[{"])', re.I)
_HOSTS_LINE = re.compile(r"(0\.0\.0\.0|127\.0\.0\.1)\s+\S")


class TrackerLists:
    """Holds the files that `filter_lists` and `entities` name. Either may be left out."""

    def __init__(self, filter_lists: Sequence[str] = (), entities: str | None = None) -> None:
        self._engine = _read_filters(filter_lists) if filter_lists else None
        self._companies = _read_companies(entities) if entities else {}
        files = {"filter_lists": filter_lists, "entities": [entities] if entities else []}
        self.hashes = {name: [*map(_hashed, paths)] for name, paths in files.items() if paths}
        """For the manifest: the name and SHA-256 of each option's files."""

    def filter_of(self, url: str, frame: str, kind: str) -> str | None:
        """Return the rule that would block a request, unless an exception lets it pass."""
        if self._engine is None:
            return None
        result = self._engine.check_network_urls(url, frame, _KINDS.get(kind, kind))
        return str(result.filter) if result.matched else None

    def entity_of(self, url: str) -> str | None:
        """Return the company of a URL's host, or else of the nearest domain above it."""
        host = host_of(as_http(url)).removesuffix(".") if self._companies else ""
        while host and host not in self._companies:
            host = host.partition(".")[2]
        return self._companies.get(host)


def _hashed(name: str) -> dict[str, str]:
    path = Path(name).expanduser()
    return {"file": path.name, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}


def _read_filters(paths: Sequence[str]) -> Any:
    adblock = require("adblock", extra="lists", purpose="filter_lists")
    rules = adblock.FilterSet(debug=True)  # or a match would not name its rule
    for path in paths:
        text = read_text(path, "filter list")
        lines = [line.strip() for line in text.splitlines()]
        has_rules = any(line and not line.startswith(("!", "[", "#")) for line in lines)
        if _NOT_A_LIST.match(text) or not has_rules:
            raise InputError(
                f"The filter list {path} holds no rules in Adblock syntax. "
                "Name a plain list, such as easyprivacy.txt."
            )
        for syntax, part in (("hosts", filter), ("standard", filterfalse)):
            rules.add_filter_list("\n".join(part(_HOSTS_LINE.match, lines)), format=syntax)
    return adblock.Engine(rules, optimize=False)  # optimising would fuse rules


def _read_companies(path: str) -> dict[str, str]:
    text = read_text(path, "map of companies")
    if text.lstrip().startswith(("{", "[")):
        try:
            pairs = list(_json_pairs(json.loads(text)))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not valid JSON ({error}). Download it again.") from None
    else:
        pairs = list(_table_pairs(text, path))
    companies: dict[str, str] = {}
    for written, company in pairs:
        if (domain := _domain(written)) and company:
            companies.setdefault(domain, " ".join(company.split()))
    if not companies:
        raise InputError(
            f"{path} maps no domain to a company. Give Disconnect's or DuckDuckGo's JSON, "
            "or a CSV file with a domain and a company on each line."
        )
    return companies


def _domain(written: str) -> str | None:
    match = _DOMAIN.fullmatch(written.strip())
    url = match and resolve(f"http://{match[1]}/")
    return host_of(url) if url else None


def _json_pairs(data: Any) -> Iterator[tuple[str, str]]:
    """Yield (domain, company) from any of the public formats."""
    if not isinstance(data, dict):
        return
    if isinstance(categories := data.get("categories"), dict):  # Disconnect's services
        groups = (each for each in categories.values() if isinstance(each, list))
        for services in (each for group in groups for each in group if isinstance(each, dict)):
            for company, homes in services.items():
                for domains in homes.values() if isinstance(homes, dict) else ():
                    yield from _owned(domains, company)
        return
    entries = data.get("entities", data)
    for key, value in entries.items() if isinstance(entries, dict) else ():
        if isinstance(value, str):
            yield key, value
        elif not isinstance(value, dict):
            yield from _owned(value, key)
        elif isinstance(company := value.get("entityName"), str):  # DuckDuckGo's domain map
            yield key, company
        else:  # the entities of Disconnect or DuckDuckGo
            for field in ("resources", "properties", "domains"):
                yield from _owned(value.get(field), key)


def _owned(domains: object, company: str) -> Iterator[tuple[str, str]]:
    if isinstance(domains, list):
        yield from ((domain, company) for domain in domains if isinstance(domain, str))


def _table_pairs(text: str, path: str) -> Iterator[tuple[str, str]]:
    """Yield (domain, company) from two columns in either order, with or without a heading."""

    def score(rows: list[list[str]], delimiter: str) -> tuple[int, ...]:
        pairs = sum(len(row) > 1 and any(map(_domain, row[:2])) for row in rows)
        return pairs, delimiter != " "

    lines = list(enumerate(text.splitlines(keepends=True), start=1))
    delimiter, _ = cells.find_delimiter(lines[:200], score)
    rows = [(number, [*filter(None, row)]) for number, row in cells.clean_rows(lines, delimiter)]
    rows = [(number, row) for number, row in rows if any(map(_domain, row[:2]))]
    first, second = (sum(any(map(_domain, row[n : n + 1])) for _, row in rows) for n in (0, 1))
    for number, row in rows:
        if len(row) < 2:
            raise InputError(f"Line {number} of {path} has no company. Add one, or delete it.")
        if second > first:
            yield row[1], row[0]
        else:
            yield row[0], " ".join(row[1:]) if delimiter == " " else row[1]
