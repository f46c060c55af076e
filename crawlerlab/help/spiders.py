"""Writes the help of `crawl` and of each spider, from the declarations of their options."""

from collections.abc import Mapping, Sequence

from crawlerlab.frontier.strategies import STRATEGIES
from crawlerlab.help import layout
from crawlerlab.help.commands import COMMANDS, SPIDERS, command_page
from crawlerlab.inputs.options import Option, as_text, declared, grouped
from crawlerlab.policy import INVENTORY, OPTIONS, Policy, make_policy
from crawlerlab.similarity import MEASURES
from crawlerlab.watch.invocation import POLICY_OPTIONS, SweepOptions

_TERM_WIDTH = 22
_LONGEST_DEFAULT = 40
_ASSIGNMENT = ("-a NAME=VALUE", "set an option; repeat it for each")
_POLICY_FILE = ("-a policy=FILE.toml", "take options from a file; any other -a wins over it")
_FEEDS = [
    ("-O FILE", "also write the items, as .jsonl, .json, .csv or .xml"),
    ("-o FILE", "the same, but append to the file"),
]
_CRAWL_FLAGS = [_ASSIGNMENT, _POLICY_FILE, *_FEEDS]


def crawl_page(words: Sequence[str]) -> str:
    """Return the page of the first spider among a command's words, or else that of `crawl`."""
    spider = next((word for word in words if word in SPIDERS), None)
    if spider is None:
        return _choice_of_spiders()
    name = f"crawl {spider}"
    if spider == "watch":
        shared = {option: OPTIONS[option] for option in POLICY_OPTIONS}
        sections = [
            _options("The sweep", declared(SweepOptions), SweepOptions()),
            _options("As for any crawl", shared, Policy()),
        ]
        return command_page(name, COMMANDS[name], [_ASSIGNMENT, *_FEEDS], _legend(), *sections)
    defaults = make_policy({}, INVENTORY if spider == "inventory" else {})
    sections = [_options(group.title, own, defaults) for group, own in grouped(Policy).items()]
    sections += [
        layout.section(title, layout.paragraph(", ".join(names), "  "))
        for title, names in (("Strategies", STRATEGIES), ("Measures of similarity", MEASURES))
    ]
    return command_page(name, COMMANDS[name], _CRAWL_FLAGS, _legend(), *sections)


def _choice_of_spiders() -> str:
    spiders = layout.definitions([(name, found.summary) for name, found in SPIDERS.items()])
    groups = [(group.title, ", ".join(own)) for group, own in grouped(Policy).items()]
    return command_page(
        "crawl",
        COMMANDS["crawl"],
        _CRAWL_FLAGS,
        layout.section("Spiders", spiders),
        layout.section("Options of measure and inventory", layout.definitions(groups)),
        layout.paragraph("`crawlerlab crawl measure --help` explains each of them."),
    )


def _legend() -> str:
    return layout.paragraph(
        "Give each option as -a NAME=VALUE. Its default follows its name, and `none` lifts a limit "
        "or empties a list."
    )


def _options(title: str, options: Mapping[str, Option], defaults: object) -> str:
    rows = [(_with_default(name, defaults), option.help) for name, option in options.items()]
    return layout.section(title, layout.definitions(rows, _TERM_WIDTH))


def _with_default(name: str, defaults: object) -> str:
    if getattr(type(defaults), name) is None:
        return name
    text = as_text(getattr(defaults, name))
    return f"{name}={text if len(text) < _LONGEST_DEFAULT else 'jpg,pdf,zip,...'}"
