"""How far apart two texts are. All are 0 for equal texts, and all but Johnson's at most 1."""

import math
from collections import Counter
from collections.abc import Callable

from crawlerlab.watch.content.view import View
from crawlerlab.watch.diff.text import Edit, compare_lines, words_of

_SHINGLE_WORDS = 3
_KEYWORDS = 10


def words(old: View, new: View) -> float:
    """The words removed and added, as a share of the words of both versions."""
    edits = (line for line in compare_lines(old.lines, new.lines) if isinstance(line, Edit))
    changed = sum(len(words_of(side)) for edit in edits for pair in edit.essence for side in pair)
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
    """The number of paragraphs, headings and keywords that only one of the versions has."""
    return float(sum(map(_unshared, _signatures(old), _signatures(new))))


def proportional(old: View, new: View) -> float:
    """The mean share that differs, of paragraphs, headings, keywords and links."""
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
    """A text shorter than a shingle is its own only shingle."""
    tokens = _words(view)
    starts = range(max(1, len(tokens) - _SHINGLE_WORDS + 1))
    return {tuple(tokens[start : start + _SHINGLE_WORDS]) for start in starts}


def _signatures(view: View) -> tuple[Counter[str], Counter[str], Counter[str]]:
    """Keywords are the most frequent words of five letters or more, which suits any language."""
    headings = Counter(view.headings)
    terms = Counter(word.casefold().strip(".,;:!?()\"'") for word in _words(view))
    ranked = sorted((-count, term) for term, count in terms.items() if len(term) >= 5)
    keywords = Counter(term for _, term in ranked[:_KEYWORDS])
    return Counter(view.lines) - headings, headings, keywords


def _unshared(left: Counter[str], right: Counter[str]) -> int:
    return (left - right).total() + (right - left).total()
