"""`crawlerlab COMMAND`: the project's `scrapy COMMAND`, from any folder and under its own name."""

import gc
import os
import sys
from contextlib import suppress

from crawlerlab import __version__
from crawlerlab.errors import InputError, suggest
from crawlerlab.help.commands import COMMANDS, overview


def main() -> None:
    if sys.argv[1:2] == ["help"]:
        sys.argv[1:] = [*sys.argv[2:], "--help"]
    name = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    if page := _page_without_scrapy(name, sys.argv[1:]):
        with suppress(BrokenPipeError):
            print(page, end="", flush=True)
        return
    assert name is not None
    os.environ.setdefault("SCRAPY_SETTINGS_MODULE", "crawlerlab.settings")
    gc.set_threshold(300_000)  # importing Scrapy makes many objects, and none is garbage
    from scrapy.cmdline import execute

    from crawlerlab import cli, scrapy_internals

    if name not in COMMANDS and name not in (names := scrapy_internals.command_names()):
        hint = suggest(name, dict.fromkeys([*names, *COMMANDS]), "`crawlerlab --help`")
        cli.complain(f"Unknown command {name!r}. {hint}")
        sys.exit(InputError.exit_status)
    scrapy_internals.on_each_parser(lambda parser: cli.use_our_help(parser, name))
    execute()


def _page_without_scrapy(name: str | None, words: list[str]) -> str | None:
    if name is None:
        return f"crawlerlab {__version__}\n" if "--version" in words else overview()
    if name == "crawl" and {"-h", "--help"} & set(words):
        from crawlerlab.help.spiders import crawl_page

        return crawl_page(words)
    return None


if __name__ == "__main__":
    main()
