import pytest

from crawlerlab.commands.experiment import ScrapySide
from crawlerlab.errors import InputError
from crawlerlab.experiments.jobs import do_job
from crawlerlab.experiments.plan import read_plan
from crawlerlab.experiments.processes import ProcessGroup
from crawlerlab.experiments.results import write_results
from crawlerlab.experiments.values import either_pattern
from tests.experiments.helpers import ROOT, plan, rows, write

DEMO = '\n[[target]]\napp = "demo"\n'


def names(folder, text):
    return [cell.name for cell in plan(folder, text).cells]


def test_a_grid_covers_options_and_settings_and_repeats_count_up_from_the_seed(tmp_path):
    grid = 'repeats = 2\n[policy]\nseed = 7\n[grid]\nstrategy = ["bfs", "dfs"]\n'
    cells = plan(tmp_path, grid + "DOWNLOAD_TIMEOUT = [5, 9]" + DEMO).cells
    jobs = [cell.job for cell in cells]
    assert [(j.options["seed"], j.options["strategy"], *j.settings.values()) for j in jobs] == [
        (seed, strategy, timeout)
        for seed in "78"
        for strategy in ("bfs", "dfs")
        for timeout in "59"
    ]
    assert len({job.name for job in jobs}) == 8
    assert {(job.options["window"], job.options["network"]) for job in jobs} == {("1", "local")}


