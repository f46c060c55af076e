import os
import runpy
import signal
import tempfile
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.commands import Command, crawl_arguments
from tests.support.sites import Site

ROOT = Path(__file__).parent.parent
GUARD = ROOT / "tests" / "support" / "guard"
LONGEST = """
    test_docs crawls/test_resume release/test_runs watch/test_dashboard_in_chromium
    browser/test_swagger browser/test_events browser/test_configurations browser/test_consent
    browser/test_clicks crawls/test_workers crawls/test_outages crawls/test_order watch/test_spider
    experiments/test_command experiments/test_cluster experiments/test_applications
    experiments/test_testbed
""".split()
"""These files start first, so that no process is still busy with one when the others are done."""

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def stray_connections():
    """Fails the suite if any of its Python processes tries to reach beyond loopback."""
    with tempfile.NamedTemporaryFile("r") as log:
        os.environ["TEST_STRAY_CONNECTIONS"] = log.name
        os.environ["PYTHONPATH"] = os.pathsep.join([str(GUARD), str(ROOT)])
        runpy.run_path(str(GUARD / "sitecustomize.py"))
        yield
        assert log.read() == ""


@pytest.fixture(scope="session", autouse=True)
def node_compile_cache(tmp_path_factory):
    """Spares each rendered crawl the compiling of Playwright's driver."""
    os.environ["NODE_COMPILE_CACHE"] = str(tmp_path_factory.mktemp("node"))


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A shell's background job ignores Ctrl-C, and so would each program that a test interrupts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    places = {ROOT / "tests" / f"{name}.py": place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.path, len(places)))


def pytest_sessionfinish(session):
    """In CI a skip is a failure, but for the public data that is no part of the project."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    skips = reporter.stats.get("skipped", []) if reporter and os.environ.get("CI") else []
    if any(not report.nodeid.startswith("tests/shared_data/") for report in skips):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("The public test data is not beside the checkout, in ../shared/data")
    return folder


@pytest.fixture
def serve():
    """`serve(routes)` starts a `Site`."""
    sites = []

    def start(routes, **options):
        sites.append(Site(routes, **options))
        return sites[-1]

    yield start
    for site in sites:
        site.close()


@pytest.fixture
def command(tmp_path):
    """`command("report", path)` runs a verb in `tmp_path`, and gives its `Result`."""
    return lambda *arguments, env=None: Command(arguments, tmp_path, env).wait()


@pytest.fixture
def start_crawl(tmp_path):
    """Starts a crawl with `network=local` and a fresh `out`, unless they are given."""
    numbers = count()
    started = []

    def start(url=None, *, env=None, max_file_bytes=None, max_open_files=None, **options):
        options = {"network": "local", "out": tmp_path / f"run{next(numbers)}.sqlite", **options}
        arguments = crawl_arguments(url=url, **options)
        started.append(
            Command(arguments, tmp_path, env, options["out"], max_file_bytes, max_open_files)
        )
        return started[-1]

    yield start
    for running in started:
        running.process.kill()


@pytest.fixture
def crawl(start_crawl):
    """`crawl(url, max_pages=5, settings={...})` gives a `Result`. `status` is the one expected."""

    def run(url=None, *, status=0, **options):
        result = start_crawl(url, **options).wait()
        assert result.status == status, result.err
        assert "Traceback" not in result.err or status == 1, result.err
        return result

    return run
