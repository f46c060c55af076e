"""A folder of built files is crawled, gated, repaired and compared."""

import json
import os
from http.client import HTTPConnection

import pytest

from crawlerlab import InputError, open_run
from crawlerlab.live.folder import serve_folder
from crawlerlab.reports.comparison_report import report_comparison
from crawlerlab.reports.gate import Acceptance, judge
from tests.support.commands import Command, crawl_arguments
from tests.support.sites import Answer, page

BASE = "https://example.org/docs/"
BUILD = {
    "index.html": f'<title>Home</title><a href=a#nope></a><a href="{BASE}gone.html"></a>'
    "<a href=/docs/sub></a><a href=stays?x[]=1></a><img alt src=logo.png>"
    "<form method=post action=send></form>",
    "a.html": "<title>A</title><h1>=Oak  <b>table</b></h1><p class=price>1</p><p class=price>2</p>",
    "sub/index.html": "<title>Sub</title><meta name=description content=Below><a href=../a.html>",
}
REPAIRS = {"gone.html": "<title>Back</title><a href=new.html></a>", "logo.png": "picture"}
EXTRACT = "heading=h1\nown=h1::text\nprices=//p[@class='price']\nlinks=count(//a)\nabout=meta[name]"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Crawls of a build before and after some repairs, and a recheck."""
    root = tmp_path_factory.mktemp("gate")

    def inventory(out, **options):
        arguments = crawl_arguments("inventory", network="local", out=out, **options)
        return Command(arguments, root, path=root / out).wait()

    options = {"folder": "build", "base_url": BASE, "check_resources": True, "extract": EXTRACT}
    write(root / "build", BUILD)
    found = {"before": inventory("before.sqlite", **options)}
    write(root / "build", REPAIRS)
    found["stale"] = inventory("before.sqlite", **options)
    found["after"] = inventory("after.sqlite", **options)
    found["recheck"] = inventory("recheck.sqlite", recheck="before.sqlite")
    return found


def test_a_build_fails_the_gate_with_a_short_list(runs, command):
    assert runs["before"].status == 0, runs["before"].err
    gate = command("report", runs["before"].path, "--fail-on", "error")
    assert gate.status == 3
    assert sorted(line for line in gate.out.splitlines() if line.startswith("broken_link")) == [
        "broken_link  /docs/  /docs/gone.html  # 404",
        "broken_link  /docs/  /docs/logo.png  # 404",
        "broken_link  /docs/  /docs/stays?x[]=1  # 404",
    ]
    assert "missing_fragment" not in gate.out
    assert command("report", runs["before"].path, "--fail-on", "bad_scheme").status == 0


def test_a_new_build_is_never_answered_from_the_old_run(runs):
    assert runs["stale"].status == 2
    assert "another build" in runs["stale"].err


def test_a_severity_includes_the_graver_ones(runs):
    text, fails = judge(runs["before"].path, "warning", None, None)
    assert fails
    assert "broken_link" in text
    assert "missing_fragment  /docs/  /docs/a#nope" in text
    with pytest.raises(InputError, match="Did you mean error"):
        judge(runs["before"].path, "errors", None, None)


def test_a_baseline_on_another_port_passes_what_it_has(runs):
    text, fails = judge(runs["after"].path, "error", runs["before"].path, None)
    assert (fails, text.splitlines()[:3]) == (
        True,
        [
            "broken_link  /docs/gone.html  /docs/new.html  # 404",
            "Failed: 1 issue under --fail-on error.",
            "1 in the baseline.",
        ],
    )


def test_a_run_cannot_be_its_own_baseline(runs, tmp_path):
    (link := tmp_path / "baseline.sqlite").symlink_to(runs["before"].path)
    with pytest.raises(InputError, match="its own baseline"):
        judge(runs["before"].path, "error", link, None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_accepted_failures_pass_and_unused_lines_are_named(runs, tmp_path, encoding):
    lines = ["# known", "broken_link  /docs/  /docs/stays?x[]=1  # 404", f"{BASE}*.png", "orphan"]
    accept = tmp_path / "accepted.txt"
    accept.write_text("\r\n".join(lines), encoding)
    text, fails = judge(runs["before"].path, "error", None, accept)
    assert (fails, text.splitlines()[0]) == (True, "broken_link  /docs/  /docs/gone.html  # 404")
    assert "2 accepted." in text
    assert "match no issue now: 4." in text
    accept.write_text("\n".join([*lines, "/docs/gone*"]), encoding)
    assert not judge(runs["before"].path, "error", None, accept)[1]
    accept.write_text("brokenlink /docs/")
    with pytest.raises(InputError, match=r"line 1.*broken_link"):
        judge(runs["before"].path, "error", None, accept)


def test_an_address_is_accepted_as_a_browser_shows_it():
    acceptance = Acceptance(1, None, ["/thé*"])
    assert acceptance.covers("broken_link", "/", "/th%C3%A9%20vert")
    assert not acceptance.covers("broken_link", "/", "/th%C3%A8")


def test_a_run_that_did_not_look_cannot_pass(serve, crawl):
    site = serve({"/": "<title>Home</title>", "/lost": Answer(status=404)})
    with pytest.raises(InputError, match="cannot judge missing_fragment"):
        judge(crawl(site.url).path, "missing_fragment", None, None)
    with pytest.raises(InputError, match="holds no page"):
        judge(crawl(f"{site.url}lost", status=1).path, "error", None, None)


def test_a_gate_says_where_it_could_not_see(runs, serve, crawl, tmp_path):
    site = serve({"/": page("/closed", body="<img src=/x.png>"), "/closed": Answer(status=403)})
    run = crawl(site.url, audit=True)
    text, fails = judge(run.path, "error", None, None)
    assert not fails
    assert "No clear answer: 1 target, such as /closed" in text
    assert "Not checked: 1 target, such as /x.png. It is an image" in text
    with pytest.raises(InputError, match="cannot judge orphan"):
        judge(run.path, "error,orphan", None, None)
    assert "only an earlier run's failures" in judge(runs["recheck"].path, "error", None, None)[0]
    closed = serve({"/": Answer(status=500)})
    (tmp_path / "sites.txt").write_text(f"{site.url}\n{closed.at('other.localhost', '/')}\n")
    with pytest.raises(InputError, match=r"not crawled \(1 http_error\)"):
        judge(crawl(sites=tmp_path / "sites.txt").path, "mixed_content", None, None)


def test_a_build_is_judged_as_it_will_be_published(crawl, command, tmp_path):
    files = {
        "index.html": f"<a href=//example.org/docs/a></a><a href={BASE}b></a>"
        "<a class=old href=http://example.org/docs/c></a><img src=http://example.org/docs/y.png>"
        "<img src=own.png><img src=http://cdn.localhost/x.png>",
        "sitemap.xml": f"<urlset><url><loc>{BASE}alone.html</loc></url></urlset>",
        "alone.html": "<title>Alone</title>",
    }
    write(tmp_path / "build", files)
    run = crawl(folder=tmp_path / "build", base_url=BASE, audit=True, sitemaps=True)
    query = "SELECT issue, href FROM issues WHERE severity = 'error' OR issue = 'orphan'"
    assert [tuple(row.values()) for row in open_run(run.path).sql(query)] == [
        ("broken_link", f"{BASE}a"),
        ("broken_link", f"{BASE}b"),
        ("broken_link", f"{BASE}c"),
        ("mixed_content", "http://cdn.localhost/x.png"),
        ("mixed_content", "http://example.org/docs/y.png"),
        ("orphan", None),
    ]
    assert command("export", run.path, "-o", "sitemap.xml").status == 0
    assert f"<loc>{BASE}alone.html</loc>" in (tmp_path / "sitemap.xml").read_text()


def changes(a, b, key="issues", **where):
    found = json.loads(report_comparison(a.path, b.path, None, as_json=True))[key]
    return {
        change: sorted(row.get("detail", row["url"]).rpartition("/")[2] for row in chosen)
        for change, rows in found.items()
        if (chosen := [row for row in rows if where.items() <= row.items()])
    }


def test_compare_says_what_broke_and_what_was_fixed(runs):
    expected = {
        "newly_broken": ["new.html"],
        "fixed": ["gone.html", "logo.png"],
        "still_broken": ["stays?x[]=1"],
    }
    assert changes(runs["before"], runs["after"], issue="broken_link") == expected
    assert changes(runs["before"], runs["after"], "broken_targets") == expected
    lost = changes(runs["before"], runs["after"], issue="missing_fragment")
    assert lost == {"still_broken": ["a#nope"]}


def test_nothing_is_fixed_that_was_not_checked(serve, crawl):
    site = serve({"/": page("/a", "/gone", body="<img src=/x.png>"), "/a": page("/lost")})
    full, cut = crawl(site.url, check_resources=True), crawl(site.url, max_pages=1)
    left = ["gone", "lost", "x.png"]
    assert changes(full, cut, issue="broken_link") == {"not_checked": left}
    assert changes(full, cut, "broken_targets") == {"not_checked": left}
    assert changes(cut, full, issue="broken_link")["first_checked"] == ["gone", "x.png"]


def test_a_recheck_requests_only_the_earlier_failures(runs):
    assert runs["recheck"].status == 0, runs["recheck"].err
    assert "/docs/new.html" not in runs["recheck"].visited
    assert changes(runs["before"], runs["recheck"], issue="broken_link") == {
        "fixed": ["gone.html", "logo.png"],
        "still_broken": ["stays?x[]=1"],
    }
    assert "only an earlier run's failures" in open_run(runs["recheck"].path).caveats[0]


def test_a_recheck_asks_no_healthy_site_again(serve, crawl):
    other = serve({"/ok": "fine"})
    links = [other.at("other.localhost", path) for path in ("/ok", "/gone")]
    site = serve({"/": page(*links)})
    before = crawl(site.url, check_external=True)
    other.routes["/gone"] = "back"
    other.requests.clear()
    again = crawl(recheck=before.path)
    assert other.targets() == ["/gone"]
    assert changes(before, again, "broken_targets") == {"fixed": ["gone"]}


def test_a_recheck_gives_the_same_answer_the_same_verdict(serve, crawl):
    images = "".join(f"<img src={name}.png>" for name in ("busy", "gone", "back", "fine"))
    failing = dict.fromkeys(("/busy.png", "/page"), Answer(status=500))
    site = serve({"/": f"{images}<a href=page></a>", "/fine.png": "an image", **failing})
    before = crawl(site.url, check_resources=True)
    site.routes["/back.png"] = "an image"
    site.requests.clear()
    again = crawl(recheck=before.path)
    rows = open_run(again.path).table("broken_targets")
    assert {row["url"].removeprefix(site.url): row["verdict"] for row in rows} == {
        "busy.png": "unverified",
        "gone.png": "broken",
        "page": "broken",
    }
    assert changes(before, again, "broken_targets")["fixed"] == ["back.png"]
    assert "/fine.png" not in site.targets()


def test_extracted_values_stand_beside_their_page(runs):
    rows = {
        row.pop("url").rpartition("docs")[2]: row
        for row in open_run(runs["before"].path).table("extracted")
    }
    assert list(rows["/a"].items()) == [
        ("site", "folder"),
        ("heading", "=Oak table"),
        ("own", "=Oak"),
        ("prices", "1\n2"),
        ("links", "0"),
        ("about", None),
    ]
    assert rows["/sub/"]["about"] == "Below"


@pytest.mark.extra
def test_the_workbooks_and_pages_hold_the_changes_and_the_values(runs, command, tmp_path):
    from openpyxl import load_workbook
    from pyarrow import parquet

    a, b = runs["before"].path, runs["after"].path
    report_comparison(a, b, tmp_path / "changes.xlsx", as_json=False)
    sheet = load_workbook(tmp_path / "changes.xlsx")["Newly broken"]
    assert any(row[4].endswith("/new.html") for row in list(sheet.values)[1:] if row[4])
    text = report_comparison(a, b, tmp_path / "changes.html", as_json=False)
    assert "/docs/new.html  # 404" in text.partition("Newly broken:")[2]
    changed = (tmp_path / "changes.html").read_text()
    assert changed.index('<section id="issues"') < changed.index('<section id="policy"')
    assert "Targets: still broken" in (tmp_path / "changes.html").read_text()
    assert command("report", a, "-o", "report.html", "--fail-on", "error").status == 3
    assert "=Oak table" in (tmp_path / "report.html").read_text()
    assert command("export", a, "-o", "audit.xlsx").status == 0
    assert f"Target: {BASE}gone.html" in (tmp_path / "report.html").read_text()
    rows = list(load_workbook(tmp_path / "audit.xlsx")["Issues"].values)
    assert (BASE, f"{BASE}gone.html") in {(row[1], row[4]) for row in rows}
    cells = [cell for row in load_workbook(tmp_path / "audit.xlsx")["Extracted"] for cell in row]
    assert {cell.data_type for cell in cells if cell.value == "=Oak table"} == {"s"}
    assert command("export", a, "-o", "x.parquet", "--table", "extracted").status == 0
    assert "0" in parquet.read_table(tmp_path / "x.parquet")["links"].to_pylist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folder": "nowhere"}, "no folder nowhere"),
        ({"folder": "."}, "no index.html"),
        ({"folder": ".", "url": "a.localhost"}, "base_url"),
        ({"extract": "url=h1"}, "another column"),
        ({"extract": "a=p["}, "no valid CSS"),
        ({"extract": "h1"}, "name=selector"),
    ],
)
def test_bad_input_names_its_remedy(crawl, options, message):
    assert message in crawl(status=2, **options).err


def test_the_server_gives_nothing_outside_the_build(tmp_path):
    write(tmp_path, {"secret.txt": "no", "b/index.html": "yes", "b/.env": "no", "b/d/x": "yes"})
    with serve_folder(os.fspath(tmp_path / "b"), None, 0) as (_, port):

        def status(path, host="folder.localhost"):
            connection = HTTPConnection("127.0.0.1", port)
            connection.request("GET", path, headers={"Host": host})
            with connection.getresponse() as response:
                connection.close()
                return response.status

        closed = [
            "/../secret.txt",
            "/%2e%2e/secret.txt",
            "/..%2fsecret.txt",
            "/.env",
            "/d/",
            "/%00",
        ]
        closed += [f"/{tmp_path}/secret.txt", "/d/x/", "/" + "x" * 5000]
        assert {status(path) for path in closed} == {404}
        assert (status("/"), status("/d/x"), status("/", "other.localhost")) == (200, 200, 404)
