import json
import shutil

import pytest

from crawlerlab.errors import InputError
from crawlerlab.files.writing import atomic_path
from crawlerlab.reports.exports import export
from crawlerlab.reports.run_report import report_run
from tests.reports.helpers import more_pages
from tests.support.commands import Command


def visible(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith(".logs"))


def test_the_three_commands(demo, command, tmp_path):
    before = demo.path.read_bytes()
    report = command("report", demo.path, "--json", "-o", "new/report.html")
    assert json.loads(report.out)["totals"]["visits"] == len(demo.visited)
    assert "rows of links" in command("export", demo.path, "-o", "a.csv", "--table", "links").out
    assert "policies are the same" in command("compare", demo.path, demo.path, "-o", "b.html").out
    assert visible(tmp_path) == ["a.csv", "b.html", "new"]
    assert demo.path.read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("report", "Name one run file"),
        ("report missing.sqlite", "no run file"),
        ("report RUN -o report.pdf", "report.html"),
        ("compare RUN", "Name two run files"),
        ("export RUN", "-o FILE"),
        ("export RUN -o pages.xls", "Did you mean .xlsx"),
        ("export RUN -o pages.csv --table page", "Did you mean pages"),
        ("export RUN -o copy.sqlite", "--redact"),
        ("export RUN -o urls.txt --table coverage", "has no URLs"),
        ("export RUN -o graph.graphml --table pages", "Leave out --table"),
    ],
)
def test_a_mistake_is_explained(demo, command, tmp_path, arguments, message):
    result = command(*(demo.path if word == "RUN" else word for word in arguments.split()))
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert len(result.err.splitlines()) == 1
    assert visible(tmp_path) == []


def test_no_name_of_the_input_and_no_other_run_is_overwritten(awkward, tmp_path):
    source = shutil.copy(awkward.path, tmp_path / "run.csv")
    (tmp_path / "soft.html").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    other = shutil.copy(source, tmp_path / "other.sqlite")
    for attempt in (
        lambda: export(source, source),
        lambda: export(source, tmp_path / "hard.csv"),
        lambda: export(source, other, redact=True),
        lambda: report_run(source, tmp_path / "soft.html", as_json=False),
    ):
        with pytest.raises(InputError, match=r"is the input|is a database"):
            attempt()
    assert source.read_bytes() == other.read_bytes() == awkward.path.read_bytes()


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet", "a.warc", "a.sqlite"])
def test_a_full_disk_leaves_the_old_file_and_nothing_else(demo, tmp_path, name):
    (tmp_path / name).write_text("old")
    arguments = ["export", demo.path, "-o", name, *["--redact"] * name.endswith("sqlite")]
    result = Command(arguments, tmp_path, max_file_bytes=10_000).wait()
    assert result.status == 1
    assert "Traceback" not in result.err
    assert visible(tmp_path) == [name]
    assert (tmp_path / name).read_text() == "old"


def test_no_room_for_temporary_tables_is_explained(demo, edited, tmp_path):
    path = edited(demo, more_pages(30_000))
    result = Command(["report", path], tmp_path, max_file_bytes=10_000).wait()
    assert result.status == 1
    assert "TMPDIR" in result.err
    assert "Traceback" not in result.err


def test_an_interrupted_write_leaves_nothing(tmp_path):
    def write():
        with atomic_path(tmp_path / "a.csv") as path:
            path.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write()
    assert visible(tmp_path) == []
