"""The two ways a command can fail, and helpers that word them for a person."""

import importlib
import re
import sys
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from types import ModuleType
from typing import TypeVar

T = TypeVar("T")

NEAR, MISTYPED = 0.6, 0.9
"""How alike two names must be for one to be offered, and to be taken for a slip of the other."""

OPTIONS_HELP = "`crawlerlab crawl measure --help`"

_LONGEST_LIST = 14
_LONGEST_NAME = 100


class CrawlerlabError(Exception):
    """A failure whose message names the cause and the remedy, so it needs no traceback."""

    exit_status = 1


class InputError(CrawlerlabError):
    """A bad option or input file, found before any request."""

    exit_status = 2


class WorkError(CrawlerlabError):
    """The work began and could not be finished."""


def nearest(wrong: str, valid: Iterable[str], at_least: float = NEAR) -> list[str]:
    """Return up to three valid names that are most like a wrong one, the likeliest first."""
    likeness = {name: _likeness(wrong, name) for name in valid}
    ranked = sorted(likeness, key=lambda name: -likeness[name])[:3]
    return [name for name in ranked if likeness[name] >= max(at_least, likeness[ranked[0]] - 0.1)]


def _likeness(wrong: str, name: str) -> float:
    """Compare spellings, from 0 to 1. A part of a name, as `depth` of `max_depth`, is near it."""
    typed, known = (re.sub(r"[\W_]", "", each[:_LONGEST_NAME].lower()) for each in (wrong, name))
    ratio = SequenceMatcher(None, known, typed).ratio()
    is_part = len(typed) > 2 and typed in known
    return max(ratio, 0.7 + ratio / 10) if is_part else ratio


def suggest(wrong: str, valid: Iterable[str], listed_by: str = "") -> str:
    """Return a sentence that offers the nearest valid names, or all of them if they are few.

    `listed_by` is a command or a page of the manual that lists them all.
    """
    names = list(valid)
    if near := nearest(wrong, names):
        return f"Did you mean {' or '.join(near)}?"
    if len(names) <= _LONGEST_LIST:
        return f"Choose from {', '.join(names)}."
    advice = f" See {listed_by}." if listed_by else ""
    return f"No name is much like it. Nearest: {', '.join(nearest(wrong, names, 0))}.{advice}"


def require(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import a module of an optional extra, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs the {extra} extra ({error}). "
            f"In the crawlerlab checkout, run: pip install '.[{extra}]'"
        ) from error


def load_class(option: str, name: str, built_in: Mapping[str, str], base: type[T]) -> type[T]:
    """The subclass of `base` that a short name or an import path stands for."""
    module, _, attribute = built_in.get(name, name).replace(":", ".").rpartition(".")
    if not (module and attribute) or module.startswith("."):
        raise InputError(f"Unknown {option} {name!r}. {suggest(name, built_in, OPTIONS_HELP)}")
    # The path may come from a stranger's run file, and importing one of these can run a program.
    is_program = module.partition(".")[0] in sys.stdlib_module_names or module.endswith("__main__")
    if is_program and module not in sys.modules:
        raise InputError(f"The {option} {name!r} must be a subclass of {base.__name__}.")
    try:
        found = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"Cannot load {option} {name!r}: {error}. Install it, or put its folder on PYTHONPATH."
        ) from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"The {option} {name!r} must be a subclass of {base.__name__}.")
    return found
