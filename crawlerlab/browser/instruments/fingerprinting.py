"""Counts each script's calls to the APIs that identify a device, and flags fingerprinting.

The two heuristics are those of Englehardt and Narayanan, "Online Tracking: A 1-million-site
Measurement and Analysis", CCS 2016, sections 6.1 and 6.2.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from importlib.resources import files

from crawlerlab.browser.instruments import Instrument, Reading
from crawlerlab.frontier.observation import ApiCallCount, Fingerprinter, Observation

_LEAST_SIDE_PIXELS = 16
_LEAST_CHARACTERS = 10
_LEAST_COLOURS = 2
_LEAST_FONTS = 50
_LEAST_MEASUREMENTS = 50


class Fingerprinting(Instrument):
    """Fills the `api_calls` and `fingerprinters` views."""

    script = files(__package__).joinpath("fingerprinting.js").read_text("utf-8")

    def record(self, readings: Sequence[Reading], observation: Observation) -> None:
        by_caller: dict[tuple[str | None, str, bool], list[Reading]] = defaultdict(list)
        for reading in readings:
            by_caller[reading.script, reading.frame, reading.third_party].append(reading)
        for (script, frame, third_party), own in by_caller.items():
            observation.api_calls += [
                ApiCallCount(script, frame, *calls)
                for calls in sorted(_counted(own, "api").items())
            ]
            verdicts = {"canvas": _reads_canvas(own), "fonts": _measures_fonts(own)}
            observation.fingerprinters += [
                Fingerprinter(script, frame, technique, third_party)
                for technique, met in verdicts.items()
                if met
            ]


def _counted(readings: Sequence[Reading], key: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for reading in readings:
        if key in reading.value:
            counts[reading.value[key]] += reading.times
    return counts


def _reads_canvas(readings: Sequence[Reading]) -> bool:
    """Whether varied text was read back from a canvas that shows no sign of being a drawing."""
    return any(
        image["side"] >= _LEAST_SIDE_PIXELS
        and (image["characters"] >= _LEAST_CHARACTERS or image["colours"] >= _LEAST_COLOURS)
        and not image["drawing"]
        for reading in readings
        if (image := reading.value.get("image"))
    )


def _measures_fonts(readings: Sequence[Reading]) -> bool:
    """Whether many fonts were set, and one text was measured many times."""
    most = max(_counted(readings, "text").values(), default=0)
    return len(_counted(readings, "font")) >= _LEAST_FONTS and most >= _LEAST_MEASUREMENTS
