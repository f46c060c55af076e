"""Draws charts as inline SVG. Series differ in colour (Okabe and Ito's) and in dash or marker."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from crawlerlab.reports.wording import number, printable, shortened

_CHARACTER_WIDTH = 7
"""This is a generous mean, in SVG units, for the 12-unit type of the labels."""

Point = tuple[float, float]

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
_DASHES = ("none", "7 3", "2 3", "9 3 2 3")
_MARKERS = (
    "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "m-3.5-3.5h7v7h-7z",
    "m0-5l4.5 8h-9z",
    "m0-5l5 5-5 5-5-5z",
)
_MOST_POINTS = 400
_WIDTH, _HEIGHT = 480, 280
_LEFT, _TOP, _RIGHT, _BOTTOM = 52, 28, 22, 44
_ROW_HEIGHT = 24
_NO_DATA = Markup('<p class="empty">No data.</p>')


def element(name: str, content: str = "", **attributes: object) -> Markup:
    """Make an SVG or HTML element. `class_` gives `class`, and `text_anchor` `text-anchor`."""
    pairs = Markup().join(
        Markup(' {}="{}"').format(
            key.rstrip("_").replace("_", "-"), f"{value:.1f}" if type(value) is float else value
        )
        for key, value in attributes.items()
    )
    return Markup("<{0}{1}>{2}</{0}>").format(name, pairs, content)


def svg(parts: Iterable[Markup], height: float, label: str) -> Markup:
    box = f"0 0 {_WIDTH} {height:.0f}"
    content = Markup().join(parts)
    return element("svg", content, viewBox=box, class_="chart", role="img", aria_label=label)


def tick_label(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e4, "k")):
        if abs(value) >= size:
            return f"{value / (1e3 if suffix == 'k' else size):g}{suffix}"
    return f"{value:,g}"


def round_ticks(low: float, high: float, *, whole: bool = False) -> list[float]:
    """Return multiples of 1, 2 or 5 times a power of ten that enclose the range."""
    if high <= low:
        high = low + 1
    rough = (high - low) / 6
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
    step = max(step, 1) if whole else step
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [round(index * step, 12) for index in range(first, max(last, first + 1) + 1)]


class Scale:
    """Maps values to positions from `start` to `end`. Its ticks enclose zero and the values."""

    def __init__(self, values: Iterable[float], start: float, end: float) -> None:
        usable = [value for value in values if math.isfinite(value)]
        low, high = min(usable, default=1), max(usable, default=1)
        whole = all(value == int(value) for value in usable)
        self.ticks = round_ticks(min(low, 0), max(high, 0), whole=whole)
        self.start, self.end = start, end

    def __call__(self, value: float) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        value = min(max(value, low), high)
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
    title = element("text", label, x=middle, y=bottom + 38, text_anchor="middle", class_="title")
    return [*parts, title]


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]
    band: Sequence[tuple[float, float, float]] = ()
    """These (x, low, high) triples are drawn as a band behind the line."""


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    low: float | None = None
    high: float | None = None
    text: str | None = None
    """If given, it stands after the bar in place of the value."""


def line_chart(series: Sequence[Series], x_label: str, y_label: str) -> Markup:
    """Draw one line for each series. A long series is thinned, but keeps both ends."""
    if not any(each.points for each in series):
        return _NO_DATA
    plot = _Plot(_extent(series), x_label, y_label)
    for index, each in enumerate(series):
        if each.band:
            upper = _thinned([(x, high) for x, _, high in each.band])
            lower = _thinned([(x, low) for x, low, _ in each.band])
            outline = plot.path([*upper, *reversed(lower)])
            band = element("polygon", points=outline, fill=_colour(index), class_="band")
            plot.parts.append(band)
    for index, each in enumerate(series):
        plot.parts.append(_line(index, plot.path(_thinned(each.points)), each.name))
        if len(points := _finite(each.points)) == 1:
            plot.parts.append(_marker(index, *plot.place(points[0]), each.name))
    return plot.drawn() + _legend(series, [_line(i, "0,6 28,6") for i in range(len(series))])


def scatter(series: Sequence[Series], x_label: str, y_label: str) -> Markup:
    if not any(each.points for each in series):
        return _NO_DATA
    plot = _Plot(_extent(series), x_label, y_label)
    for index, each in enumerate(series):
        for x, y in _finite(each.points):
            name = f"{each.name}: {number(x)}, {number(y)}"
            plot.parts.append(_marker(index, *plot.place((x, y)), name))
    return plot.drawn() + _legend(series, [_marker(i, 14, 6) for i in range(len(series))])


def histogram(values: Iterable[float] | Counter[int], x_label: str, y_label: str) -> Markup:
    """Draw bins of equal, round width, from the values or from how often each occurs."""
    counts = {value: count for value, count in Counter(values).items() if math.isfinite(value)}
    if not counts:
        return _NO_DATA
    ticks = round_ticks(min(0, *counts), max(0, *counts))
    width = (ticks[1] - ticks[0]) / 5
    whole = all(value == int(value) for value in counts)
    width = math.ceil(width) if whole else width
    bins: Counter[float] = Counter()
    for value, count in counts.items():
        bins[math.floor(value / width + 1e-9) * width] += count
    single = whole and width == 1  # a bin of one value stands over that value, not after it
    corners = [(edge, count) for low, count in bins.items() for edge in (low, low + width)]
    plot = _Plot(corners, x_label, y_label)
    bin_width = plot.x(min(bins) + width) - plot.x(min(bins))
    drawn_width = min(bin_width - 1, 16) if single else max(bin_width - 1, 1)
    for low, count in sorted(bins.items()):
        left, top = plot.place((low, count))
        span = number(low) if single else f"{number(low)} to under {number(low + width)}"
        tip = element("title", f"{span}: {number(count)}")
        box = {"x": left - single * drawn_width / 2, "y": top, "height": max(plot.y(0) - top, 1)}
        plot.parts.append(element("rect", tip, width=drawn_width, fill=COLOURS[0], **box))
    return plot.drawn()


def bar_chart(bars: Sequence[Bar], x_label: str) -> Markup:
    """Draw horizontal bars, each with its value and, if it has one, its interval."""
    bars = [bar for bar in bars if math.isfinite(bar.value)]
    if not bars:
        return _NO_DATA
    bottom = 4 + _ROW_HEIGHT * len(bars)
    labels = [printable(shortened(bar.label, 28)) for bar in bars]
    texts = [bar.text or number(bar.value) for bar in bars]
    left, right = (_CHARACTER_WIDTH * max(map(len, each)) + 12 for each in (labels, texts))
    ends = [end for bar in bars for end in (bar.value, bar.low, bar.high) if end is not None]
    x = Scale(ends, left, _WIDTH - right)
    parts = x_axis(x, 0, bottom, x_label, grid=True)
    for row, (bar, label, text) in enumerate(zip(bars, labels, texts, strict=True)):
        middle = _ROW_HEIGHT * (row + 0.5)
        start, end = sorted((x(0), x(bar.value)))
        tip = element("title", f"{printable(bar.label)}: {text}")
        box = {"x": start, "y": middle - 8, "width": end - start, "height": 16}
        parts.append(element("rect", tip, rx=2, fill=COLOURS[0], **box))
        if bar.low is not None and bar.high is not None and math.isfinite(bar.high - bar.low):
            whisker = f"M{x(bar.low):.1f} {middle - 4}v8m0-4H{x(bar.high):.1f}m0-4v8"
            parts.append(element("path", d=whisker, class_="interval"))
            end = max(end, x(bar.high))
        parts.append(element("text", label, x=left - 8, y=middle + 4, class_="label"))
        parts.append(element("text", text, x=end + 6, y=middle + 4))
    return svg(parts, bottom + _BOTTOM, x_label)


class _Plot:
    """Holds two axes that enclose some points, and what is drawn between them."""

    def __init__(self, extent: Sequence[Point], x_label: str, y_label: str) -> None:
        self.label = f"{y_label} by {x_label}"
        bottom, right = _HEIGHT - _BOTTOM, _WIDTH - _RIGHT
        self.x = Scale((x for x, _ in extent), _LEFT, right)
        self.y = Scale((y for _, y in extent), bottom, _TOP)
        self.parts = [element("text", y_label, x=0, y=12, class_="title")]
        for tick in self.y.ticks:
            at = self.y(tick)
            line = element("line", x1=_LEFT, x2=right, y1=at, y2=at, class_="grid")
            text = element("text", tick_label(tick), x=_LEFT - 11, y=at + 4, text_anchor="end")
            self.parts += [line, text]
        self.parts += x_axis(self.x, _TOP, bottom, x_label)

    def place(self, point: Point) -> Point:
        return self.x(point[0]), self.y(point[1])

    def path(self, points: Iterable[Point]) -> str:
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in map(self.place, points))

    def drawn(self) -> Markup:
        return svg(self.parts, _HEIGHT, self.label)


def _colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def _extent(series: Sequence[Series]) -> list[Point]:
    edges = [(x, y) for each in series for x, *ends in each.band for y in ends]
    return [point for each in series for point in each.points] + edges


def _finite(points: Sequence[Point]) -> list[Point]:
    return [(x, y) for x, y in points if math.isfinite(x) and math.isfinite(y)]


def _thinned(points: Sequence[Point]) -> list[Point]:
    """Drop points of a long curve, but none of its start, where coverage grows fastest."""
    kept, head = _finite(points), _MOST_POINTS // 4
    if len(kept) <= _MOST_POINTS:
        return kept
    return [*kept[:head], *kept[head : -1 : len(kept) // _MOST_POINTS], kept[-1]]


def _line(index: int, points: str, name: str = "") -> Markup:
    look = {"stroke": _colour(index), "stroke_dasharray": _DASHES[index % len(_DASHES)]}
    return element("polyline", element("title", name), points=points, class_="line", **look)


def _marker(index: int, x: float, y: float, name: str = "") -> Markup:
    shape = f"M{x:.1f} {y:.1f}{_MARKERS[index % len(_MARKERS)]}"
    return element("path", element("title", name), d=shape, fill=_colour(index), class_="marker")


def _legend(series: Sequence[Series], keys: list[Markup]) -> Markup:
    if len(series) < 2:
        return Markup()
    items = (
        element("li", element("svg", key, viewBox="0 0 28 12", aria_hidden="true") + each.name)
        for each, key in zip(series, keys, strict=True)
    )
    return element("ul", Markup().join(items), class_="legend")
