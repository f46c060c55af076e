"""What the commands share: their help, reading `-a`, and telling the user of a failure."""

import argparse
import io
import os
import sqlite3
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from scrapy.commands import ScrapyCommand
from scrapy.settings import BaseSettings, Settings

from crawlerlab.errors import CrawlerlabError, InputError, nearest, suggest
from crawlerlab.help.commands import COMMANDS, CommandHelp, command_page

INTERRUPTED = 130

_COMMON_FLAGS = {"help", "logfile", "loglevel", "nolog", "pdb", "pidfile", "profile", "set"}

AddArgument = Callable[..., argparse.Action]


def complain(message: object) -> None:
    print(f"crawlerlab: {message}", file=sys.stderr)


def copy_to_log_file(settings: BaseSettings | None, text: object) -> None:
    """Append a message to `LOG_FILE`, the only place where anyone looks under scrapyd or cron."""
    if settings and (path := settings.get("LOG_FILE")):
        with suppress(OSError), Path(path).open("a", encoding="utf-8") as log:
            print(text, file=log)


@contextmanager
def reporting_errors(command: ScrapyCommand) -> Iterator[None]:
    """Turn an expected failure into a short message and the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may be ASCII
    try:
        yield
    except CrawlerlabError as error:
        complain(error)
        copy_to_log_file(command.settings, error)
        command.exitcode = error.exit_status
    except KeyboardInterrupt:
        complain("Interrupted.")
        command.exitcode = INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except sqlite3.DatabaseError as error:
        name = getattr(error, "sqlite_errorname", "")
        if not name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise
        complain(f"The file is damaged ({error}). Restore a copy, or try SQLite's .recover.")
        command.exitcode = InputError.exit_status


def read_assignments(assignments: list[str]) -> dict[str, str]:
    """Read the values of repeated `-a NAME=VALUE`."""
    if any("=" not in assignment for assignment in assignments):
        raise InputError("Write each option as -a NAME=VALUE.")
    return dict(assignment.split("=", 1) for assignment in assignments)


def use_our_help(parser: argparse.ArgumentParser, name: str) -> None:
    """Make a command's parser word its help and its errors as crawlerlab's, and not as Scrapy's."""

    def format_help() -> str:
        if name == "crawl":
            from crawlerlab.help.spiders import crawl_page

            return crawl_page(sys.argv)
        usage = (parser.usage or "").partition(f"{name} ")[2]
        found = COMMANDS.get(name) or CommandHelp(usage, parser.description or "")
        own = [each for each in parser._actions if each.dest not in _COMMON_FLAGS]
        return command_page(name, found, [(_flag(each), each.help or "") for each in own])

    def error(message: str) -> NoReturn:
        complain(f"{message[:1].upper()}{message[1:].rstrip('.')}. See `crawlerlab {name} --help`.")
        sys.exit(InputError.exit_status)

    parser.format_help = format_help  # type: ignore[method-assign]
    parser.error = error  # type: ignore[method-assign]


def _flag(action: argparse.Action) -> str:
    value = "" if action.nargs == 0 else f" {action.metavar or action.dest.upper()}"
    return ", ".join(action.option_strings) + value


class DescribedCommand(ScrapyCommand):
    """A command that `help/commands.py` describes, under the name of its module."""

    @property
    def name(self) -> str:
        return self.__module__.rpartition(".")[2]

    def syntax(self) -> str:
        return COMMANDS[self.name].usage

    def short_desc(self) -> str:
        return COMMANDS[self.name].summary

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        use_our_help(parser, self.name)  # also when it is run as `scrapy`
        self._parser = parser

    def misuse(self, remedy: str) -> InputError:
        """Return the error for the wrong number of arguments."""
        return InputError(f"{remedy}: crawlerlab {self.name} {self.syntax()}")

    def refuse_unknown_flags(self, args: list[str], options: Iterable[str] = ()) -> None:
        """Refuse any flag that the parser has left over. It may stand for one of the `options`."""
        for flag in (word.partition("=")[0] for word in args if word.startswith("-")):
            known = [name for each in self._parser._actions for name in each.option_strings]
            known += [f"-a {name}=..." for name in nearest(flag, options)]
            hint = suggest(flag, known, f"`crawlerlab {self.name} --help`")
            raise InputError(f"Unknown flag {flag}. {hint}")


class OfflineCommand(DescribedCommand):
    """A command that runs no spider in this process. Subclasses implement `execute`."""

    requires_crawler_process = False
    settings: Settings  # Scrapy sets it before a command runs

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        self.add_flags(parser.add_argument)

    def add_flags(self, add: AddArgument) -> None:
        """Declare the command's own flags."""

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        with reporting_errors(self):
            self.refuse_unknown_flags(args)
            self.execute(args, opts)

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        raise NotImplementedError
