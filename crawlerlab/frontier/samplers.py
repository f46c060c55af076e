"""Samplers: which of a page's links to follow at all."""

import hashlib
from collections.abc import Iterable, Sequence

from crawlerlab.errors import InputError, load_class
from crawlerlab.frontier.batch import Batch
from crawlerlab.web.links import Link
from crawlerlab.web.urls import without_port


class Sampler:
    """Chosen as `name` or `name:argument`. Each site gets an instance of its own."""

    def __init__(self, argument: str, seed: int) -> None:
        """Raise ValueError, with an example of the right form, for a bad `argument`."""
        self.seed = seed

    def select(self, links: Sequence[Link]) -> Iterable[Link]:
        """Choose from a page's distinct links, which come in document order.

        Pages arrive here in any order, so this may keep no state.
        """
        return links

    def admit(self, batch: Batch) -> None:
        """Refuse further links when their page settles. That has one order, so state is safe."""


class Every(Sampler):
    """Keeps the 1st link of a page, the (K+1)th, and so on."""

    def __init__(self, argument: str, seed: int) -> None:
        if not argument.isdecimal() or int(argument) < 1:
            raise ValueError("every:K with a whole number from 1, such as every:3")
        self._step = int(argument)

    def select(self, links: Sequence[Link]) -> Iterable[Link]:
        return links[:: self._step]


class Alternate(Every):
    """Gwetu's sampler: the 1st, 3rd, 5th … link of a page."""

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
    """A number in [0, 1) that is fixed by the seed and the URL, on any port."""
    digest = hashlib.blake2b(f"{seed} {without_port(url)}".encode(), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48


SAMPLERS = {
    "alternate": f"{__name__}.Alternate",
    "every": f"{__name__}.Every",
    "random": f"{__name__}.RandomShare",
    "stratified": "crawlerlab.frontier.stratified.Stratified",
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
