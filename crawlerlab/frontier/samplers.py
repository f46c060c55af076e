"""Samplers: which of a page's links to follow at all."""

import hashlib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from crawlerlab.errors import InputError, load_class
from crawlerlab.frontier.batch import Batch
from crawlerlab.web.links import Link
from crawlerlab.web.urls import host_of, target_of, without_port

__all__ = ["Sampler"]


class Sampler:
    """Chooses which links to follow. It is named as `name[:argument]`, and made once a site."""

    def __init__(self, argument: str, seed: int) -> None:
        """Raise ValueError, with an example of the right form, for a bad `argument`."""
        self.seed = seed

    def select(self, links: Sequence[Link]) -> Iterable[Link]:
        """Choose from a page's distinct links, which come in document order.

        Pages arrive here in any order, so this may keep no state.
        """
        return links

    def admit(self, batch: Batch) -> None:
        """Refuse further links as their page settles. Pages settle in order, so state is safe."""


class Every(Sampler):
    """Keeps the 1st link of a page, the (K+1)th, and so on."""

    def __init__(self, argument: str, seed: int) -> None:
        if not argument.isdecimal() or int(argument) < 1:
            raise ValueError("every:K with a whole number from 1, such as every:3")
        self._step = int(argument)

    def select(self, links: Sequence[Link]) -> Iterable[Link]:
        return links[:: self._step]


class Alternate(Every):
    """Keeps the 1st, 3rd, 5th … link of a page, as Gwetu's sampler does."""

    def __init__(self, argument: str, seed: int) -> None:
        if argument:
            raise ValueError("alternate alone, or every:K")
        super().__init__("2", seed)


class RandomShare(Sampler):
    """Decides by a hash of the URL, so that a link in every footer gets one chance."""

    def __init__(self, argument: str, seed: int) -> None:
        super().__init__(argument, seed)
        self._share = parse_share(argument, "random")

    def select(self, links: Sequence[Link]) -> Iterable[Link]:
        return [link for link in links if draw(link.url or "", self.seed) < self._share]


def parse_share(argument: str, name: str) -> float:
    try:
        share = float(argument)
    except ValueError:
        share = 0.0
    if not 0 < share <= 1:
        raise ValueError(f"{name}:P with a share above 0 and up to 1, such as {name}:0.2")
    return share


def draw(url: str, seed: int) -> float:
    """Return a number in [0, 1) that depends on the seed and the URL, but not on its port."""
    digest = hashlib.blake2b(f"{seed} {without_port(url)}".encode(), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48


DEFAULT_SHARE = 0.2

_LEAST_PAGES = 2
"""The fewest pages that are taken of a template, which needs two to show its variance."""
_LEAST_INDEXES = 32
"""The fewest index pages that are taken, since they reveal the URLs that the rest is drawn from."""
_LEAST_LISTED = 3
"""A page that names this many new URLs is a list."""
_MAX_TEMPLATES = 200
"""Further templates count as one, or a site with a folder for each item would be crawled whole."""

_INDEX = re.compile(r"(?:index|contents|\btoc|sitemap|archives?)(?:\.\w+)?$", re.I)
_FOLDER_PAGE = re.compile(r"(?:(?:index|default)\.\w+)?", re.I)
_NUMBERED = re.compile(r"(?<![a-z\d%])\d", re.I)
_DIGITS = re.compile(r"\d+")


class Template(NamedTuple):
    """The pattern of a URL, which stands for a kind of page."""

    host: str
    folder: str
    """The folder, with every number replaced by `#`."""
    kind: str
    """`index`, or else the extension and whether the name is numbered."""
    parameters: tuple[str, ...]


_OTHER = Template("", "", "", ())


def template_of(url: str) -> Template:
    path, _, query = target_of(url).partition("?")
    folder, _, name = path.rpartition("/")
    is_folder_page = _FOLDER_PAGE.fullmatch(name)
    if is_folder_page:
        folder = folder.rpartition("/")[0]
    if not query and (is_folder_page or _INDEX.search(name)):
        kind = "index"
    else:
        extension = name.rpartition(".")[2] if "." in name else ""
        kind = f"{'#' if _NUMBERED.search(name) else '*'}.{_DIGITS.sub('', extension)}"
    names = {parameter.partition("=")[0] for parameter in query.split("&") if "=" in parameter}
    return Template(host_of(url), _DIGITS.sub("#", folder), kind, tuple(sorted(names)))


def _next_pages(url: str) -> Iterator[str]:
    """Yield the URL with each of its numbers in turn raised by one."""
    for match in _DIGITS.finditer(url, len(url) - len(target_of(url))):
        if len(digits := match[0]) < 10:
            yield f"{url[: match.start()]}{int(digits) + 1:0{len(digits)}}{url[match.end() :]}"


class Stratified(Sampler):
    """Keeps each template at its share of the URLs found so far. A URL gets one chance.

    Among a page's new URLs of one template, the draw is systematic in alphabetical order from a
    random start, which spreads it over families of names. The next page of a numbered series is
    always taken, since nothing else may lead to the rest of it.
    """

    def __init__(self, argument: str, seed: int) -> None:
        super().__init__(argument, seed)
        self._share = parse_share(argument, "stratified") if argument else DEFAULT_SHARE
        self._verdicts: dict[str, bool] = {}
        self._found: Counter[Template] = Counter()
        self._taken: Counter[Template] = Counter()

    def admit(self, batch: Batch) -> None:
        verdicts = self._verdicts
        verdicts.setdefault(batch.observation.final_url, True)
        new: dict[Template, list[str]] = defaultdict(list)
        for identity, link in batch.links.items():
            if identity not in verdicts:
                template = template_of(link.url or "")
                if template not in self._found and len(self._found) >= _MAX_TEMPLATES:
                    template = _OTHER
                self._found[template] += 1
                new[template].append(identity)
        for template, identities in new.items():
            verdicts.update(dict.fromkeys(identities, False))
            verdicts.update(dict.fromkeys(self._draw(template, identities), True))
        fresh = {identity for identities in new.values() for identity in identities}
        for identity in _next_pages(batch.observation.final_url):
            # A list goes on while it names new URLs; an item's "next" leads to a known one.
            if identity in batch.links and (identity in fresh or len(fresh) >= _LEAST_LISTED):
                verdicts[identity] = True
        for identity in [identity for identity in batch.links if not verdicts[identity]]:
            del batch.links[identity]
            batch.refused[identity] = "sampled"

    def _draw(self, template: Template, identities: list[str]) -> list[str]:
        least = _LEAST_INDEXES if template.kind == "index" else _LEAST_PAGES
        quota = max(least, math.ceil(round(self._share * self._found[template], 9)))
        size = min(len(identities), quota - self._taken[template])
        self._taken[template] += size
        identities.sort(key=without_port)
        start = draw(identities[0].partition(" ")[0], self.seed)
        return [identities[int((start + step) * len(identities) / size)] for step in range(size)]


SAMPLERS = {
    "alternate": f"{__name__}.Alternate",
    "every": f"{__name__}.Every",
    "random": f"{__name__}.RandomShare",
    "stratified": f"{__name__}.Stratified",
}


def make_sampler(sample: str, seed: int) -> Sampler | None:
    if sample == "none":
        return None
    name, _, argument = sample.partition(":")
    sampler = load_class("sample", name, SAMPLERS, Sampler)
    try:
        return sampler(argument, seed)
    except ValueError as error:
        raise InputError(f"Bad value {sample!r} for sample. Write {error}.") from None
