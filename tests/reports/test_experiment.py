"""The report of a folder, on real crawls of a site small enough to work the answers out by hand."""

import json
import shutil

import pytest
from selectolax.lexbor import LexborHTMLParser

from crawlerlab.errors import InputError
from crawlerlab.experiments.results import figures_of
from crawlerlab.reports.experiment import report_experiment
from crawlerlab.store.coverage import attach_lines
from tests.support.commands import Command, crawl_arguments
from tests.support.sites import Site, page

HEADER = "target,strategy,similarity,repeat,seed,outcome,pages,links,scripts,lines,seconds,run"
ROUTES = {
    "/": page("/a", "/b", "http://site.localhost:{port}/"),
    "/a": page("/deep", body="<script>a</script>"),
    "/b": page("/b1", "/b2"),
    "/deep": page("/d1", body="<script>deep</script>"),
}
# In three visits bfs sees / /a /b, and dfs sees / /a /deep.
LINES = {
    ("bfs", 0): [range(10), range(12), range(13)],
    ("bfs", 1): [range(10), range(12), [*range(13), 99]],
    ("dfs", 0): [range(10), range(12), range(20, 26)],
    ("dfs", 1): [range(10), range(12), range(20, 26)],
}


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("experiment")
    for strategy in ("bfs", "dfs"):
        site, out = Site(ROUTES), folder / f"{strategy}.sqlite"  # each on a port of its own
        options = {"strategy": strategy, "max_pages": 3, "network": "local", "out": out}
        Command(crawl_arguments(url=site.url, **options), folder, None).wait()
        site.close()
    rows = [HEADER]
    for (strategy, repeat), visits in LINES.items():
        run = shutil.copy(folder / f"{strategy}.sqlite", folder / f"{strategy}{repeat}.sqlite")
        attach_lines(run, {n: [("app.py", x) for x in ran] for n, ran in enumerate(visits, 1)})
        figures = ",".join(figures_of(run).values())
        rows.append(f"site,{strategy},url,{repeat},{repeat},{figures},{run.name}")
    (folder / "results.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="module")
def summary(crawled):
    return json.loads(report_experiment(crawled, None, True))


def test_overlap_takes_the_best_repeat(summary):
    (row,) = summary["coverage"]["lines"]["baseline"]
    assert (row["name"], row["shared"], row["gained"], row["missed"]) == ("dfs + url", 12, 6, 2)
    assert (row["gained_share"], row["jaccard"]) == (6 / 14, 12 / 20)
    union = {row["name"]: row for row in summary["coverage"]["lines"]["union"]}
    assert (union["bfs + url"]["known_share"], union["bfs + url"]["unique_share"]) == (0.6, 0.1)
    assert summary["coverage"]["lines"]["hits"] == {"1": 8, "2": 12}


def test_a_link_is_the_same_on_any_port(summary):
    (row,) = summary["coverage"]["links"]["baseline"]
    assert (row["shared"], row["gained"], row["missed"]) == (4, 1, 2)


def test_lines_beyond_the_landing_page(summary):
    rows = summary["rankings"]["strategy"]["lines_beyond_landing"]
    assert [(row["name"], row["best"], row["mean"]) for row in rows] == [
        ("dfs", 8, 8),
        ("bfs", 4, 3.5),
    ]


def test_growth_and_the_gains_of_more_pages_and_crawls(summary):
    lines = summary["coverage"]["lines"]
    assert lines["growth"]["pages"]["bfs + url"] == [[1, 10], [2, 12], [3, 13.5]]
    assert lines["growth"]["seconds"]["dfs + url"][-1][1] == 18
    gains = lines["page_gains"]["dfs + url"]
    assert (gains["2"], gains["3"], gains["50"]) == pytest.approx((0.2, 0.8, 0.8))
    assert [row["gains"] for row in lines["recrawls"]] == [{"2": pytest.approx(1 / 13)}, {"2": 0}]


def test_the_command_writes_a_page_and_latex(crawled, command, tmp_path):
    result = command("report", crawled, "-o", "out/page.html")
    assert "dfs + url" in result.out
    tree = LexborHTMLParser((tmp_path / "out/page.html").read_text())
    assert tree.css("#growth svg polyline")
    assert "The baseline was bfs + url" in tree.css_first("#methods").text()
    assert r"1 & dfs & 18 & +28.6\% & 18 & 0 & +33.3\%" in (tmp_path / "out/page.tex").read_text()


def test_the_unrecorded_share_of_a_replay_is_stated(crawled, command, tmp_path):
    command("replay", crawled / "bfs.sqlite", "-a", "strategy=dfs", "-a", "out=replay.sqlite")
    figures = ",".join(figures_of(tmp_path / "replay.sqlite").values())
    (tmp_path / "results.csv").write_text(f"{HEADER}\nsite,dfs,url,0,0,{figures},replay.sqlite")
    assert "lacked 33.3% of them" in report_experiment(tmp_path, None, False)


def test_failed_cells_and_missing_run_files_are_stated(tmp_path):
    rows = "s,bfs,url,0,0,exhausted,1,0,0,,1,gone.sqlite\ns,dfs,url,0,0,refused,,,,,,"
    (tmp_path / "results.csv").write_text(f"{HEADER}\n{rows}")
    printed = report_experiment(tmp_path, None, False)
    assert "Of 2 cells, 1 failed" in printed
    assert "run files of 1 cell are missing" in printed
    assert "refused" in (tmp_path / "report.html").read_text()


def test_names_stay_text(tmp_path):
    name = r"[<b>\input{x}%_&"
    (tmp_path / "results.csv").write_text(f"{HEADER}\n{name},{name},url,0,0,exhausted,1,2,3,,1,")
    report_experiment(tmp_path, None, False)
    assert not LexborHTMLParser((tmp_path / "report.html").read_text()).css("b")
    latex = (tmp_path / "report.tex").read_text()
    assert r"\input" not in latex
    assert r"{[}\textless{}b\textgreater{}\textbackslash{}input\{x\}\%\_\&" in latex


@pytest.mark.parametrize("name", ["results.csv", "bfs0.sqlite", "tables.tex"])
def test_the_page_replaces_no_input(crawled, name):
    with pytest.raises(InputError):
        report_experiment(crawled, crawled / name, False)