def test_a_cell_keeps_its_name_until_something_that_decides_its_result_changes(tmp_path):
    (name,) = names(tmp_path, DEMO)
    assert name in names(tmp_path, 'repeats = 2\n[grid]\nstrategy = ["dfs", "bfs"]' + DEMO)
    assert name in names(tmp_path, '[policy]\nmax_pages = 1000\ncontact = "a@b.test"' + DEMO)
    (logged_in,) = names(tmp_path, DEMO + 'cookies = "a=1"')
    assert names(tmp_path, DEMO + 'cookies = "a=renewed"') == [logged_in] != [name]
    assert name not in names(tmp_path, "[policy]\nmax_pages = 999" + DEMO)
    assert name not in names(tmp_path, "[settings]\nDOWNLOAD_TIMEOUT = 3" + DEMO)

    listed = '[[target]]\nsites = "list.txt"'
    write(tmp_path, "a.localhost", "list.txt")
    before = names(tmp_path, listed)
    write(tmp_path, "b.localhost", "list.txt")
    assert names(tmp_path, listed) != before


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("repeat = 3" + DEMO, "repeat: unknown key. Did you mean repeats?"),
        ("repeats = 0" + DEMO, "repeats: must be a whole number from 1 upwards"),
        ('repeats = "many"' + DEMO, "repeats: must be a whole number"),
        ("repeats = 999999999999" + DEMO, "repeats, grid: 999,999,999,999 cells are more"),
        ("[policy]\nrepeats = 3" + DEMO, "policy.repeats: belongs at the top"),
        ("[policy]\nmax_page = 3" + DEMO, "policy.max_page: Unknown option"),
        ("[policy]\nmax_pages = -1" + DEMO, "policy.max_pages: Bad value"),
        ('[policy]\nstrategy = ["bfs", "dfs"]' + DEMO, "policy.strategy: must be a single value"),
        ('[policy]\nout = "a.sqlite"' + DEMO, "policy.out: the experiment looks after"),
        ('[policy]\nstarts = "no.txt"' + DEMO, "policy.starts: there is no file"),
        ('[grid]\nstrategy = ["bfs", "rndbf"]' + DEMO, "grid.strategy: Unknown strategy"),
        ('[grid]\nsimilarity = ["simhsh"]' + DEMO, "grid.similarity: Unknown similarity"),
        ('[grid]\nstrategy = "bfs"' + DEMO, "grid.strategy: must be a list"),
        ("[grid]\nstrategy = []" + DEMO, "grid.strategy: must be a list"),
        ("[grid]\nmax_pages = [5, 5]" + DEMO, "grid.max_pages: lists a value twice"),
        ('[grid]\ncookies = ["a=1"]' + DEMO, "grid.cookies: a secret"),
        ("[grid]\nthreshold = [3]" + DEMO, "grid.threshold = 3, target[1]: similarity=url has no"),
        ("[settings]\nDOWNLOAD_TIMOUT = 3" + DEMO, "Did you mean DOWNLOAD_TIMEOUT?"),
        ('[settings]\nDOWNLOAD_TIMEOUT = "x"' + DEMO, "DOWNLOAD_TIMEOUT: must be a number"),
        ("[settings]\nSEED = 3" + DEMO, "settings.SEED: this is an option"),
        ("[settings]\nCRAWLERLAB_SED = 3" + DEMO, "settings.CRAWLERLAB_SED: Unknown option"),
        ("[settings]\nDOWNLOAD_DELAY = -1" + DEMO, "settings.DOWNLOAD_DELAY: Bad value"),
        ("[settings]\nEXTENSIONS = 3" + DEMO, "settings.EXTENSIONS: must be a table"),
        ("[grid]\nCONCURRENT_REQUESTS = [1, 1.5]" + DEMO, "grid.CONCURRENT_REQUESTS: Bad value"),
        ('[settings]\nCRAWLERLAB_CHROMIUM = "./no"' + DEMO + "render = true", "render: "),
        (DEMO + 'auth = "user"', "target[1]: Bad value for auth"),
        (DEMO + 'headers = "nonsense"', "target[1]: Bad value for headers"),
        (DEMO + 'login = "experiment.toml"', "target[1]: "),
        ('[[target]]\nurl = "shop.test"\nforms = "all"', "add allow_changes = true"),
        (DEMO + "repeats = 3", "target[1].repeats: belongs at the top"),
        (DEMO + "DOWNLOAD_DELAY = 3", "target[1].DOWNLOAD_DELAY: a Scrapy setting belongs"),
        ('[[target]]\napp = "~no-such-user/a.toml"', "target[1].app: "),
        ('[[target]]\napp = "a\\u0000.toml"', "target[1].app: must not hold a zero byte"),
        ("", "target: missing"),
        ('target = "demo"', "target: write each one as a [[target]] table"),
        ('[[target]]\napp = "dokuwik"', "target[1].app: Unknown application"),
        (DEMO + 'url = "a.localhost"', "target[1]: give exactly one of"),
        (DEMO + DEMO, "target[2].name: another target is also called 'demo'"),
        (DEMO + "shards = 2", "target[1].shards: splits a `sites` list"),
        ('[[target]]\nurl = "ftp://a"', "target[1].url: "),
        ('[[target]]\nsites = "no.csv"', "target[1].sites: there is no file"),
        ('[[target]]\nrun = "experiment.toml"', "target[1].run: "),
        ("[grid]\nseed = [1]" + DEMO + "seed = 2", "target[1].seed: is also under [grid]"),
        (DEMO + '[[contestant]]\nname = "wgt"', "contestant[1].name: no ready command"),
        (DEMO + '[[contestant]]\nname = "x"\ncommand = "x {url}"', "contestant[1].command: write"),
        (DEMO + '[[contestant]]\nname = "x"\ncommand = ["x", "{ulr}"]', "Did you mean url?"),
        (DEMO + '[[contestant]]\nname = "wget"\nprogram = "./no"', "apt-get install wget"),
    ],
)
def test_a_mistake_is_reported_with_its_key(tmp_path, text, expected):
    with pytest.raises(InputError) as error:
        plan(tmp_path, text)
    assert expected in str(error.value)
    assert "experiment.toml" in str(error.value)


def test_a_file_saved_on_windows_gives_the_same_cells(tmp_path):
    text = "[policy]\nmax_pages = 5  # café" + DEMO
    (tmp_path / "saved.toml").write_text(text, encoding="utf-16", newline="\r\n")
    assert [cell.name for cell in read_plan(tmp_path / "saved.toml", ScrapySide()).cells] == names(
        tmp_path, text
    )


def test_jobs_clash_only_if_they_could_meet_on_a_live_site(tmp_path):
    write(tmp_path, "www.a.localhost\nb.localhost", "list.txt")
    targets = ['url = "a.localhost"', 'url = "c.localhost"', 'sites = "list.txt"', 'app = "demo"']
    text = "".join(f"[[target]]\n{target}\n" for target in targets)
    a, c, listed, demo = (cell.job for cell in plan(tmp_path, text).cells)
    first, second = listed.split(2)
    for one, other in [(a, a), (a, listed), (a, second), (first, first)]:
        assert one.clashes_with(other)
    for one, other in [(a, c), (c, listed), (demo, demo), (first, second)]:
        assert not one.clashes_with(other)


