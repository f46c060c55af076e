"""The analysis, fed the totals of the SoK's Table 12, gives its Tables 7, 8 and 9."""

import csv

import pytest

from crawlerlab.analysis.experiment import Experiment

METRICS = ("lines", "links", "scripts")
OUR_NAMES = {"BFS": "bfs", "URL Eq": "url"}

# The sum, the rank and the gain in percent, for lines, links and scripts.
TABLE_7 = {
    "Block-mean": [(220482, 8, -3.1), (186049, 9, -37.6), (23847, 9, -25.2)],
    "Phash": [(220451, 9, -3.2), (121267, 10, -59.4), (14383, 10, -54.9)],
    # The paper prints -3.2% for lines, which its own sums do not give.
    "ProCrawl": [(214134, 10, -5.9), (189492, 8, -36.5), (24262, 8, -23.9)],
    "SimHash": [(232092, 4, 2.0), (296302, 3, -0.7), (26415, 7, -17.2)],
    "TLSH": [(240015, 3, 5.4), (265314, 7, -11.1), (31351, 5, -1.7)],
    "url": [(227634, 6, 0), (298345, 2, 0), (31902, 4, 0)],
    "URL Path Eq": [(221873, 7, -2.5), (276634, 6, -7.3), (28737, 6, -9.9)],
    "URL Path Eq & QS": [(230282, 5, 1.2), (338922, 1, 13.6), (33350, 2, 4.5)],
    "not-RTED Tr.3": [(240089, 2, 5.5), (288962, 5, -3.1), (34524, 1, 8.2)],
    "not-RTED Tr.2": [(242509, 1, 6.5), (292565, 4, -1.9), (33158, 3, 3.9)],
}
TABLE_8 = {
    "bfs": [(228748, 3, 0), (250373, 2, 0), (27080, 4, 0)],
    "DFS": [(226236, 5, -1.1), (248389, 4, -0.8), (27243, 2, 0.6)],
    "FeedEx": [(214781, 6, -6.1)],
    "JAW": [(227983, 4, -0.3), (248247, 5, -0.8), (27139, 3, 0.2)],
    "Rnd BFS": [(247207, 1, 8.1), (280467, 1, 12.0), (32853, 1, 21.3)],
    "Rnd State": [(228781, 2, 0.0), (249450, 3, -0.4), (26650, 5, -1.6)],
}


@pytest.fixture(scope="module")
def summary(shared_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sok")
    with (
        (shared_data / "sok-table12.csv").open() as table,
        (folder / "results.csv").open("w") as out,
    ):
        writer = csv.writer(out)
        writer.writerow(["target", "repeat", "strategy", "similarity", *METRICS])
        for row in csv.DictReader(table):
            names = [OUR_NAMES.get(row[key], row[key]) for key in ("navigation", "similarity")]
            writer.writerow(["all", 0, *names, row["loc"], row["links"], row["js"]])
    return Experiment(folder).summary()


@pytest.mark.parametrize(("factor", "table"), [("similarity", TABLE_7), ("strategy", TABLE_8)])
@pytest.mark.parametrize("column", range(3), ids=METRICS)
def test_tables_7_and_8(summary, factor, table, column):
    found = {
        row["name"]: (int(row["best"] + 0.5), row["rank"], round(100 * row["best_gain"], 1))
        for row in summary["rankings"][factor][METRICS[column]]
    }
    assert found == {name: row[column] for name, row in table.items() if row[column:]}


def test_the_ranks_of_table_9(summary):
    rankings = summary["rankings"]["configuration"]
    ranks = [{row["name"]: row["rank"] for row in rankings[metric]} for metric in METRICS]
    assert [each["Rnd BFS + not-RTED Tr.3"] for each in ranks] == [1, 9, 2]
    assert [each["bfs + not-RTED Tr.2"] for each in ranks] == [5, 14, 13]
