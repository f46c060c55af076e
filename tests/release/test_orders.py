"""Every policy of release 1.0 gives the order that it gave in a live crawl then."""

import pytest

from tests.release import pinned

REPLAYED = pinned.expected()["replayed_orders"]
LIVE = pinned.expected()["live_orders"]


@pytest.mark.parametrize("policy", REPLAYED)
def test_the_order_from_the_recorded_observations(take, succeed, tmp_path, policy):
    options = REPLAYED[policy]["options"] | {"out": "replayed.sqlite"}
    succeed("replay", take("recording.sqlite"), *pinned.assignments(options))
    assert pinned.order(tmp_path / "replayed.sqlite").split() == REPLAYED[policy]["order"].split()


@pytest.mark.parametrize("policy", LIVE)
def test_the_order_of_a_live_crawl(crawl, site, policy):
    options = LIVE[policy]["options"] | {"settings": {"DOWNLOAD_DELAY": 0}}
    run = crawl(f"{pinned.ORIGIN}/", env=pinned.through(site), **options)
    assert pinned.order(run.path).split() == LIVE[policy]["order"].split()
