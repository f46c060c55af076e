"""Lays out the parts of a help page for the terminal's width."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence

_NARROWEST, _WIDEST = 60, 110
_MAX_TERM_WIDTH = 26


def page(*parts: str) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"


def paragraph(text: str, indent: str = "") -> str:
    return "\n".join(indent + line for line in _wrapped(text, _width() - len(indent)))


def section(title: str, body: str) -> str:
    """Put a heading over a body. It is bold on a terminal, unless `NO_COLOR` is set."""
    is_plain = not sys.stdout.isatty() or os.getenv("NO_COLOR") or os.getenv("TERM") == "dumb"
    heading = f"{title}:" if is_plain else f"\x1b[1m{title}:\x1b[0m"
    return body and f"{heading}\n{body}"


def definitions(rows: Sequence[tuple[str, str]], term_width: int = 0) -> str:
    """Set terms beside their meanings. A long term gets a line of its own."""
    fitting = [len(term) for term, _ in rows if len(term) <= _MAX_TERM_WIDTH]
    column = (term_width or max(fitting, default=0)) + 4
    lines = []
    for term, meaning in rows:
        own = [" " * column + line for line in _wrapped(meaning, _width() - column)]
        if own and len(term) + 4 <= column:
            lines += [f"  {term}{own[0][len(term) + 2 :]}", *own[1:]]
        else:
            lines += [f"  {term}", *own]
    return "\n".join(lines)


def command_line(command: str) -> str:
    """Break a long command before a flag, so that it can still be pasted into a shell."""
    first, *flags = command.replace(" -", "\n-").replace(" [-", "\n[-").split("\n")
    lines = [f"  crawlerlab {first}"]
    for flag in flags:
        if len(f"{lines[-1]} {flag} \\") <= _width():
            lines[-1] += f" {flag}"
        else:
            lines.append(f"      {flag}")
    return " \\\n".join(lines)


def examples(pairs: Iterable[tuple[str, str]]) -> str:
    """Show each command under a comment that says what it is for."""
    shown = (f"{paragraph(purpose, '  # ')}\n{command_line(line)}" for purpose, line in pairs)
    return section("Examples", "\n\n".join(shown))


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


def _width() -> int:
    return max(_NARROWEST, min(shutil.get_terminal_size().columns - 1, _WIDEST))
