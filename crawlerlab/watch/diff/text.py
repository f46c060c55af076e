"""Compares texts, first by line and then by word, and scores how far apart they are.

Every score is 0 for equal texts, and all but Johnson's are at most 1.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from rapidfuzz import fuzz
from rapidfuzz.distance import Indel, Levenshtein

from crawlerlab.watch.content.view import View

# Chinese, Japanese and Thai put no spaces between words, so each character is a token.
_UNSPACED = "\u0e00-\u0e7f\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"
_WORD = re.compile(rf"[{_UNSPACED}]\s*|[^\s{_UNSPACED}]+\s*")
_MAX_TABLE_BITS = 400_000_000
_MAX_EDITS = 10_000
_PAIRING_REACH = 20
_CONTEXT_CHARACTERS = 60
_SHINGLE_WORDS = 3
_KEYWORDS = 10


def words_of(text: str) -> list[str]:
    return [word.rstrip() for word in _WORD.findall(text)]


def align(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[bool, slice, slice]]:
    """Cut both sequences into runs, and say of each pair of runs whether it is equal."""
    numbers: dict[Hashable, int] = {}
    left, right = ([numbers.setdefault(item, len(numbers)) for item in side] for side in (old, new))
    if len(left) * len(right) <= _MAX_TABLE_BITS:
        operations = Indel.editops(left, right)
    elif (edits := Levenshtein.distance(left, right, score_cutoff=_MAX_EDITS)) <= _MAX_EDITS:
        operations = Levenshtein.editops(left, right, score_hint=edits)  # In linear memory.
    else:  # Aligning so many would take quadratic time, and nobody would read the result.
        yield False, slice(0, len(left)), slice(0, len(right))
        return
    old_at = new_at = 0
    for block in operations.as_matching_blocks():
        if (old_at, new_at) != (block.a, block.b):
            yield False, slice(old_at, block.a), slice(new_at, block.b)
        old_at, new_at = block.a + block.size, block.b + block.size
        if block.size:
            yield True, slice(block.a, old_at), slice(block.b, new_at)


@dataclass(frozen=True)
class Edit:
    """Holds one line before and after a change. A side is empty for an added or removed line."""

    before: str
    after: str

    @cached_property
    def runs(self) -> list[tuple[bool, str, str]]:
        """Cut the line into runs of words: whether each is unchanged, its old and its new text."""
        old, new = _WORD.findall(self.before), _WORD.findall(self.after)
        return [
            (equal, "".join(old[left]), "".join(new[right]))
            for equal, left, right in align(words_of(self.before), words_of(self.after))
        ]

    @property
    def changed_words(self) -> tuple[tuple[str, str], ...]:
        """Return the words that changed, without the ones around them."""
        return tuple((old.strip(), new.strip()) for equal, old, new in self.runs if not equal)

    def describe(self) -> list[str]:
        """Write a `-` and a `+` line, in which long unchanged stretches are shortened."""
        before = "".join(_shorten(old) if equal else old for equal, old, _ in self.runs)
        after = "".join(_shorten(new) if equal else new for equal, _, new in self.runs)
        return [f"{sign} {text}" for sign, text in (("-", before), ("+", after)) if text]


def _shorten(text: str) -> str:
    if len(text) <= 3 * _CONTEXT_CHARACTERS:
        return text
    head, tail = text[:_CONTEXT_CHARACTERS], text[-_CONTEXT_CHARACTERS:]
    return f"{head.rpartition(' ')[0] or head} … {tail.partition(' ')[2] or tail}"


def compare_lines(old: list[str], new: list[str]) -> Iterator[str | Edit]:
    """Yield every line in order: as itself if it is unchanged, and else as an edit."""
    for equal, left, right in align(old, new):
        yield from old[left] if equal else _pair(old[left], new[right])


def _pair(removed: list[str], added: list[str]) -> Iterator[str | Edit]:
    """Take a removed line and a similar added one nearby for two states of one line."""
    if len(removed) == len(added) == 1:
        yield Edit(removed[0], added[0])
        return
    position = 0
    for line in removed:
        nearby = added[position : position + _PAIRING_REACH]
        likeness = [fuzz.ratio(line[:500], other[:500], score_cutoff=55) for other in nearby]
        if not any(likeness):
            yield Edit(line, "")
            continue
        best = likeness.index(max(likeness))
        yield from (Edit("", other) for other in nearby[:best])
        yield line if line == nearby[best] else Edit(line, nearby[best])
        position += best + 1
    yield from (Edit("", other) for other in added[position:])


def words(old: View, new: View) -> float:
    """Return the words removed and added, as a share of the words of both versions."""
    edits = (line for line in compare_lines(old.lines, new.lines) if isinstance(line, Edit))
    changed = sum(
        len(words_of(side)) for edit in edits for pair in edit.changed_words for side in pair
    )
    return changed / max(1, len(_words(old)) + len(_words(new)))


def jaccard(old: View, new: View) -> float:
    left, right = _shingles(old), _shingles(new)
    return len(left ^ right) / len(left | right)


def cosine(old: View, new: View) -> float:
    left, right = (Counter(word.casefold() for word in _words(view)) for view in (old, new))
    if left == right:
        return 0.0
    lengths = math.hypot(*left.values()) * math.hypot(*right.values())
    product = sum(count * right[word] for word, count in left.items())
    return max(0.0, 1 - product / lengths) if lengths else 1.0


def johnson(old: View, new: View) -> float:
    """Count the paragraphs, headings and keywords that only one of the versions has."""
    return float(sum(map(_unshared, _signatures(old), _signatures(new))))


def proportional(old: View, new: View) -> float:
    """Average the shares of paragraphs, headings, keywords and links that differ."""
    pairs = [*zip(_signatures(old), _signatures(new), strict=True)]
    pairs.append((Counter(old.links), Counter(new.links)))
    shares = [_unshared(a, b) / (a.total() + b.total()) for a, b in pairs if a or b]
    return sum(shares) / max(1, len(shares))


TEXT_SCORES: dict[str, Callable[[View, View], float]] = {
    score.__name__: score for score in (words, jaccard, cosine, johnson, proportional)
}


def _words(view: View) -> list[str]:
    return words_of(" ".join(view.lines))


def _shingles(view: View) -> set[tuple[str, ...]]:
    """Return each run of three words. A shorter text is its own only shingle."""
    tokens = _words(view)
    starts = range(max(1, len(tokens) - _SHINGLE_WORDS + 1))
    return {tuple(tokens[start : start + _SHINGLE_WORDS]) for start in starts}


def _signatures(view: View) -> tuple[Counter[str], Counter[str], Counter[str]]:
    """Count a view's paragraphs, headings and keywords.

    Keywords are the most frequent words of five letters or more, which suits any language.
    """
    headings = Counter(view.headings)
    terms = Counter(word.casefold().strip(".,;:!?()\"'") for word in _words(view))
    ranked = sorted((-count, term) for term, count in terms.items() if len(term) >= 5)
    keywords = Counter(term for _, term in ranked[:_KEYWORDS])
    return Counter(view.lines) - headings, headings, keywords


def _unshared(left: Counter[str], right: Counter[str]) -> int:
    return (left - right).total() + (right - left).total()
