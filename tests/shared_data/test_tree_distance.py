import json

from crawlerlab.similarity import load_measure
from crawlerlab.similarity.rted import edit_distance, encode
from tests.similarity.pages import from_brackets


def test_distances_match_apted(shared_data):
    cases = json.loads((shared_data / "tree-distance/correctness_test_cases.json").read_text())
    assert len(cases) == 77
    measure = load_measure("rted")()
    for case in cases:
        first, second = from_brackets(case["t1"]), from_brackets(case["t2"])
        assert edit_distance(first, second) == edit_distance(second, first) == case["d"], case
        share = case["d"] / (len(first.tags) + len(second.tags))
        loaded = [measure.load(encode(tree)) for tree in (first, second)]
        assert measure.distance(*loaded, limit=share) == share, case
