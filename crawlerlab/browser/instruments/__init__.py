"""Instruments: scripts that run in every document and report what its own scripts do."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from crawlerlab.errors import InputError, load_class
from crawlerlab.frontier.observation import Observation

__all__ = ["Instrument"]

INSTRUMENTS = {"fingerprinting": "crawlerlab.browser.instruments.fingerprinting.Fingerprinting"}


class Reading(NamedTuple):
    """A value that an instrument's script reported, and how many times."""

    value: Any
    script: str | None
    """The URL of the page's script that was running, if there was one and it has a URL."""
    frame: str
    third_party: bool
    """Whether that script, or else its frame, belongs to another site."""
    times: int


class Instrument:
    """A measurement inside the browser. Subclass it, and give its import path as `instruments`."""

    script: ClassVar[str] = ""
    """JavaScript that runs in each document and frame before the page's own. It has two functions:

    - `report(value)` sends a JSON value to `collect`.
    - `watch("Interface.member", (object, given) => ...)` runs after each use of a method or
      property. `given` holds the arguments or the assigned value, and is empty for a read.
    """

    def collect(self, readings: Sequence[Reading]) -> Mapping[str, Any]:
        """Return a page's values for the `measurements` view. They must suit JSON."""
        raise NotImplementedError

    def record(self, readings: Sequence[Reading], observation: Observation) -> None:
        """Add a page's readings to its observation. Those with a view of their own override it."""
        observation.measurements |= self.collect(readings)


def load_instruments(names: Sequence[str]) -> list[Instrument]:
    """Make each named instrument once. Raises `InputError`."""
    classes = {load_class("instrument", name, INSTRUMENTS, Instrument): name for name in names}
    for found, name in classes.items():
        records = found.collect is not Instrument.collect or found.record is not Instrument.record
        if not (found.script and records):
            raise InputError(f"The instrument {name!r} needs a `script` and a `collect` method.")
    return [found() for found in classes]
