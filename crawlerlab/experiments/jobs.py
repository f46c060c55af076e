"""Does one job: starts its application if it has one, then crawls or replays in a new process."""

import os
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from crawlerlab.errors import CrawlerlabError, InputError, WorkError
from crawlerlab.experiments.cells import Job
from crawlerlab.experiments.contestants import run_contestant
from crawlerlab.experiments.probes import VISIT_HEADER
from crawlerlab.experiments.processes import Cancelled, ProcessGroup
from crawlerlab.experiments.results import remove_run
from crawlerlab.experiments.testbed.description import read_app
from crawlerlab.experiments.testbed.instance import Instance
from crawlerlab.experiments.values import SECRET_OPTIONS
from crawlerlab.store.coverage import attach_lines
from crawlerlab.store.reader import IS_PAGE, RunReader, read_totals


def do_job(job: Job, run: Path, log: Path, cancelled: Callable[[], bool]) -> str | None:
    """Write the run file. Return None if that worked, and else why not; the log has the rest."""
    with ProcessGroup(log, cancelled) as group:
        try:
            if job.app_file:
                _on_application(job, job.app_file, run, group)
            else:
                _crawl(job, run, group)
        except Cancelled:
            raise
        except Exception as error:  # whatever it is, it must not stop the other cells
            expected = isinstance(error, CrawlerlabError | OSError)
            group.note(str(error) if expected else traceback.format_exc())
            return str(error) if expected else repr(error)
    return None


def _on_application(job: Job, file: Path, run: Path, group: ProcessGroup) -> None:
    remove_run(run)  # the state that an unfinished crawl left in the application is gone
    app = replace(read_app(file), place=job.app_place)
    if app.fingerprint(own_only=True) != job.app_digest:
        raise WorkError(
            f"{file.name} or one of its files has changed since the experiment began. Run it again."
        )
    app.check_needs()
    instance = Instance(app, group)
    instance.start()
    if job.contestant:
        run_contestant(job.contestant, job.options, instance, run, group)
    else:
        options = {**job.options, "url": instance.origin + app.home}
        cookies = [f"{name}={value}" for name, value in instance.cookies.items()]
        if cookies:
            options["cookies"] = "; ".join(filter(None, [*cookies, options.get("cookies")]))
        settings = {**job.settings, "CRAWLERLAB_VISIT_HEADER": VISIT_HEADER}
        _crawl(replace(job, options=options, settings=settings), run, group, instance.check_running)
    if (coverage := instance.coverage()) is not None:
        attach_lines(run, coverage)
        group.note(f"Lines come from {len(coverage.labels)} records by {coverage.probe}.")
        with RunReader(run) as done:
            query = f"SELECT seq, url FROM pages WHERE {IS_PAGE} ORDER BY seq"
            missing = [url for seq, url in done.connection.execute(query) if seq not in coverage]
        if missing:
            raise WorkError(
                f"{len(missing)} pages have no coverage record, the first {missing[0]}. "
                "The probe must see every request for a page; or exclude those URLs."
            )


def _crawl(
    job: Job, run: Path, group: ProcessGroup, check: Callable[[], None] = lambda: None
) -> None:
    """Run crawlerlab in a child process. It resumes `run` if that is an unfinished crawl."""
    verb = ["replay", str(job.recording)] if job.recording else ["crawl", "measure"]
    command = [sys.executable, "-m", "crawlerlab", *verb, "-a", f"out={run}"]
    secrets = dict(job.variables)
    for name, value in job.options.items():
        if name in SECRET_OPTIONS:  # a command line is open to every user of the machine
            secrets[variable := f"EXPERIMENT_{name.upper()}"] = value
            value = f"env:{variable}"
        command += ["-a", f"{name}={value}"]
    for name, value in job.settings.items():
        command += ["-s", f"{name}={value}"]
    if job.recording:
        remove_run(run)
    status = group.run(command, secrets, Path.cwd(), check)
    # Status 1 may only mean that no site gave a page. The runner judges that, over all shards.
    if status and not (status == 1 and _finished_without_a_page(run)):
        raise WorkError(f"The crawler ended with status {status}: {group.last_log_line()}")
    with RunReader(run) as done:
        if not done.finished:
            raise WorkError(
                "The crawler stopped before its end. Limit it with max_pages or max_seconds."
            )


def _finished_without_a_page(path: Path) -> bool:
    with suppress(InputError), RunReader(path) as run:
        return run.finished and not read_totals(run.connection).succeeded
    return False


class LocalBackend:
    """Runs jobs on this machine. Threads suffice, since each only waits for child processes."""

    def __init__(self, workers: int | None) -> None:
        self.workers = workers or max(1, (os.cpu_count() or 1) // 2)  # a crawler and its server
        self._executor = ThreadPoolExecutor(self.workers)
        self._closing = threading.Event()

    def submit(self, job: Job, run: Path, log: Path) -> Future[str | None]:
        return self._executor.submit(do_job, job, run, log, self._closing.is_set)

    def collect(self, future: Future[str | None], run: Path, log: Path) -> str | None:
        """Return why a finished job failed, or None. Its files are in place already."""
        return future.result()

    def close(self) -> None:
        self._closing.set()
        self._executor.shutdown(cancel_futures=True)
