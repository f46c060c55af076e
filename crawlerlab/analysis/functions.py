"""The Python functions that the derived tables call from SQL."""

import json
import re
import sqlite3
from array import array
from collections import defaultdict, deque
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from crawlerlab.analysis import mirrors, tracking
from crawlerlab.analysis.issues import KINDS
from crawlerlab.live.folder import as_published
from crawlerlab.policy import Policy
from crawlerlab.similarity.sketch import originals
from crawlerlab.web import targets
from crawlerlab.web.domains import party_of
from crawlerlab.web.robots import says_noindex
from crawlerlab.web.urls import Folding, as_http, fragment_of, is_web, origin_of, resolve, target_of

LEAST_RESEMBLANCE = 0.8

_NOT_FOUND = re.compile(
    r"\b(?:page|file|article|product|post|item|content|document|url)(?: you\b[^.!?]{0,40})?"
    r" (?:(?:was |is )?not found|(?:could ?n[o'’]t|can ?n?[o'’]t) be found|does ?n[o'’]t exist"
    r"|no longer exists)"
    r"|\b(?:could ?n[o'’]t|can ?n?[o'’]t) find (?:that|this|the) page"
    r"|\bseite (?:wurde )?nicht gefunden|\bpage (?:introuvable|non trouvée)"
    r"|\bpágina (?:no|não) encontrada|\bpagina (?:non trovata|niet gevonden)"
    r"|\bnie znaleziono strony|\bстраница не найдена|ページが見つかりません|页面不存在|页面未找到",
    re.I,
)
_HINTS = (
    "404 found find exist gefunden trouv encontrada trovata gevonden znaleziono найдена 見つかり"
    " 不存在 未找到"
).split()
"""Each message holds one of these, which spares most pages the slow search."""
_ERROR_LABEL = re.compile(r"(?:error )?404(?: error)?(?:\W+not found)?|not(?:hing)? found", re.I)
_TITLE_SEPARATOR = re.compile(r" [-–—|·»] |: ")


def not_found_message(title: str | None, headings: str | None, opening: str) -> str | None:
    """Return the words with which a short page says that it does not exist, if it has any."""
    heading = (headings or "").partition("\n")[0].partition(" ")[2]
    if not any(map(f"{title} {heading} {opening}".lower().__contains__, _HINTS)):
        return None
    for text in (title or "", heading):
        parts = (part.strip(" .!") for part in _TITLE_SEPARATOR.split(text))
        if _NOT_FOUND.search(text) or any(map(_ERROR_LABEL.fullmatch, parts)):
            return text
    return match[0] if (match := _NOT_FOUND.search(opening)) else None


class _ClickDepths:
    """Aggregates edges to a JSON object of depths. Those from 0 lead to the first pages."""

    def __init__(self) -> None:
        self._targets: defaultdict[int, array[int]] = defaultdict(lambda: array("I"))

    def step(self, source: int, target: int) -> None:
        self._targets[source].append(target)

    def finalize(self) -> str:
        depths = dict.fromkeys(self._targets[0], 0)
        waiting = deque(depths)
        while waiting:
            source = waiting.popleft()
            for target in self._targets.pop(source, ()):
                if target not in depths:
                    depths[target] = depths[source] + 1
                    waiting.append(target)
        return json.dumps(depths)


class _NearDuplicates:
    """Aggregates pages to a JSON object from each copy's id to its original's.

    The original is the one with the shortest URL, so that the order of a crawl does not matter.
    """

    def __init__(self) -> None:
        self._pages: list[tuple[int, str, int, bytes]] = []

    def step(self, page_id: int, url: str, sketch: bytes) -> None:
        self._pages.append((len(url), url, page_id, sketch))

    def finalize(self) -> str:
        pages = sorted(self._pages)
        found = originals([page[3] for page in pages], LEAST_RESEMBLANCE)
        return json.dumps({pages[copy][2]: pages[first][2] for copy, first in found.items()})


def _anchor_name(fragment: str, decoded: int) -> str | None:
    names = targets.anchor_names(fragment)
    return names[decoded] if names else None


def _party_of(url: str | None) -> str | None:
    """Return a URL's party, if it has one. A WebSocket has that of its handshake."""
    url = as_http(url or "")
    return party_of(url) if is_web(url) else None


def register(connection: sqlite3.Connection, policy: Policy) -> None:
    functions: dict[str, Callable[..., Any]] = {
        "anchor_name": _anchor_name,
        "as_published": lambda text: as_published(text, policy.base_url),
        "fix_for": lambda issue: KINDS[issue].fix,
        "folded": Folding(policy.fold, policy.ignore_parameters),
        "fragment_of": fragment_of,
        "is_loaded": lru_cache(256)(targets.is_loaded),
        "is_misspelt": lambda url: targets.is_misspelt(url.partition(":")[0]),
        "is_requested": lru_cache(256)(targets.is_requested),
        "is_scripted": targets.is_scripted,
        "not_found_message": not_found_message,
        "origin_of": origin_of,
        "party_of": _party_of,
        "resolved": resolve,
        "says_noindex": lambda header: says_noindex((header or "").splitlines()),
        "target_of": target_of,
        **mirrors.FUNCTIONS,
        **tracking.FUNCTIONS,
    }
    for name, function in functions.items():
        connection.create_function(name, -1, function, deterministic=True)
    aggregates: dict[str, Any] = {"click_depths": _ClickDepths, "near_duplicates": _NearDuplicates}
    for name, aggregate in aggregates.items():
        connection.create_aggregate(name, -1, aggregate)
