"""Rewrites the tables in the docs that derive from the code. Run it with `make docs`."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from crawlerlab.analysis.issues import KINDS
from crawlerlab.frontier.vocabulary import ERRORS, OUTCOMES, REASONS
from crawlerlab.inputs.options import as_text, grouped
from crawlerlab.policy import Policy, make_policy

_BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _table(header: str, rows: Iterable[Iterable[str]]) -> str:
    lines = [header, "|".join("---" for _ in header.split("|")), *map(" | ".join, rows)]
    return "".join(f"| {line} |\n" for line in lines)


def _default(name: str) -> str:
    value = getattr(make_policy({}), name)
    if isinstance(value, tuple) and value:
        return "media, archives, documents"
    return "" if value is None else f"`{as_text(value)}`"


def _options() -> Iterator[str]:
    for group, options in grouped(Policy).items():
        page = Path(__file__).with_name(group.guide.partition("#")[0])
        title = page.read_text().partition("\n")[0].removeprefix("# ")
        rows = ((f"`{name}`", _default(name), option.help) for name, option in options.items())
        table = _table("Option | Default | Meaning", rows)
        yield f"### {group.title}\n\n{table}\nSee [{title}]({group.guide}).\n"


TABLES = {
    "options": "\n".join(_options()),
    "issues": _table(
        "Issue | Severity | Finds | Detail",
        ((f"`{name}`", kind.severity, kind.title, kind.detail) for name, kind in KINDS.items()),
    ),
    **{
        name: _table(f"{heading} | Meaning", ((f"`{word}`", text) for word, text in words.items()))
        for name, heading, words in (
            ("outcomes", "Outcome", OUTCOMES),
            ("reasons", "Reason", REASONS),
            ("errors", "Error", ERRORS),
        )
    },
}


def regenerated(text: str) -> str:
    return _BLOCK.sub(lambda block: block[1] + TABLES[block[2]] + block[3], text)


if __name__ == "__main__":
    for page in Path(__file__).parent.glob("*.md"):
        if (text := regenerated(page.read_text())) != page.read_text():
            page.write_text(text)
