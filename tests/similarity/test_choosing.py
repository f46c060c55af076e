import math
import subprocess
import sys

import pytest

from crawlerlab.errors import InputError
from crawlerlab.similarity import MEASURES, load_measure


def test_every_measure_loads_and_has_a_feature_of_its_own():
    features = {name: load_measure(name)().feature for name in MEASURES}
    assert len(features) == 29
    assert features == {name: None if name.startswith("url") else name for name in MEASURES}


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean simhash"):
        load_measure("simhsh")


@pytest.mark.parametrize(
    ("name", "threshold"),
    [("simhash", 65), ("minhash", 1.5), ("tlsh", -1), ("tlsh", math.inf), ("rted", math.nan),
     ("shapes", 0.5), ("widgets", 1), ("url", 3)],
)  # fmt: skip
def test_a_threshold_out_of_range_is_refused(name, threshold):
    with pytest.raises(InputError, match="threshold="):
        load_measure(name)(threshold)


def test_a_threshold_of_zero_is_not_the_default():
    assert load_measure("simhash")(0).threshold == 0


def test_without_the_extra_each_measure_that_needs_it_says_so():
    script = """
import sys
from crawlerlab.errors import InputError
from crawlerlab.similarity import load_measure
for name in "url url_path exact shapes widgets jaek procrawl".split():
    load_measure(name)()
assert "numpy" not in sys.modules
sys.modules.update(cv2=None, skimage=None, edist=None, rapidfuzz=None)
for name in "levenseq rted rted_collapsed histogram phash blockmean pdiff ssim sift".split():
    try:
        load_measure(name)()
    except InputError as error:
        print(error)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout.count("pip install '.[vision]'") == 9, run.stderr


@pytest.mark.parametrize(
    ("first", "second", "merged_by"),
    [
        ("/p?a=1&b=2", "/p?b=3&a=4&a=5", {"url_path", "url_query"}),
        ("/p?a=1", "/p?b=1", {"url_path"}),
        ("/p?flag", "/p?flag=1", {"url_path", "url_query"}),
        ("/p", "/P", set()),
        ("/p", ":81/p", set()),
        ("/p", ".other.localhost/p", set()),
        ("/#/one", "/#/two", set()),
        ("/#/one?id=1", "/#/one?id=2", {"url_path", "url_query"}),
    ],
)
def test_url_keys(first, second, merged_by):
    for name in ("url", "url_path", "url_query"):
        keys = {load_measure(name)().url_key(f"http://a.localhost{end}") for end in (first, second)}
        assert (len(keys) == 1) == (name in merged_by), name
