"""Tells calendars and facets by their addresses, since their pages may pass for content."""

import re
from collections import Counter
from collections.abc import Hashable
from urllib.parse import unquote

from crawlerlab.frontier.strategies.novelty.tree import Entry
from crawlerlab.web.urls import target_of

_PATIENCE = 3
"""The visits in a row that a suspect gets to show new structure."""

_CALENDAR = "calendar"
_NUMBERS = re.compile(r"\d+")
_YEAR = re.compile(r"(19|20)\d\d(\d\d){0,2}")  # with its month and day, if they are run together
_UNIT_OF_TIME = re.compile(r"(?<![a-z])(calendar|year|month|week|day|date)[=/]-?\d")
_PARTS = re.compile(r"[^/?&]+")


def is_date(url: str) -> bool:
    """Whether an address counts units of time, or its numbers are a date and no record's id."""
    target = unquote(target_of(url)).lower()
    if _UNIT_OF_TIME.search(target):
        return True
    numbers = _NUMBERS.findall(target)
    long = [number for number in numbers if len(number) > 2]
    return bool(long) and all(map(_YEAR.fullmatch, long)) and sum(map(len, numbers)) > 4


def _parts(url: str) -> set[str]:
    return set(_PARTS.findall(target_of(url)))


class Traps:
    """The suspects are all dated links together, and each family of links that acts as a facet."""

    def __init__(self) -> None:
        self._idle_visits: Counter[Hashable] = Counter()

    def inspect(self, page_url: str, entries: list[Entry]) -> None:
        """Note the signs on the new links of a page."""
        own = _parts(page_url)
        filters: set[str] = set()
        for entry in entries:
            entry.dated = is_date(entry.candidate.url)
            if (parts := _parts(entry.candidate.url)) > own:
                entry.filter, entry.filters_beside = "&".join(sorted(parts - own)), filters
                filters.add(entry.filter)

    def learn(self, taken: Entry, entered: list[Entry], *, paid: bool) -> None:
        """A facet narrows a page, and the result offers the other filters of that page again."""
        suspects: set[Hashable] = {e.family for e in entered if e.filter in taken.filters_beside}
        if suspects or paid:
            suspects.add(taken.family)
        if taken.dated:
            suspects.add(_CALENDAR)
        for suspect in suspects:
            self._idle_visits[suspect] = 0 if paid else self._idle_visits[suspect] + 1

    def holds(self, entry: Entry, *, has_new_word: bool) -> bool:
        """A date beside a new word is an article's."""
        if entry.dated and not has_new_word and self._idle_visits[_CALENDAR] >= _PATIENCE:
            return True
        return self._idle_visits[entry.family] >= _PATIENCE
