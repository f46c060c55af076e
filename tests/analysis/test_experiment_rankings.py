import pytest
from scipy import stats

from crawlerlab.analysis.experiment import Experiment
from crawlerlab.analysis.experiment.coverage import RANDOM_STRATEGIES
from crawlerlab.analysis.experiment.ranking import rank
from crawlerlab.errors import InputError
from crawlerlab.frontier.strategies import STRATEGIES, load_strategy

HEADER = "target,strategy,similarity,repeat,links,scripts,lines"


@pytest.fixture
def experiment(tmp_path):
    def read(rows, header=HEADER):
        (tmp_path / "results.csv").write_text("\n".join([header, *rows.split()]))
        return Experiment(tmp_path)

    return read


def ranked(experiment, factor="configuration"):
    return {row["name"]: row for row in experiment.summary()["rankings"][factor]["links"]}


TWO_TARGETS = """
    a,bfs,url,0,10,1, a,bfs,url,1,14,1, a,bfs,url,2,12,1,
    b,bfs,url,0,30,1, b,bfs,url,1,20,1, b,bfs,url,2,25,1,
    a,dfs,url,0,20,1, a,dfs,url,1,21,1, a,dfs,url,2,29,1,
    b,dfs,url,0,30,1, b,dfs,url,1,30,1, b,dfs,url,2,30,1,
"""


def test_the_best_repeat_of_each_target_is_summed_and_the_mean_has_students_interval(experiment):
    rows = ranked(experiment(TWO_TARGETS))
    bfs, dfs = rows["bfs + url"], rows["dfs + url"]
    assert (bfs["best"], bfs["mean"], bfs["rank"]) == (44, 37, 2)
    interval = stats.ttest_1samp([40, 34, 37], 0).confidence_interval()
    assert bfs["mean"] + bfs["margin"] == pytest.approx(interval.high)
    paired = stats.ttest_rel([50, 51, 59], [40, 34, 37]).confidence_interval()
    assert dfs["mean_gain"] - dfs["gain_margin"] == pytest.approx(paired.low / 37)


def test_a_live_site_counts_with_its_first_successful_run(experiment):
    read = experiment("a,bfs,url,0,,, a,bfs,url,1,5,1, a,bfs,url,2,9,1,")
    for cell in read.cells:
        cell.live = True
    assert rank(read.cells, "links", read.baseline)[0].best == 5


def test_a_configuration_that_lacks_a_target_is_named_and_not_ranked(experiment):
    read = experiment(f"{TWO_TARGETS} a,jaw,url,0,99,1, b,jaw,url,0,,,")
    assert "jaw + url" not in ranked(read)
    assert read.summary()["unranked"] == ["jaw + url"]


def test_other_keys_of_the_grid_are_factors_and_other_crawlers_are_not(experiment):
    read = experiment(
        "a,wget,,0,7,1,, a,rndbfs,url,0,4,1,,false a,rndbfs,url,0,6,1,,true", f"{HEADER},dive"
    )
    assert read.baseline.name == "rndbfs + url, dive=false"
    assert ranked(read)["wget"]["best_gain"] == 0.75
    assert {name: row["best"] for name, row in ranked(read, "dive").items()} == {
        "true": 6,
        "false": 4,
    }
    assert list(ranked(read, "strategy")) == ["rndbfs"]


def test_a_grid_over_seeds_gives_repeats(experiment):
    read = experiment("a,bfs,url,0,4,1,,1 a,bfs,url,0,6,1,,2", f"{HEADER},seed")
    assert (ranked(read)["bfs + url"]["mean"], read.summary()["repeats"]) == (5, 2)


def test_equal_figures_share_a_rank(experiment):
    rows = ranked(experiment("a,bfs,url,0,5,1, a,dfs,url,0,5,1, a,jaw,url,0,4,1,"))
    assert [row["rank"] for row in rows.values()] == [1, 1, 3]


def test_correlations_agree_with_scipy_and_skip_a_constant_metric(experiment):
    read = experiment("a,bfs,url,0,1,7,2 a,dfs,url,0,2,7,1 a,jaw,url,0,4,7,5 a,x,url,0,8,7,6")
    (found,) = read.summary()["correlations"]
    expected = stats.pearsonr([1, 2, 4, 8], [2, 1, 5, 6])
    assert (found["pearson"], found["p_value"]) == pytest.approx(tuple(expected))


def test_a_file_saved_by_a_spreadsheet_reads_the_same(tmp_path):
    text = f"sep=,\r\n{HEADER.title()}\r\n'=a,bfs,url,0,3,1,\r\n,,,,,,\r\n".replace(",", ";")
    (tmp_path / "results.csv").write_text(text, encoding="utf-16")
    (cell,) = Experiment(tmp_path).cells
    assert (cell.target, cell.figures) == ("=a", {"links": 3, "scripts": 1})


@pytest.mark.parametrize(
    ("rows", "header", "message"),
    [
        ("", HEADER, "no cell yet"),
        ("a,1", "target,links", "lacks the columns strategy"),
        ("a,bfs,url,0,nan,1,", HEADER, "line 2: links must be a count"),
        ("a,bfs,url,0,1,1, a,bfs,url,0,2,1,", HEADER, "same cell as line 2"),
        ("a,bfs,url,0,1,1, Total,,,0,1,1,", HEADER, "line 3 names no strategy"),
        ("a,bfs,url,0,,,", HEADER, "Every cell"),
    ],
)
def test_a_bad_file_is_refused_with_its_fault(experiment, rows, header, message):
    with pytest.raises(InputError, match=message):
        experiment(rows, header)


def test_the_unrecorded_share_is_a_result_and_no_factor(experiment):
    read = experiment("a,bfs,url,0,4,1,,0.1 a,bfs,url,1,6,1,,0.2", f"{HEADER},not_recorded_share")
    assert list(ranked(read)) == ["bfs + url"]


def test_a_strategy_that_extends_a_random_one_counts_as_random():
    random = tuple(map(load_strategy, RANDOM_STRATEGIES))
    extending = {name for name in STRATEGIES if issubclass(load_strategy(name), random)}
    assert extending == RANDOM_STRATEGIES
