"""The examples of release 1.0 run unchanged, and the names that it documents still import."""

import json
import os
import pkgutil
import subprocess
import sys

import pytest

from tests.release import pinned
from tests.support.commands import query
from tests.support.sites import page

NO_CONSOLES = ["-sTELNETCONSOLE_ENABLED=0", "-sREMOTE_CONTROL_ENABLED=0"]


def python(folder, *arguments, env=None):
    arguments = [sys.executable, "-m", *map(str, arguments)]
    env = os.environ | (env or {})
    done = subprocess.run(
        arguments, cwd=folder, env=env, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("path", pinned.expected()["import_paths"])
def test_a_documented_path_imports(path):
    assert pkgutil.resolve_name(path)


def test_the_example_spider_gets_our_order_and_budget(release, serve, tmp_path):
    site = serve({"*": lambda seen: page(seen.target + "a", seen.target + "b")})
    start = f"-astart={site.at('127.0.0.1')}"
    spider = release / "examples" / "own_spider.py"
    python(tmp_path, "scrapy", "runspider", spider, start, "-O", "titles.jsonl", *NO_CONSOLES)
    assert site.targets() == ["/" + "a" * depth for depth in range(20)]
    items = map(json.loads, (tmp_path / "titles.jsonl").read_text().splitlines())
    assert [item["url"] for item in items] == [site.at("127.0.0.1", t) for t in site.targets()]


def test_the_example_measurement_is_recorded(release, serve, succeed, tmp_path):
    site = serve({"/": page("/a", body="<img><img alt=x><img>"), "/a": "a"})
    options = pinned.assignments({"url": site.url, "network": "local", "out": "alt.sqlite"})
    succeed("runspider", release / "examples" / "own_measurement.py", *options)
    measured = pinned.rows(tmp_path / "alt.sqlite", "measurements", "seq, name, value")
    assert measured == [(1, "images_without_alt", 2), (2, "images_without_alt", 0)]


def test_the_example_strategy_and_measure_plug_in(release, serve, tmp_path):
    site = serve({"/": page("/long", "/s", "/mid", body="<title>Home</title>"), "*": "<title>x"})
    options = {"url": site.url, "network": "local", "out": "run.sqlite"}
    options |= {"strategy": "own_plugins.ShortestFirst", "similarity": "own_plugins.SameTitle"}
    env = {"PYTHONPATH": os.pathsep.join([os.environ["PYTHONPATH"], str(release / "examples")])}
    python(tmp_path, "crawlerlab", "crawl", "measure", *pinned.assignments(options), env=env)
    assert site.targets() == ["/", "/s", "/mid", "/long"]
    duplicates = query(tmp_path / "run.sqlite", "SELECT duplicate_of FROM pages ORDER BY seq")
    assert duplicates == [(None,), (None,), (2,), (2,)]


@pytest.mark.extra
@pytest.mark.parametrize(("name", "cells"), [("demo-experiment", 18), ("sok-grid", 900)])
def test_an_example_experiment_plans_its_cells(release, succeed, name, cells):
    planned = succeed("experiment", release / "examples" / f"{name}.toml", "--dry-run")
    assert f"{cells} cells" in planned.out
