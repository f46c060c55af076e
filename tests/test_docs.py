"""The manual's examples run, and what it says of the code is current."""

import os
import re
import subprocess
import sys
from collections import Counter
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

import crawlerlab
from crawlerlab.frontier.strategies import STRATEGIES
from crawlerlab.similarity import MEASURES
from crawlerlab.store.writer import RunWriter
from docs.generate import regenerated
from tests.conftest import ROOT
from tests.support.commands import query

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
SOURCES = {path.relative_to(ROOT): path.read_text() for path in ROOT.glob("crawlerlab/**/*.py")}


def text_of(name):
    return PAGES[name].read_text()


def examples_of(name):
    """`sh` blocks run as they stand. Those that need a real site or take long are `console`."""
    return re.findall(r"^```sh\n(.*?)^```", text_of(name), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("name", [name for name in PAGES if examples_of(name)])
def test_the_examples_run(name, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", "".join(examples_of(name))],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "CHECKOUT": str(ROOT)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr


def test_generated_tables_are_current():
    assert [name for name in PAGES if regenerated(text_of(name)) != text_of(name)] == []


def test_links_lead_somewhere():
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for name, page in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", text_of(name)):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((name, file, anchor))
    assert broken == []


def test_every_page_strategy_measure_and_verb_is_listed():
    assert [n for n in PAGES if n != "README.md" and f"docs/{n}" not in text_of("README.md")] == []
    assert [n for n in STRATEGIES if f"`{n}`" not in text_of("crawling.md")] == []
    assert [n for n in MEASURES if f"`{n}`" not in text_of("measures.md")] == []
    verbs = [path.stem for path in ROOT.glob("crawlerlab/commands/[a-z]*.py")]
    assert [verb for verb in verbs if f"`{verb}" not in text_of("options.md")] == []


def test_the_views_are_as_documented(tmp_path):
    with RunWriter(tmp_path / "run.sqlite") as writer:
        writer.create({}, [])
    views = query(
        writer.path,
        "SELECT m.name, (SELECT group_concat(name, ', ') FROM pragma_table_info(m.name))"
        " FROM sqlite_master m WHERE type = 'view'",
    )
    documented = re.findall(r"^\| `(\w+)` \| `([\w, ]+)` \|$", text_of("run-file.md"), re.MULTILINE)
    assert sorted(documented) == sorted(views)


def test_the_public_names_are_those_that_the_modules_export():
    documented = {}
    for cell in re.findall(r"^\| (`crawlerlab\..*?) \|", text_of("extending.md"), re.MULTILINE):
        path, *others = re.findall(r"`([\w.]+)`", cell)
        module, _, first = path.rpartition(".")
        documented[module] = {first, *others}
    exported = {
        module: set(import_module(module).__all__)
        for path, source in SOURCES.items()
        if re.search(r"^__all__ =", source, re.MULTILINE)
        for module in [".".join(path.with_suffix("").parts).removesuffix(".__init__")]
    }
    assert documented == exported
    assert all(resolve_name(f"{module}:{n}") for module, names in exported.items() for n in names)


def test_a_run_has_the_members_that_are_documented(crawl):
    cells = re.findall(r"^\| (`.*?) \|", text_of("python.md"), re.MULTILINE)
    members = dir(crawlerlab.open_run(crawl(max_pages=1).path))
    assert {n for n in members if n[0] != "_"} == set(
        re.findall(r"(?:^|, )`(\w+)", ", ".join(cells))
    )


def test_no_two_classes_have_one_name():
    names = Counter(re.findall(r"^class ([A-Z]\w*)", "".join(SOURCES.values()), re.MULTILINE))
    assert [name for name, times in names.items() if times > 1] == []