def test_a_long_list_is_split_for_a_cluster(tmp_path):
    write(tmp_path, "\n".join(f"site-{n}.localhost" for n in range(2500)), "list.txt")
    text = '[grid]\ntop = [900, "none"]\n[[target]]\nsites = "list.txt"'
    assert [cell.shards for cell in plan(tmp_path, text, on_cluster=True).cells] == [1, 3]
    assert [cell.shards for cell in plan(tmp_path, text).cells] == [1, 1]


def test_a_spreadsheet_finds_no_formula_in_the_results(tmp_path):
    text = '[settings]\nEXTENSIONS = {"own.Extension" = 0}\n[grid]\nOWN_PRIORITY = [-1]'
    planned = plan(tmp_path, text + DEMO + 'name = "=1+1"')
    write_results(tmp_path / "results.csv", planned, {planned.cells[0].name: {}})
    (row,) = rows(tmp_path)
    assert (row["target"], row["OWN_PRIORITY"]) == ("'=1+1", "-1")


def test_patterns_keep_their_own_flags_when_joined():
    assert either_pattern("(?i)out", None, "a|b") == "(?i:out)|a|b"


@pytest.mark.parametrize(("name", "cells"), [("demo-experiment", 18), ("sok-grid", 900)])
def test_the_examples_are_valid(name, cells):
    assert (
        len(read_plan(ROOT / "examples" / f"{name}.toml", ScrapySide(), on_cluster=True).cells)
        == cells
    )


@pytest.mark.parametrize("edited", ["own.toml", "seed.sql"])
def test_a_cell_refuses_an_application_that_was_edited_after_planning(tmp_path, edited):
    write(tmp_path, "", "seed.sql")
    write(tmp_path, 'start = ["false"]\nfiles = ["seed.sql"]', "own.toml")
    (cell,) = plan(tmp_path, '[[target]]\napp = "own.toml"').cells
    write(tmp_path, 'start = ["false", "edited"]', edited)
    failure = do_job(cell.job, tmp_path / "run.sqlite", tmp_path / "log", lambda: False)
    assert "has changed since the experiment began" in failure


def test_options_that_a_resumed_run_may_change_still_tell_cells_apart(tmp_path):
    grid = '[grid]\npace_by = ["site", "address"]\ncontact = ["a@b.test", "c@d.test"]'
    assert len(set(names(tmp_path, grid + DEMO))) == 4


def test_an_option_given_as_a_setting_is_the_one_that_the_row_states(tmp_path):
    text = '[policy]\nstrategy = "bfs"\n[settings]\nCRAWLERLAB_SEED = 4' + DEMO
    (cell,) = plan(tmp_path, text, {"CRAWLERLAB_STRATEGY": "dfs"}).cells
    assert (cell.columns["strategy"], cell.columns["seed"]) == ("dfs", "4")
    assert (cell.job.options["strategy"], cell.job.settings) == ("dfs", {})
    with pytest.raises(InputError, match="-s: DOWNLOAD_DELAY: must be a number"):
        plan(tmp_path, DEMO, {"DOWNLOAD_DELAY": "slow"})


def test_a_password_in_a_url_becomes_a_secret(tmp_path):
    (cell,) = plan(tmp_path, '[[target]]\nurl = "http://me:hunter2@a.localhost/"').cells
    assert [key for key, value in cell.job.options.items() if "hunter2" in value] == ["auth"]


def test_a_secret_in_a_setting_reaches_the_crawl_but_not_its_command_line(
    tmp_path, serve, monkeypatch
):
    site, commands, start = serve({"/": "a"}), [], ProcessGroup.start

    def note(group, command, *rest):
        commands.append(" ".join(command))
        return start(group, command, *rest)

    monkeypatch.setattr(ProcessGroup, "start", note)
    monkeypatch.setenv("OTHER", "named-42")
    headers = '{ X-Token = "hunter2-a", X-Key = "env:OTHER", Accept-Language = "de" }'
    (cell,) = plan(
        tmp_path,
        f'[settings]\nDEFAULT_REQUEST_HEADERS = {headers}\nMAIL_PASS = "hunter2-b"\n'
        'STORE = { url = "db://me:hunter2@host", password = 20261225 }\n'
        f'[[target]]\nurl = "{site.url}"\nnetwork = "local"',
    ).cells
    assert do_job(cell.job, tmp_path / "run.sqlite", tmp_path / "log", lambda: False) is None
    (command,) = commands
    assert "hunter2" not in command
    assert "20261225" not in command
    sent = [site.requests[-1].headers[name] for name in ("X-Token", "X-Key", "Accept-Language")]
    assert sent == ["hunter2-a", "named-42", "de"]
