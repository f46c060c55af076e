"""Two crawls that all these tests share: the demo site, and a site full of awkward text."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from crawlerlab.demo import DemoSite
from tests.reports.awkward import ROUTES, SECRET
from tests.support.commands import Command, crawl_arguments
from tests.support.sites import Site


def crawl_into(folder, **options):
    path = folder / "run.sqlite"
    arguments = crawl_arguments("inventory", network="local", out=path, **options)
    result = Command(arguments, folder, path=path).wait()
    assert result.status == 0, result.err
    return result


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    return crawl_into(tmp_path_factory.mktemp("demo"), similarity="exact", keep_bodies=True)


@pytest.fixture(scope="session")
def truth():
    return DemoSite().truth()


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    site = Site(ROUTES)
    try:
        return crawl_into(
            tmp_path_factory.mktemp("zebra"),
            url=site.at("zebra.localhost"),
            cookies=f"session={SECRET}",
            exclude="zebra-excluded",
            topic="zebra",
            contact="keeper@zebra.example",
            ignore_parameters="zebra_id",
            similarity="exact",
            keep_bodies=True,
            check_external=True,
            check_resources=True,
        )
    finally:
        site.close()


@pytest.fixture
def edited(tmp_path):
    """`edited(run, sql)` is a copy of a run's file, changed by a script."""

    def edit(run, script, name="edited.sqlite"):
        path = shutil.copy(run.path, tmp_path / name)
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(script)
        return path

    return edit
