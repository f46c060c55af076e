"""What `discover` finds, and what it leaves alone."""

from tests.crawls import mentions
from tests.crawls.mentions import CASES


def solved(site):
    return {target.split("/")[1] for target in site.targets() if target.endswith("/found")}


def test_every_case_is_found(serve, crawl):
    site = serve(mentions.routes())
    crawl(site.url, discover="all", max_pages=4 * len(CASES), fetch_scripts=False)
    assert solved(site) == set(CASES)
