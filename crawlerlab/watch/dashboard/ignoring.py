"""Derives an `ignore` rule from one changed line, as narrow as will hide changes like it."""

import re

from crawlerlab.watch.diff.text import Edit

_WORDS_BESIDE_NUMBERS = 2
_WORDS_BESIDE_ANY_TEXT = 6
_DATE_OR_TIME = re.compile(r"\d[-/:]\d")


def rule_for(edit: Edit) -> str:
    """Return a regular expression that cuts the difference out of both states of a line.

    Numbers that changed stand for any number, and words that changed for any text between the
    same neighbours. A line with nothing to hold on to is matched only as it stands.
    """
    if edit.before and edit.after and edit.changed_words:
        runs = list(edit.runs)
        head = runs.pop(0)[2] if runs[0][0] else ""
        tail = runs.pop()[2] if runs[-1][0] else ""
        middle = [_escape(new) if equal else _any_like(old, new) for equal, old, new in runs]
        reach = _WORDS_BESIDE_ANY_TEXT if ".*?" in middle else _WORDS_BESIDE_NUMBERS
        before = _context("".join(re.findall(r"\S+\s*", head)[-reach:]))
        after = _context("".join(re.findall(r"\S+\s*", tail)[:reach]).rstrip())
        rule = "".join([before or "^", *middle, after or "$"])
        is_anchored = rule != "^.*?$"
        rests = {" ".join(re.sub(rule, "", side).split()) for side in (edit.before, edit.after)}
        if is_anchored and len(rests) == 1:
            return rule
    shapes = dict.fromkeys(_any_numbers(side) for side in (edit.before, edit.after) if side)
    return "|".join(f"^{shape}$" for shape in shapes)


def _any_like(old: str, new: str) -> str:
    return _any_numbers(new) if _any_numbers(old) == _any_numbers(new) else ".*?"


def _context(words: str) -> str:
    """Match the words beside a change. Today's date will not be tomorrow's, but a price counts."""
    parts = re.split(r"(\s+)", words)
    return "".join(_any_numbers(p) if _DATE_OR_TIME.search(p) else _escape(p) for p in parts)


def _any_numbers(text: str) -> str:
    return re.sub(r"\d+", r"\\d+", _escape(text))


def _escape(text: str) -> str:
    return re.sub(r"\\([ #&~-])", r"\1", re.escape(text))
