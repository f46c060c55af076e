"""On two real manuals, we fetch the pages that wget does; on a third, we find its faults."""

import subprocess

import pytest

from crawlerlab.analysis.tables import RunTables
from crawlerlab.store.reader import RunReader
from tests.support.programs import need
from tests.support.servers import DOCUMENTATION, MANUALS, nginx


@pytest.mark.slow
@pytest.mark.parametrize("package", DOCUMENTATION)
def test_the_same_pages_as_wget(crawl, tmp_path, package):
    root = need(DOCUMENTATION[package], f"apt-get install {package}")
    wget = need("wget", "apt-get install wget")
    with nginx(need("nginx", "apt-get install nginx-light"), root) as site:
        arguments = [wget, "--quiet", "--no-proxy", "-r", "-l", "inf", site.url]
        subprocess.run(arguments, cwd=tmp_path, timeout=120)
        expected = site.take_pages()
        run = crawl(site.url, max_pages="none")
        assert sorted(site.take_pages()) == sorted(expected)
    assert len(expected) > 500
    assert run.path.stat().st_size < 100 * run.column("SELECT count(*) FROM links")[0]


@pytest.mark.slow
def test_the_faults_of_sqlites_manual(crawl):
    """The figures are the slow checker's, which `benchmarks.manuals` runs, for version 3.40.1."""
    root = MANUALS["sqlite3-doc"]
    need(f"{root}/index.html", "apt-get install sqlite3-doc")
    with nginx(need("nginx", "apt-get install nginx-light"), root) as site:
        path = crawl(site.url, spider="inventory", check_resources=True).path
    with RunReader(path) as run:
        rows = [
            (issue, url, detail) for _, url, issue, _, detail, *_ in RunTables(run).select("issues")
        ]
    dead = {(url, to.partition("#")[0]) for issue, url, to in rows if issue == "broken_link"}
    missing = {(url, to) for issue, url, to in rows if issue == "missing_fragment"}
    assert (len(dead), len({to for _, to in dead})) == (1184, 427)
    assert (len(missing), len({to for _, to in missing})) == (35, 31)
