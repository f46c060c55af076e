"""Runs jobs on Dask distributed. Input files travel with a job, and its run file comes back."""

import logging
import os
from concurrent.futures import CancelledError, Executor, Future
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import crawlerlab
from crawlerlab.errors import InputError, WorkError, require
from crawlerlab.experiments.cells import Job
from crawlerlab.experiments.jobs import do_job
from crawlerlab.experiments.processes import ProcessGroup
from crawlerlab.experiments.results import remove_run
from crawlerlab.experiments.testbed.description import BUILT_IN, find_app, read_app
from crawlerlab.experiments.values import PATH_OPTIONS, files_in
from crawlerlab.inputs.entries import printable
from crawlerlab.inputs.options import as_text

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60


@dataclass(frozen=True, repr=False)
class _PackedJob:
    """Holds a job with the contents of its input files, to be sent to a worker."""

    job: Job
    files: dict[Path, bytes]
    """The keys are absolute paths on the runner's machine."""

    @classmethod
    def pack(cls, job: Job) -> "_PackedJob":
        paths = [path for named in _input_files(job).values() for path in named]
        paths += [job.recording] if job.recording else []
        if job.app_file and job.app_file.parent != BUILT_IN:
            paths += read_app(job.app_file).own_files()
        return cls(job, {path: path.read_bytes() for path in paths})

    def unpack(self, folder: Path) -> Job:
        """Write the files under `folder`, and return the job with their new paths."""
        moved = {}
        for path, content in self.files.items():
            moved[path] = folder / Path(os.path.normpath(path)).relative_to(path.anchor)
            moved[path].parent.mkdir(parents=True, exist_ok=True)
            moved[path].write_bytes(content)
            moved[path].chmod(0o700)  # an application's file may be a script
        job, app = self.job, self.job.app_file
        named = _input_files(job).items()
        paths = {name: as_text([moved[path] for path in files]) for name, files in named}
        return replace(
            job,
            options=job.options | paths,
            recording=job.recording and moved[job.recording],
            app_file=app and (moved.get(app) or find_app(app.stem, folder)),
        )


@dataclass(frozen=True, repr=False)
class _JobOutput:
    failure: str | None
    log: bytes
    run: bytes = b""


def _input_files(job: Job) -> dict[str, list[Path]]:
    return {
        name: [Path(path) for path in files_in(name, text)]
        for name, text in job.options.items()
        if name in PATH_OPTIONS
    }


def _work(packed: _PackedJob) -> _JobOutput:
    """Do a job on a worker. The group removes the scratch folder even if the worker is killed."""
    worker = _distributed().get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def cancelled() -> bool:
        """Tell whether Dask gave up the task. It cannot stop a thread, so the job must ask."""
        return task.state != "executing" or worker.status.name in ("closing", "closed", "failed")

    with ProcessGroup(Path(os.devnull)) as group:
        run, log = group.scratch / "run.sqlite", group.scratch / "log"
        failure = do_job(packed.unpack(group.scratch / "inputs"), run, log, cancelled)
        return _JobOutput(failure, log.read_bytes(), b"" if failure else run.read_bytes())


def _version() -> str:
    return crawlerlab.__version__


def _distributed() -> Any:
    return require("distributed", extra="cluster", purpose="--cluster")


class Cluster:
    """Runs jobs on the workers of a Dask scheduler, as `LocalBackend` does on this machine."""

    def __init__(self, address: str, workers: int | None) -> None:
        distributed = _distributed()
        for name in ("distributed", "distributed.client"):  # a lost scheduler needs no traceback
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            self._client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"--cluster: no Dask scheduler answers at {printable(address)}. "
                "Start one with `dask scheduler`, and give its address, such as tcp://host:8786."
            ) from error
        try:
            self._check_workers()
        except BaseException:
            self._client.close()
            raise
        self.workers: int = workers or sum(self._client.nthreads().values())
        self._executor: Executor = self._client.get_executor(pure=False)

    def _check_workers(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError("--cluster: it has no workers. Start some: `dask worker`.") from error
        for worker, version in self._client.run(_version, on_error="return").items():
            if version != _version():
                raise InputError(
                    f"--cluster: the worker {worker} lacks crawlerlab {_version()} ({version}). "
                    "Install the same version on the scheduler and on every worker."
                )

    def submit(self, job: Job, run: Path, log: Path) -> Future[_JobOutput]:
        return self._executor.submit(_work, _PackedJob.pack(job))

    def collect(self, future: Future[_JobOutput], run: Path, log: Path) -> str | None:
        try:
            output = future.result()
        except CancelledError as error:
            raise WorkError("The cluster is gone. Run the command again to carry on.") from error
        except Exception as error:  # such as a job that was on several workers as they died
            output = _JobOutput(f"The cluster could not run it: {error}", f"{error!r}\n".encode())
        with log.open("ab") as stream:
            stream.write(output.log)
        if not output.failure:
            remove_run(run)
            run.write_bytes(output.run)
        return output.failure

    def close(self) -> None:
        self._client.close()
