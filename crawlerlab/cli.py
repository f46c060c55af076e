"""What the commands share: reading `-a`, and telling the user of a failure."""

import argparse
import io
import os
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scrapy.commands import ScrapyCommand
from scrapy.settings import BaseSettings, Settings

from crawlerlab.errors import CrawlerlabError, InputError

INTERRUPTED = 130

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


class DescribedCommand(ScrapyCommand):
    """A verb whose `--help` comes from two attributes."""

    usage: str
    summary: str

    def syntax(self) -> str:
        return self.usage

    def short_desc(self) -> str:
        return self.summary


class OfflineCommand(DescribedCommand):
    """A verb that runs no spider in this process. Subclasses implement `execute`."""

    requires_crawler_process = False
    settings: Settings  # Scrapy sets it before a command runs

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        self.add_flags(parser.add_argument)

    def add_flags(self, add: AddArgument) -> None:
        """Declare the verb's own flags."""

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        with reporting_errors(self):
            if unknown := [argument for argument in args if argument.startswith("-")]:
                raise InputError(f"Unknown flag {unknown[0].partition('=')[0]}. See --help.")
            self.execute(args, opts)

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        raise NotImplementedError
