"""Every command explains itself under our name, and a wrong name gets the nearest right ones."""

import re
import shlex
import subprocess
import sys
from argparse import ArgumentParser
from importlib import import_module
from inspect import getmembers, isclass
from pathlib import Path

import pytest
from scrapy.settings import Settings

from crawlerlab.analysis.issues import KINDS
from crawlerlab.cli import read_assignments
from crawlerlab.errors import suggest
from crawlerlab.help.commands import COMMANDS, overview
from crawlerlab.help.spiders import crawl_page
from crawlerlab.inputs.options import grouped
from crawlerlab.policy import OPTIONS, Policy, make_policy
from crawlerlab.watch.invocation import read_invocation
from tests.conftest import ROOT


@pytest.mark.parametrize("columns", [80, 120])
def test_the_pages_fit_the_terminal(monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    pages = [overview(), *(crawl_page([word]) for word in ("", "measure", "inventory", "watch"))]
    assert columns - 20 < max(len(line) for page in pages for line in page.splitlines()) < columns


def test_each_option_is_in_a_group_with_its_spiders_default():
    assert [name for own in grouped(Policy).values() for name in own] == list(OPTIONS)
    shown = re.findall(r"^  (\w+)(?:=| {2}|$)", crawl_page(["measure"]), re.MULTILINE)
    assert shown[: len(OPTIONS)] == list(OPTIONS)
    assert "  max_pages=1000 " in crawl_page(["measure"])
    assert "  max_pages=none " in crawl_page(["inventory"])


def test_each_command_is_described():
    modules = {path.stem for path in ROOT.glob("crawlerlab/commands/[a-z]*.py")}
    assert modules - {"parse"} == {name.split()[0] for name in COMMANDS}
    assert all((ROOT / "docs" / found.guide).is_file() for found in COMMANDS.values())


@pytest.mark.parametrize(
    "line", [e for found in COMMANDS.values() for e in found.examples.values()]
)
def test_an_example_has_real_flags_and_options(line):
    name, *words = shlex.split(line)
    module = import_module(f"crawlerlab.commands.{name}")
    (command,) = (
        found()
        for title, found in getmembers(module, isclass)
        if title.endswith("Command") and found.__module__ == module.__name__
    )
    command.settings, parser = Settings(), ArgumentParser(conflict_handler="resolve")
    command.add_options(parser)
    flags, rest = parser.parse_known_args(words)
    assert not [word for word in rest if word.startswith("-")]
    options = read_assignments(getattr(flags, "spargs", getattr(flags, "a", [])))
    options.pop("policy", None)
    (read_invocation if "watch" in rest else make_policy)(options)


@pytest.mark.parametrize("words", ["", "help export", "report -h", "fetch --help", "parse -h"])
def test_the_usage_has_our_name(command, words):
    done = command(*words.split())
    assert done.status == 0
    assert "Usage:\n  crawlerlab " in done.out
    assert "scrapy " not in done.out


def test_scrapy_shows_the_same_page_and_we_need_no_scrapy_for_it():
    def run(*words):
        words = [*words, "crawl", "inventory", "--help"]
        return subprocess.run(words, cwd=ROOT, capture_output=True, text=True, check=True)

    ours = run(sys.executable, "-X", "importtime", "-m", "crawlerlab")
    assert "crawlerlab.policy" in ours.stderr
    assert "scrapy" not in ours.stderr
    assert run(Path(sys.executable).with_name("scrapy")).stdout == ours.stdout


def test_finding_a_command_loads_no_spider_and_no_http_library():
    words = [sys.executable, "-X", "importtime", "-m", "crawlerlab", "report", "--help"]
    imported = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    assert "crawlerlab.configuration" in imported
    assert "crawlerlab.spiders" not in imported
    assert "aiohttp" not in imported


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("repot", "Unknown command 'repot'. Did you mean report?"),
        ("inventory", "Did you mean crawl inventory?"),
        ("report a --jsno", "Unknown flag --jsno. Did you mean --json?"),
        ("report a -o", "See `crawlerlab report --help`."),
        ("fetch -s x", "See `crawlerlab fetch --help`."),
        ("crawl measure --max-pages 5", "Did you mean -a max_pages=...?"),
        ("crawl measure -a polcy=a.toml", "Did you mean policy?"),
        ("crawl measure a.localhost", "give the site as -a url=URL"),
    ],
)
def test_a_slip_gets_one_line_of_advice(command, words, advice):
    done = command(*words.split())
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert advice in done.err


@pytest.mark.parametrize(
    ("wrong", "names", "sentence"),
    [
        ("Max-Pages", OPTIONS, "Did you mean max_pages?"),
        ("depth", OPTIONS, "Did you mean max_depth?"),
        ("fragment", KINDS, "Did you mean missing_fragment?"),
        ("x", ["get", "all"], "Choose from get, all."),
    ],
)
def test_the_nearest_names_are_offered(wrong, names, sentence):
    assert suggest(wrong, names) == sentence


def test_a_name_that_is_like_none_does_not_get_them_all():
    assert len(set(re.findall(r"\w+", suggest("xyzzy", OPTIONS))) & OPTIONS.keys()) in {1, 2, 3}
