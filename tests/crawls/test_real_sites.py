"""On two real documentation sites, we fetch the pages that wget does."""

import subprocess

import pytest

from tests.support.programs import need
from tests.support.servers import DOCUMENTATION, nginx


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
