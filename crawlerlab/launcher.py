"""Runs a crawl in a process of its own, since Twisted's reactor can start only once in each.

The job goes down the child's standard input, which keeps secrets out of process lists. When that
closes, because the caller was interrupted or has died, the child stops as on Ctrl-C.
"""

import asyncio
import os
import pickle
import re
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import warnings
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, Any

from crawlerlab.errors import CrawlerlabError, InputError, WorkError

_POLL_SECONDS = 0.2


def launch(spider: str | type, settings: dict[str, Any], options: dict[str, Any]) -> Path:
    """Crawl to the end while showing progress, and return the run file."""
    import cloudpickle  # it carries classes that a notebook has defined

    try:
        job = cloudpickle.dumps((spider, settings, options))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(f"Cannot hand the crawl to its process: {error}.") from None
    variables = {"SCRAPY_SETTINGS_MODULE": "crawlerlab.settings", **os.environ}
    variables |= {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONIOENCODING": "utf-8"}
    with tempfile.TemporaryDirectory() as scratch:
        path_note, error_note = Path(scratch, "path"), Path(scratch, "error")
        child = subprocess.Popen(
            [sys.executable, "-m", __name__, scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=variables,
            start_new_session=True,  # so that a terminal's Ctrl-C does not reach it twice
        )
        assert child.stdin is not None
        relay = threading.Thread(target=_relay, args=[child.stdout], daemon=True)
        relay.start()
        try:
            with suppress(BrokenPipeError):
                child.stdin.write(job)
                child.stdin.flush()
            _wait(child, path_note)
        finally:
            with suppress(BrokenPipeError):
                child.stdin.close()
            child.wait()
            relay.join(_POLL_SECONDS)
        if error_note.exists():
            raise pickle.loads(error_note.read_bytes())
        if child.returncode or not path_note.exists():
            raise WorkError(
                f"The crawl ended with status {child.returncode}. Call again to resume."
            )
        return Path(os.fsdecode(path_note.read_bytes()))


def _relay(output: IO[bytes]) -> None:
    """Pass the child's log on through `sys.stderr`, which is what a notebook shows."""
    with output:
        for line in output:
            print(line.decode(errors="replace"), end="", file=sys.stderr)


def _wait(child: "subprocess.Popen[bytes]", path_note: Path) -> None:
    with warnings.catch_warnings(action="ignore"):  # of a notebook without widgets
        from tqdm.auto import tqdm

    with tqdm(unit=" pages", leave=False, delay=1) as bar:
        while child.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                child.wait(_POLL_SECONDS)
            with suppress(RuntimeError):  # `asyncio.run` turns an interrupt into a cancellation
                if (task := asyncio.current_task()) and task.cancelling():
                    raise asyncio.CancelledError
            with suppress(OSError, ValueError, sqlite3.Error):
                uri = f"{Path(os.fsdecode(path_note.read_bytes())).as_uri()}?mode=ro"
                with closing(sqlite3.connect(uri, uri=True, timeout=0)) as connection:
                    (visits,) = connection.execute("SELECT count(*) FROM visit").fetchone()
                if visits > bar.n:  # a log that is no terminal would get a line each time
                    bar.update(visits - bar.n)


def _stop_when_input_ends() -> None:
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGINT)


def _crawl(scratch: Path) -> int:
    from scrapy import signals
    from scrapy.crawler import AsyncCrawlerProcess
    from scrapy.utils.project import get_project_settings

    from crawlerlab.commands.crawl import CrawlCommand, run_crawler
    from crawlerlab.spiders.measure import MeasureSpider

    spider, settings, options = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_stop_when_input_ends, daemon=True).start()
    tables = (value for value in settings.values() if isinstance(value, dict))
    for found in (*options.values(), *(key for table in tables for key in table)):
        if isinstance(found, type) and found.__module__ == "__main__":
            setattr(sys.modules["__main__"], found.__name__, found)  # where its path leads
    paths = {n: f"{v.__module__}.{v.__name__}" for n, v in options.items() if isinstance(v, type)}
    command = CrawlCommand()
    command.settings = get_project_settings()
    command.settings.setdict(settings, "cmdline")
    command.crawler_process = AsyncCrawlerProcess(command.settings)
    if isinstance(spider, str):
        spider = command.crawler_process.spider_loader.load(str(command.find_spider([spider])))
    if not (isinstance(spider, type) and issubclass(spider, MeasureSpider)):
        raise InputError("spider must be measure, inventory or a subclass of MeasureSpider.")
    spider.say = lambda self, text: None  # type: ignore[method-assign]  # the caller has the run

    def note_path(spider: MeasureSpider) -> None:
        (scratch / "path").write_bytes(os.fsencode(spider.opened.writer.path.absolute()))

    crawler = command.crawler_process.create_crawler(spider)
    crawler.signals.connect(note_path, signals.spider_opened)
    return run_crawler(command, crawler, options | paths)


if __name__ == "__main__":
    try:
        sys.exit(_crawl(Path(sys.argv[1])))
    except CrawlerlabError as failure:
        kind = InputError if isinstance(failure, InputError) else WorkError
        message = re.sub(r"(?<= )-a (?=\w+=)", "", str(failure))  # here an option is a keyword
        Path(sys.argv[1], "error").write_bytes(pickle.dumps(kind(message)))
    except KeyboardInterrupt:
        sys.exit(130)
