import csv
import math
import statistics

import pytest

from crawlerlab.analysis.estimates import estimate_run
from crawlerlab.analysis.simulation.policies import study_policies, summarise
from crawlerlab.analysis.simulation.sampling import study_sampling
from crawlerlab.store.reader import RunReader
from tests.support.sites import page


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.fixture
def ring(tmp_path):
    """Forty pages in a circle, each with an image of its own, and a listing without inlinks."""
    names = [f"http://a.test/ring/{n}" for n in range(40)]
    edges = [(name, names[n - 1]) for n, name in enumerate(names)]
    edges += [(name, f"{name}.gif") for name in names] + [("http://a.test/ring/", names[0])]
    (tmp_path / "ring.csv").write_text("".join(f"{a},{b}\n" for a, b in edges))
    return tmp_path / "ring.csv"


def test_the_default_is_cotheys_experiment(ring, command, tmp_path):
    result = command("simulate", ring, "-o", "out")
    assert result.status == 0, result.err
    trials = rows_of(tmp_path / "out/trials.csv")
    assert len(trials) == 7 * 20 * 30
    assert len(rows_of(tmp_path / "out/discovery.csv")) == 7 * 20
    assert {row["source_nodes"] for row in trials if row["policy"] == "path ascent"} == {"41"}
    single = [row for row in trials if row["policy"] == "depth up to 3"][:30]
    assert single[0]["seed_set_size"] == "2"
    assert max(int(row["source_nodes"]) for row in single) == 2 * 4

    table = rows_of(tmp_path / "out/table.csv")
    last = [int(row["cited_nodes"]) for row in trials if row["policy"] == table[-1]["policy"]][-30:]
    assert float(table[-1]["cited_nodes"]) == pytest.approx(statistics.mean(last))
    error = statistics.stdev(last) / math.sqrt(30)
    assert float(table[-1]["cited_nodes_se"]) == pytest.approx(error, abs=1e-6)
    assert error > 0
    report = (tmp_path / "out/report.html").read_text()
    assert "Source node discovery" in report
    assert "Cited node discovery" in report
    assert f"<code>crawlerlab simulate {ring} -o out</code>" in report
    assert "External scripts were not fetched." in report


def test_a_setting_is_an_option_of_every_crawl(ring, command, tmp_path):
    command("simulate", ring, "-o", "out", "--trials", "1", "-s", "CRAWLERLAB_MAX_PAGES=2")
    assert max(int(row["source_nodes"]) for row in rows_of(tmp_path / "out/trials.csv")) == 2


def test_results_depend_on_the_seed_and_not_on_the_workers(ring):
    policies = {"shallow": {"max_depth": 2}, "short": {"strategy": "rndstate", "max_pages": 9}}

    def trials(workers, seed):
        options = {"sizes": [5], "trials": 6, "workers": workers, "shared": {"seed": seed}}
        return study_policies(ring, policies, **options).trials

    assert trials(1, 0) == trials(2, 0) != trials(1, 1)
    assert max(row.source_nodes for row in trials(1, 0) if row.policy == "short") <= 9


def test_crawling_host_by_host_misses_what_only_another_host_cites(tmp_path):
    (tmp_path / "edges").write_text("a.test/ b.test/\nb.test/ a.test/\n")
    found = summarise(study_policies(tmp_path / "edges", trials=2).contrast)
    assert {row.policy: row.source_nodes for row in found} == {
        "link crawl": 2,
        "content crawl": 2,
        "link crawl, host by host": 1,
    }


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--sizes", "42"], "the graph has 41"),
        (["--trials", "0"], "--trials"),
        (["--study", "sampling"], "no images"),
        (["--policy", "similarity=shapes"], "no content"),
        (["--policy", "dfs"], "'dfs' for --policy"),
        (["--policy", "max_seconds=5"], "only a run file"),
        (["-a", "max_dept=3"], "max_depth"),
    ],
)
def test_a_study_that_cannot_be_run_is_refused(ring, command, arguments, words):
    result = command("simulate", ring, "-o", "out", *arguments)
    assert (result.status, words in result.err, "Traceback" in result.err) == (2, True, False)


def test_the_sampling_study_shows_where_alternate_misleads(serve, crawl, command, tmp_path):
    """Each product's link is followed by that of its gallery, which holds all the images."""
    pairs = [f"/{kind}/{n}" for n in range(40) for kind in ("product", "gallery")]
    routes = {path: "<img src=x>" * (10 if "gallery" in path else 0) + path for path in pairs}
    site = serve({"/": page(*pairs, body="<form></form>"), **routes})
    recorded = crawl(site.url)
    flags = ["--study", "sampling", "--sizes", "25%,1", "--trials", "3"]
    assert command("simulate", recorded.path, "-o", "out", *flags).status == 0
    found = {
        (row["sampler"], row["size"]): row
        for row in rows_of(tmp_path / "out/sampling.csv")
        if row["statistic"] == "images"
    }
    columns = ("truth", "median_error", "intervals_hold", "pages_saved")
    figures = {key: [float(row[name]) for name in columns] for key, row in found.items()}
    assert figures["alternate", "1.0"] == pytest.approx([400 / 81, 1, 0, 40 / 81], abs=1e-6)
    assert figures["stratified", "0.25"] == pytest.approx([400 / 81, 0, 1, 60 / 81], abs=1e-6)
    assert figures["none", "1.0"] == pytest.approx([400 / 81, 0, 1, 0], abs=1e-6)
    assert "<svg" in (tmp_path / "out/sampling.html").read_text()

    # The study measures the very intervals that the report of a sampled crawl gives.
    sampled = crawl(site.url, sample="stratified:0.25", max_pages=21)
    with RunReader(sampled.path) as run:
        reported = estimate_run(run).statistics
    for trial in study_sampling(recorded.path, ["stratified"], sizes=[0.25], trials=1).trials:
        assert (trial.estimate, trial.low, trial.high) == pytest.approx(reported[trial.statistic])
    with RunReader(recorded.path) as run:
        assert estimate_run(run) is None
