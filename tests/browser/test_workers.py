"""Workers serve a rendered study too."""

from crawlerlab.store.writer import RunWriter
from tests.support.commands import query, views
from tests.support.sites import Answer, page

SCRIPT = "document.cookie = 'a=1'; localStorage.b = 2; document.write('<a href=/made>x</a>')"


def test_a_rendered_run_equals_that_of_one_process(serve, crawl, tmp_path):
    site = serve(
        {
            "/": page(body='<script src="http://cdn.localhost:{port}/a.js"></script>'),
            "/a.js": Answer(SCRIPT, headers={"Content-Type": "text/javascript"}),
            "/made": "leaf",
        }
    )
    (tmp_path / "list.txt").write_text("\n".join(site.at(f"{name}.localhost") for name in "ab"))
    options = {"sites": "list.txt", "render": True, "keep_bodies": True}
    one, many = crawl(**options), crawl(**options, workers=2)
    found = views(many.path)
    assert found == views(one.path)
    assert all(found[view] for view in ("requests", "stored_cookies", "local_storage", "resources"))
    assert many.visited == ["/", "/made"] * 2

    with RunWriter(many.path) as writer:  # as a worker does with the sites that were merged
        writer.remove_sites([1])
        writer.commit()
        assert views(many.path)["resources"] == [r for r in found["resources"] if "//b." in r[0]]
        assert query(many.path, "SELECT count(*) FROM resource_body") != [(0,)]
        writer.remove_sites([2])
        tables = writer.columns.keys() - {"manifest"}
    assert [table for table in tables if query(many.path, f"SELECT 1 FROM {table}")] == []
