from collections import Counter

import pytest

from crawlerlab.errors import InputError
from crawlerlab.inputs.entries import parse_entry
from crawlerlab.inputs.sitelists import parse_strata, select

SUFFIXES = ["com", "org", "co.uk", "de"]
ENTRIES = [parse_entry(f"s{rank}.{SUFFIXES[rank % 4]}", rank) for rank in range(1, 201)]


def ranks(entries=ENTRIES, **options):
    return [entry.rank for entry in select(entries, **options)]


def test_top_goes_by_rank_in_any_order():
    assert ranks(top=3) == [1, 2, 3]
    assert ranks(reversed(ENTRIES), top=3) == [3, 2, 1]


def test_top_takes_whole_buckets_or_says_why_not():
    crux = [parse_entry(f"https://s{i}.org", rank) for i, rank in enumerate([1000, 5000, 1000])]
    assert ranks(crux, top=2000) == [1000, 1000]
    with pytest.raises(InputError, match="Use top=1000"):
        ranks(crux, top=100)


def test_rank_strata_have_their_sizes_in_list_order(caplog):
    chosen = list(select(ENTRIES, strata="rank:100=5, 10=50"))
    assert [entry.stratum for entry in chosen] == ["rank:10"] * 10 + ["rank:100"] * 5
    assert chosen == sorted(chosen, key=lambda entry: entry.rank)
    assert chosen[-1].rank <= 100
    assert "rank:10 has only 10 of 50" in caplog.text


def test_suffix_strata():
    chosen = select(ENTRIES, strata="suffix:.COM=3,uk=2,de=0,*=4")
    assert Counter((entry.stratum, entry.site.partition(".")[2]) for entry in chosen) == {
        ("suffix:com", "com"): 3,
        ("suffix:uk", "co.uk"): 2,
        ("suffix:*", "org"): 4,
    }


def test_a_sample_depends_on_its_seed_and_not_on_the_order():
    sample = ranks(strata="rank:*=10", seed=1)
    assert sample == ranks(reversed(ENTRIES), strata="rank:*=10", seed=1)[::-1]
    assert sample != ranks(strata="rank:*=10", seed=2)
    assert set(sample) < set(ranks(strata="rank:*=20", seed=1))


@pytest.mark.parametrize("name", ["s{}.org", "127.0.0.1:{}"])
def test_every_entry_is_as_likely(name):
    entries = [parse_entry(name.format(rank), rank) for rank in range(1, 6)]
    counts = Counter(ranks(entries, strata="rank:5=1", seed=seed)[0] for seed in range(500))
    assert all(65 < counts[rank] < 135 for rank in range(1, 6))


def test_shards_partition_the_selection():
    options = {"top": 150, "strata": "rank:*=60"}
    shards = [ranks(shard=(index, 3), **options) for index in (1, 2, 3)]
    assert all(shards)
    assert sorted(rank for shard in shards for rank in shard) == ranks(**options)


def test_the_hosts_and_ports_of_a_domain_share_a_shard():
    entries = [parse_entry(text) for text in ["a.org", "x.a.org:81", "https://www.a.org/p"]]
    assert sorted(len(ranks(entries, shard=(index, 9))) for index in range(1, 10))[-1] == 3


@pytest.mark.parametrize(
    "text",
    ["", "tld:com=1", "rank:", "rank:1,000=5", "rank:a=1", "rank:9=-1", "rank:9=0", "rank:9=1,9=2"],
)
def test_bad_strata(text):
    with pytest.raises(InputError):
        parse_strata(text)


@pytest.mark.parametrize("options", [{"strata": "suffix:fr=5"}, {"shard": (0, 2)}])
def test_an_impossible_selection_is_refused(options):
    with pytest.raises(InputError):
        ranks(**options)
