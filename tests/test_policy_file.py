import json
import os
import shlex
from pathlib import Path
from threading import Thread

import pytest

import crawlerlab
from crawlerlab.errors import InputError
from crawlerlab.fetch.target import Credentials
from crawlerlab.policy import make_policy
from crawlerlab.policy_file import with_policy_file
from tests.conftest import ROOT
from tests.support.commands import findings
from tests.support.sites import page


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes `study/p.toml` beside a few inputs, and works from the folder above."""
    monkeypatch.chdir(tmp_path)
    Path("study/public").mkdir(parents=True)
    Path("study/public/index.html").write_text(page())
    Path("study/names.toml").write_text('heading = "h1"')
    for name in ("sites.txt", "a list.txt", "b.txt"):
        Path("study", name).write_text("a.localhost")
    return Path("study/p.toml").write_text


def read(**given):
    return make_policy(with_policy_file({"policy": "study/p.toml", **given}))


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("max_pages = 1_000\ndive = true", {"max_pages": "1000", "dive": "true"}),
        ('max_pages = "none"\nwait_seconds = 1.5', {"max_pages": "none", "wait_seconds": "1.5"}),
        ('fold = ["slash", "index"]', {"fold": "index,slash"}),
        ("skip_extensions = []", {"skip_extensions": "none"}),
        ('preset = "sok"\ndive = false', {"preset": "sok", "dive": "false"}),
        ('[policy]\nstrategy = "dfs"', {"strategy": "dfs"}),
        ('[extract]\nheading = "h1"', {"extract": "heading=h1"}),
        ('extract = { topic = "h1" }', {"extract": "topic=h1"}),
        ('extract = "names.toml"', {"extract": "heading=h1"}),
        ('sites = "sites.txt"\ntop = 1', {"sites": "study/sites.txt", "top": "1"}),
        ('sites = "demo:consent"', {"sites": "demo:consent"}),
        ('folder = "./public"\nout = "../a.db"', {"folder": "study/public", "out": "a.db"}),
        ('out = "/tmp/a.db"', {"out": "/tmp/a.db"}),
        (
            'render = true\nfilter_lists = ["b.txt", "a list.txt"]',
            {"render": "true", "filter_lists": "study/a list.txt,study/b.txt"},
        ),
    ],
)
def test_a_file_gives_the_policy_of_the_typed_options(write, text, typed):
    write(text)
    assert read() == make_policy(typed)


def test_an_option_wins_over_the_file_and_a_target_replaces_its_target(write):
    write('sites = "gone.txt"\ntop = 5\nseed = 3\nmax_pages = 9\nauth = "env:NO_SUCH_VARIABLE"')
    typed = {"url": "a.localhost", "max_pages": "2", "auth": "a:b"}
    assert read(**typed) == make_policy(typed | {"seed": 3})


def test_a_secret_in_a_table_is_looked_up_once(write, monkeypatch):
    monkeypatch.setenv("TOKEN", 'a"\\n${HOME}')
    write('[headers]\nX-Whole = "env:TOKEN"\nX-Part = "Bearer ${TOKEN}"\n[cookies]\nid = 7')
    sent = {}
    Credentials(read()).add_to(sent)
    assert sent == {"X-Whole": 'a"\\n${HOME}', "X-Part": 'Bearer a"\\n${HOME}', "Cookie": "id=7"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("max_page = 5", "max_page: unknown option. Did you mean max_pages?"),
        ("delay = 5", "delay: unknown option. Did you mean -s DOWNLOAD_DELAY?"),
        ('strategy = "rndbsf"', "strategy: Unknown strategy 'rndbsf'. Did you mean rndbfs?"),
        ('preset = "thorogh"', "Did you mean thorough?"),
        ("max_pages = 0", "max_pages: Bad value '0'"),
        ('exclude = ["a", "b"]', "exclude: must be a single value, not a list. Join"),
        ("exclude = false", "exclude: must be text in quotes"),
        ('[topic]\na = "b"', "topic: takes no table"),
        ('sites = "site.txt"', "sites: study/site.txt does not exist"),
        ('[extract]\nheading = "h1"\nstrategy = "dfs"', "extract.strategy: an option belongs"),
        ('[headers]\nA = "hunter2 ${NO_SUCH_VARIABLE}"', "headers: Bad value for headers. It need"),
        ('[headers]\nA = "Bearer\xa0hunter2"', "headers. It holds a line break, a no-break space"),
        ('strategy = "dfs."', "Did you mean dfs?"),
        ("DOWNLOAD_DELAY = 1", "DOWNLOAD_DELAY: a policy file holds options"),
        ('policy = "p.toml"', "policy: write every option at the top"),
        ("auth = hunter2", "key auth: not valid TOML"),
        ("# nothing", "has no option"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(write, text, words):
    write(text)
    with pytest.raises(InputError) as refusal:
        read()
    assert "study/p.toml" in str(refusal.value)
    assert words in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_a_run_has_the_values_and_never_needs_the_file(write, serve, command, tmp_path):
    site = serve({"*": page(*range(9))})
    write(
        f'url = "{site.url}"\nnetwork = "local"\nstrategy = "rndbfs"\nseed = 4\nmax_pages = 3\n'
        'out = "run.sqlite"\n[headers]\nX-Token = "env:TOKEN"'
    )
    env = {"TOKEN": "hunter2hunter2"}
    assert command("crawl", "measure", "-apolicy=study/p.toml", env=env).status == 0
    assert site.requests[-1].headers["X-Token"] == env["TOKEN"]
    replayed = command("replay", "study/run.sqlite", "-apolicy=study/p.toml", "--totals")
    assert json.loads(replayed.out)["visits"] == 3

    Path("study/p.toml").unlink()
    run = crawlerlab.open_run("study/run.sqlite")
    assert "strategy rndbfs, seed 4" in run.methods
    stored = run.path.read_bytes()
    assert b"p.toml" not in stored
    assert b"hunter2" not in stored
    env = {"SITE_HEADERS": "X-Token: hunter2hunter2"}
    assert command(*shlex.split(run.command)[1:], "-aout=again.sqlite", env=env).status == 0
    assert findings("again.sqlite") == findings(run.path)


def test_a_run_goes_on_from_another_working_folder(write, monkeypatch):
    write('folder = "public"\nnetwork = "local"\nmax_pages = 1\nout = "run.sqlite"')
    Path("study/public/index.html").write_text(page("b.html"))
    Path("study/public/b.html").write_text(page())
    crawlerlab.crawl("inventory", policy=Path("study/p.toml"))
    monkeypatch.chdir("study")
    run = crawlerlab.crawl("inventory", policy="p.toml", max_pages=2)
    assert (run.manifest["resumes"], len([*run.table("pages")])) == (1, 2)


def test_workers_do_not_read_the_file_again(write, serve, command):
    site = serve({"*": page(1, 2, 3)})
    Path("study/sites.txt").write_text("\n".join(site.at(f"{n}.localhost") for n in "abcd"))
    os.mkfifo("study/p.toml")  # it can be read only once
    text = 'sites = "sites.txt"\ntop = 3\nworkers = 2\nmax_pages = 2\nnetwork = "local"'
    Thread(target=write, args=[text], daemon=True).start()
    assert command("crawl", "measure", "-apolicy=study/p.toml", "-aout=run.sqlite").status == 0
    assert [row["pages"] for row in crawlerlab.open_run("run.sqlite").table("sites")] == [2, 2, 2]


def test_the_add_on_takes_a_file(write, serve, command):
    site = serve({"*": lambda seen: page(seen.target + "a")})
    write('max_depth = 2\nnetwork = "local"')
    spider, start = ROOT / "examples" / "own_spider.py", f"-astart={site.at('127.0.0.1')}"
    assert command("runspider", spider, start, "-apolicy=study/p.toml").status == 0
    assert site.targets() == ["/", "/a", "/aa"]
