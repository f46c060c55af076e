import random

from crawlerlab.store.parts import borrow_sites, part_identity, take_sites
from crawlerlab.store.writer import RunWriter
from tests.support.commands import findings, query
from tests.support.graphs import random_graph, routes_of


def test_three_shards_merged_equal_the_unsharded_run(serve, crawl, command, tmp_path):
    site = serve(routes_of(random_graph(random.Random(7), 30)))
    entries = [
        *(site.at(f"s{n}.localhost") for n in range(12)),
        site.at("www.s1.localhost"),
        "bad-",
    ]
    (tmp_path / "list.txt").write_text("\n".join(entries))
    options = {"sites": "list.txt", "max_pages": 8, "strategy": "rndbfs", "keep_bodies": True}
    whole = crawl(**options).path
    one, two, three = (crawl(**options, shard=f"{n}/3").path for n in (1, 2, 3))
    merged = tmp_path / "merged.sqlite"

    other_policy = crawl(**options, shard="3/3", seed=1).path
    (tmp_path / "list.txt").write_text("\n".join(["# saved again", *entries]))
    other_lines = crawl(**options, shard="3/3").path
    for paths, words in {
        (one, two, other_lines): "whose lines differ",
        (one, one): "missing 2/3, 3/3; repeated 1/3",
        (one, two, other_policy): "seed was 0, now 1",
        (one, whole): "not a shard",
    }.items():
        refused = command("merge", *paths, "-o", merged)
        assert (refused.status, merged.exists()) == (2, False)
        assert words in refused.err
    assert command("merge", one, two, three, "-o", one, "--overwrite").status == 2

    assert command("merge", three, one, two, "-o", merged).status == 0
    assert findings(merged) == findings(whole)
    for sql in ("SELECT * FROM sites", "SELECT count(*) FROM capture"):
        assert query(merged, sql) == query(whole, sql)
    assert "already finished" in crawl(**options, out=merged).out
    assert not list(tmp_path.glob(".merge*"))


def test_ids_stay_small_in_sites_that_go_to_and_fro(serve, crawl, tmp_path):
    site = serve(routes_of(random_graph(random.Random(7), 30)))
    (tmp_path / "list.txt").write_text("\n".join(site.at(f"s{n}.localhost") for n in range(4)))
    path = crawl(sites="list.txt", max_pages=8).path
    before, [(references,)] = findings(path), query(path, "SELECT count(*) FROM reference")

    with RunWriter(path) as run, RunWriter(tmp_path / "part.sqlite") as part:
        part.create(part_identity(run), [])
        for site_id in (1, 2, 3, 4):
            borrow_sites(part, path, [site_id])
        assert query(part.path, "SELECT max(id) FROM reference") == [(references,)]
        for site_id in (3, 1, 4, 2):
            take_sites(run, part.path, [site_id])
    assert findings(path) == before
