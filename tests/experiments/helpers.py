"""Running experiments and applications from a test, and reading what they leave."""

import csv
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.error import HTTPError
from urllib.request import Request

from crawlerlab.commands.experiment import ScrapySide
from crawlerlab.experiments.plan import read_plan
from crawlerlab.experiments.processes import ProcessGroup
from crawlerlab.experiments.testbed.description import find_app, read_app
from crawlerlab.experiments.testbed.instance import Instance, client_for
from tests.support.commands import Command
from tests.support.programs import need

ROOT = Path(__file__).parents[2]
FIGURES = ("target", "strategy", "repeat", "outcome", "pages", "links", "scripts", "lines")


def write(folder, text, name="experiment.toml"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def plan(folder, text, *flags, **options):
    return read_plan(write(folder, text), ScrapySide(), *flags, **options)


def command(file, output, *flags):
    return [sys.executable, "-m", "crawlerlab", "experiment", file, "-o", output, *flags]


def experiment(file, output, *flags, status=0):
    with TemporaryDirectory() as elsewhere:
        result = Command(["experiment", file, "-o", output, *flags], elsewhere).wait(300)
    assert result.status == status, result.err
    assert "Traceback" not in result.err
    return result


@contextmanager
def running(arguments, **options):
    with subprocess.Popen(arguments, cwd=ROOT, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def rows(output):
    with (output / "results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def figures(output):
    return [[row[column] for column in FIGURES] for row in rows(output)]


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def need_php():
    need("php", "apt-get install php-cli php-pcov")


@contextmanager
def started(name, folder):
    with ProcessGroup(folder / "app.log") as group:
        instance = Instance(read_app(find_app(name, folder)), group)
        instance.start()
        yield instance


def get(instance, path, visit=0):
    """The status and text of a page, with the login's cookies."""
    cookies = "; ".join(f"{name}={value}" for name, value in instance.cookies.items())
    headers = {"X-Crawlerlab-Visit": str(visit), "Cookie": cookies}
    try:
        answer = client_for(instance.origin).open(Request(instance.origin + path, None, headers))
    except HTTPError as error:
        answer = error
    with answer:
        return answer.status, answer.read().decode()
