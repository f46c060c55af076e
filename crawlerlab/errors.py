"""The two ways a command can fail, and helpers that word them for a person."""

import difflib
import importlib
import sys
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import TypeVar

T = TypeVar("T")


class CrawlerlabError(Exception):
    """A failure whose message names the cause and the remedy, so it needs no traceback."""

    exit_status = 1


class InputError(CrawlerlabError):
    """A bad option or input file, found before any request."""

    exit_status = 2


class WorkError(CrawlerlabError):
    """The work began and could not be finished."""


def suggest(wrong: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid names, or all of them if none is near."""
    names = list(valid)
    if near := difflib.get_close_matches(wrong.lower(), names, n=3):
        return f"Did you mean {' or '.join(near)}?"
    return f"Choose from {', '.join(names)}."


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
    if not module or module.startswith("."):
        raise InputError(f"Unknown {option} {name!r}. {suggest(name, built_in)}")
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
