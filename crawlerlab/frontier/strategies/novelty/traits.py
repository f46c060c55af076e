"""What `novelty` reads from pages and links, and which of it the site has not shown before."""

import re
import struct
from collections.abc import Hashable
from typing import NamedTuple, Self
from urllib.parse import unquote_plus
from zlib import crc32

from selectolax.lexbor import LexborNode

from crawlerlab.frontier.observation import Observation
from crawlerlab.web.links import Link
from crawlerlab.web.page import Page
from crawlerlab.web.urls import host_of, is_web, target_of

_PLACE_LEVELS = 4
_PASSAGE_LENGTH = 100  # more than a heading, or a notice with a date in it
_MOST_WORDS = 6
_MOST_PARAMETERS = 12

_NUMBERS = re.compile(r"[0-9a-f]{8,}|\d+")
_SEPARATORS = re.compile(r"[/:]")
_NO_SPACES = str.maketrans("", "", " _")
_TARGETS = {"a": "href", "area": "href", "frame": "src", "iframe": "src"}
_CONTROLS = {"button", "input", "select", "textarea"}
_UNSEEN = {"script", "style"}

Words = tuple[str, ...]


def checksum(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def without_numbers(text: str) -> str:
    """Mask ids, dates and tokens, which tell records apart but not kinds of page."""
    return _NUMBERS.sub("#", text.lower())


class Sketch(NamedTuple):
    """A summary of a page's structure, text and links, as checksums."""

    structure: set[int]
    """Each element with its parent, by tag and first class, and the names of form controls."""
    passages: set[int]
    """The longer runs of text."""
    places: dict[int, int]
    """For each link's `href`, the elements nearest around it."""

    @classmethod
    def of(cls, page: Page) -> Self:
        sketch = cls(set(), set(), {})
        pairs = set()
        waiting: list[tuple[LexborNode, Words]] = [(page.tree.root, ())] if page.tree.root else []
        while waiting:
            node, place = waiting.pop()
            tag, attributes = node.tag or "", node.attributes
            # The classes of `body` often name the very page.
            classes = (attributes.get("class") or "").split()[:1] if len(place) > 1 else []
            place = (".".join([tag, *classes]), *place[: _PLACE_LEVELS - 1])
            pairs.add(place[:2])
            if tag in _CONTROLS:
                pairs.add((tag, attributes.get("name") or ""))
            elif tag in _TARGETS and (href := attributes.get(_TARGETS[tag])) is not None:
                sketch.places.setdefault(checksum(href), _blurred(" ".join(place)))
            if len(text := node.text(deep=False, strip=True)) >= _PASSAGE_LENGTH:
                sketch.passages.add(_blurred(text))
            children = [c for c in node.iter() if c.is_element_node and c.tag not in _UNSEEN]
            waiting += [(child, place) for child in reversed(children)]
        sketch.structure.update(_blurred(" ".join(pair)) for pair in pairs)
        return sketch

    def pack(self) -> bytes:
        numbers = [len(self.structure), len(self.passages)]
        numbers += [*sorted(self.structure), *sorted(self.passages)]
        numbers += [number for pair in self.places.items() for number in pair]
        return struct.pack(f"<{len(numbers)}I", *numbers)

    @classmethod
    def unpack(cls, packed: bytes | None) -> Self:
        if not packed:
            return cls(set(), set(), {})
        structures, passages, *numbers = struct.unpack(f"<{len(packed) // 4}I", packed)
        end = structures + passages
        places = dict(zip(numbers[end::2], numbers[end + 1 :: 2], strict=True))
        return cls(set(numbers[:structures]), set(numbers[structures:end]), places)


def _blurred(text: str) -> int:
    return checksum(without_numbers(text))


def _words(text: str) -> Words:
    plain = without_numbers(unquote_plus(text)).translate(_NO_SPACES)
    return tuple(filter(None, _SEPARATORS.split(plain)))[:_MOST_WORDS]


def path_words(url: str) -> Words:
    """Split a URL into its host and the words of its path, ending in `?` if it has a query."""
    path, mark, _ = target_of(url).partition("?")
    route = url.partition("#")[2]  # only a rendered hash route has a fragment
    return (host_of(url), *_words(path), *_words(route), *mark)


def parameters(link: Link, url: str) -> list[Words]:
    """List each parameter's name with the words of its value. An action counts as one more."""
    pairs = [pair.partition("=") for pair in target_of(url).partition("?")[2].split("&") if pair]
    found = {("".join(_words(name)), *_words(value)): None for name, _, value in pairs}
    action = [(f" {link.kind}", without_numbers(link.action))] if link.action else []
    return [*list(found)[:_MOST_PARAMETERS], *action]


_HALF_REWARD = 3
"""So many new things earn half of the greatest reward, as does a new status or type of answer."""


class News(NamedTuple):
    """How many new structures a visit showed, and whether it showed new text."""

    structures: int
    text: bool

    def reward(self, parameter_names: int) -> float:
        """Return a reward from 0 to 1, so that one rich page does not decide the whole crawl."""
        things = self.structures + parameter_names
        return things / (things + _HALF_REWARD)


class Findings:
    """Remembers the structures, kinds of response and passages that a site has shown so far."""

    def __init__(self) -> None:
        self._structures: set[Hashable] = set()
        self._answers: set[tuple[int | None, str | None]] = set()
        self._passages: set[int] = set()

    def add(self, observation: Observation, sketch: Sketch) -> News:
        """Record a visit and return what was new. Inline scripts vary too much to count."""
        urls = [script.url for script in observation.scripts if script.url and is_web(script.url)]
        structures = {*sketch.structure, *map(path_words, urls)} - self._structures
        answers = {(observation.status, observation.content_type)} - self._answers
        passages = sketch.passages - self._passages
        self._structures |= structures
        self._answers |= answers
        self._passages |= passages
        return News(len(structures) + _HALF_REWARD * len(answers), bool(passages))
