"""Folds the ids in a URL's path, so that `/pets/7` and `/pets/8` both become `/pets/{id}`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

PLACEHOLDER = re.compile(r"\{([^{}/]+)\}")

_ID = re.compile(
    r"(?P<date>\d{4}-\d\d-\d\d(?:T[\d:.%A+Z-]+)?)"
    r"|-?\d+"
    r"|(?i:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})"  # a UUID
    r"|(?i:(?=[a-f]*\d)[\da-f]{8,})"  # a hash
    r"|(?=(?:\D*+\d++){3})[A-Za-z\d]{16,}",  # a random key: digits in three places or more
    re.ASCII,
)
_ORIGIN_OR_QUERY = re.compile(r"^\w+://[^/]*|[?#].*")
_LONGEST_ID = 300
_EXTENSION = re.compile(r"(?:\.[A-Za-z][A-Za-z\d]{0,5}){1,2}$")


def kind_of_id(text: str) -> str | None:
    """Return `date` for a date, and `id` for a number, a UUID, a hash or a random key."""
    found = len(text) <= _LONGEST_ID and _ID.fullmatch(text)
    return (found.lastgroup or "id") if found else None


def fold_ids(address: str) -> str:
    """Put a placeholder for each id in the path of a URL that has no query."""
    segments, seen = address.split("/"), Counter[str]()
    for index, segment in enumerate(segments[3:], start=3):
        stem = _EXTENSION.sub("", segment)
        if kind := kind_of_id(stem):
            seen[kind] += 1
            number = seen[kind] if seen[kind] > 1 else ""
            segments[index] = f"{{{kind}{number}}}{segment[len(stem) :]}"
    return "/".join(segments)


def path_values(template: str, address: str) -> dict[str, str] | None:
    """Return what a URL has for each placeholder of a template, or None if it does not fit."""
    values: dict[str, str] = {}
    for pattern, segment in zip(template.split("/"), address.split("/"), strict=True):
        start, *rest = PLACEHOLDER.split(pattern)
        if not segment.startswith(start):
            return None
        segment = segment[len(start) :]
        for name, after in zip(rest[::2], rest[1::2], strict=True):
            values[name], found, segment = segment.partition(after) if after else (segment, "", "")
            if found != after or not values[name]:
                return None
        if segment:
            return None
    return values


class DescribedPaths:
    """Finds which of an API description's templates a URL belongs to. The most literal one wins."""

    def __init__(self, operations: Iterable[tuple[str, str]]) -> None:
        """Each operation is a template, such as `/pets/{petId}`, and a URL made from it."""
        self._templates: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
        layouts = set()
        for path, url in operations:
            own = _ORIGIN_OR_QUERY.sub("", path).removeprefix("/").split("/")
            segments = url.partition("?")[0].split("/")
            if len(segments) - len(own) >= 3:
                for index, segment in enumerate(own, start=len(segments) - len(own)):
                    segments[index] = segment if PLACEHOLDER.search(segment) else segments[index]
                layouts.add(layout := tuple(bool(PLACEHOLDER.search(each)) for each in segments))
                self._templates[_key(segments, layout)].append("/".join(segments))
        self._layouts = sorted(layouts)

    def template_of(self, address: str) -> str | None:
        segments = address.split("/")
        for layout in self._layouts:
            if len(layout) == len(segments):
                alike = self._templates.get(_key(segments, layout), ())
                fitting = (each for each in alike if path_values(each, address) is not None)
                if best := max(fitting, key=_literal_length, default=None):
                    return best
        return None


def _key(segments: list[str], layout: tuple[bool, ...]) -> tuple[str, ...]:
    return tuple("{}" if varies else each for each, varies in zip(segments, layout, strict=True))


def _literal_length(template: str) -> int:
    return len(PLACEHOLDER.sub("", template))
