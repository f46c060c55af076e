"""Scales with round ticks, and the frame that the charts are drawn in."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from markupsafe import Markup

CHARACTER_WIDTH = 7
"""A generous mean, in SVG units, for the 12-unit type of the labels."""


def element(name: str, content: str = "", **attributes: object) -> Markup:
    """An SVG or HTML element. `class_` gives `class`, and `text_anchor` gives `text-anchor`."""
    pairs = Markup().join(
        Markup(' {}="{}"').format(
            key.rstrip("_").replace("_", "-"), f"{value:.1f}" if type(value) is float else value
        )
        for key, value in attributes.items()
    )
    return Markup("<{0}{1}>{2}</{0}>").format(name, pairs, content)


def svg(parts: Iterable[Markup], width: int, height: float, label: str) -> Markup:
    box = f"0 0 {width} {height:.0f}"
    size = "chart wide" if width > 600 else "chart"
    content = Markup().join(parts)
    return element("svg", content, viewBox=box, class_=size, role="img", aria_label=label)


def tick_label(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e4, "k")):
        if abs(value) >= size:
            return f"{value / (1e3 if suffix == 'k' else size):g}{suffix}"
    return f"{value:,g}"


def round_ticks(low: float, high: float, *, whole: bool = False) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten that enclose the range."""
    if high <= low:
        high = low + 1
    rough = (high - low) / 6
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
    step = max(step, 1) if whole else step
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [round(index * step, 12) for index in range(first, max(last, first + 1) + 1)]


@dataclass(frozen=True)
class Scale:
    """Maps values to positions from `start` to `end`."""

    ticks: list[float]
    start: float
    end: float
    log: bool = False

    @classmethod
    def over(
        cls, values: Iterable[float], start: float, end: float, *, log: bool = False
    ) -> "Scale":
        """A linear scale includes zero; a logarithmic one ignores values that are not above it."""
        usable = [value for value in values if math.isfinite(value) and (value > 0 or not log)]
        low, high = min(usable, default=1), max(usable, default=1)
        if log:
            first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
            return cls([10.0**n for n in range(first, max(last, first + 1) + 1)], start, end, log)
        whole = all(value == int(value) for value in usable)
        return cls(round_ticks(min(low, 0), max(high, 0), whole=whole), start, end)

    def __call__(self, value: float) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        value = min(max(value, low), high)
        if self.log:
            low, high, value = math.log(low), math.log(high), math.log(value)
        return self.start + (value - low) / (high - low) * (self.end - self.start)


def x_axis(x: Scale, top: float, bottom: float, label: str, *, grid: bool = False) -> list[Markup]:
    parts = [element("line", x1=x.start, x2=x.end, y1=bottom, y2=bottom, class_="axis")]
    for tick in x.ticks:
        at, kind = x(tick), "grid" if grid else "axis"
        parts += [
            element("line", x1=at, x2=at, y1=top if grid else bottom, y2=bottom + 4, class_=kind),
            element("text", tick_label(tick), x=at, y=bottom + 18, text_anchor="middle"),
        ]
    middle = (x.start + x.end) / 2
    return [
        *parts,
        element("text", label, x=middle, y=bottom + 38, text_anchor="middle", class_="title"),
    ]


def y_axis(y: Scale, left: float, right: float, label: str) -> list[Markup]:
    parts = [element("text", label, x=0, y=12, class_="title")]
    for tick in y.ticks:
        parts += [
            element("line", x1=left, x2=right, y1=y(tick), y2=y(tick), class_="grid"),
            element("text", tick_label(tick), x=left - 11, y=y(tick) + 4, text_anchor="end"),
        ]
    return parts
