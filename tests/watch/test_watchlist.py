from pathlib import Path

import pytest

from crawlerlab.errors import InputError
from crawlerlab.watch.editing import ListEditor
from crawlerlab.watch.watchlist import WATCH_KEYS, load, parse
from tests.watch.helpers import HOME, watch

LIST = """\
# My watches
every = "6h"  # unless they say otherwise

# The terms
[[watch]]
url = 'http://a.localhost/'  # keep an eye on it

# The prices
[[watch]]
url = "http://b.localhost/"
select = ".price"
# the end
"""


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ('selct = "main"', "unknown key 'selct'. Did you mean select"),
        ('select = "p["', "select has 'p[', which is no valid CSS"),
        ('select = "//p["', "no valid XPath"),
        ('select = "$.a[["', "no valid JSON path"),
        ('select = ["p", "$.a"]', "select mixes"),
        ("select = 3", "select must be text"),
        ('every = "often"', "every cannot be 'often'"),
        ("every = 6", "every cannot be 6"),
        ('every = "1 month"', "every cannot be"),
        ('min_every = "9d"', "min_every is longer"),
        ('ignore = "("', "ignore has a bad regular expression"),
        ('kinds = ["structur"]', "kinds cannot be 'structur'. Did you mean structure?"),
        ("kinds = []", "kinds is empty"),
        ("threshold = 5", "threshold must be below 1"),
        ("threshold = nan", "threshold must be a number"),
        ("keep = 0", "keep must be a whole number"),
        ("tries = true", "tries must be a whole number"),
        ('paused = "yes"', "paused must be true or false"),
        ('feed = "a.atom"', "feed belongs at the top"),
        ('notify = "${CRAWLERLAB_UNSET}"', "notify needs the environment variable"),
        ('headers = { A = "b\\nc" }', "headers holds a character"),
        ('headers = { Cookie = "oops" }', "headers has a Cookie"),
        ("select = main", "key select: not valid TOML"),
        ('url = "http://twice.localhost/"', "key url: not valid TOML"),
        ("[[watch]]", "watch 2: url is missing"),
        ('[[watch]]\nurl = "file:///etc/passwd"', "watch 2: url must be an http"),
        (f'name = "a"\n[[watch]]\nname = "a"\nurl = "{HOME}"', "watch 2: name 'a' is already"),
    ],
)
def test_a_mistake_is_reported_with_its_key(keys, said):
    with pytest.raises(InputError) as raised:
        watch(keys)
    assert said in str(raised.value)
    assert str(raised.value).startswith("watches.toml")


@pytest.mark.parametrize("url", ['"nope://hunter2"', '"hunter2"', "json://u:hunter2@localhost"])
def test_a_mistake_does_not_repeat_a_secret(url, command, tmp_path):
    (tmp_path / "watches.toml").write_text(f'notify = {url}\n[[watch]]\nurl = "{HOME}"')
    result = command("crawl", "watch", "-a", "network=local", "-L", "DEBUG")
    assert result.status == 2
    assert "notify" in result.err
    assert "hunter2" not in result.err + result.out


@pytest.mark.parametrize(
    ("written", "seconds"), [("90s", 90), ("1h 30m", 5400), ("2 Days", 172_800), ("AUTO", None)]
)
def test_durations(written, seconds):
    assert watch(f'every = "{written}"').every == seconds


def test_numbers_in_quotes_and_terminal_codes_in_names():
    found = watch('threshold = "0.05"\nkeep = "3"\nname = "\\u001b[32mOak\\u0000"')
    assert (found.threshold, found.keep, found.label) == (0.05, 3, "Oak")


def test_keys_at_the_top_are_defaults():
    watches = parse(LIST + 'every = "auto"', Path("w.toml")).watches
    assert [item.every for item in watches] == [21_600, None]


def test_a_password_in_the_url_becomes_a_header():
    (found,) = parse('[[watch]]\nurl = "http://me:p%40ss@a.localhost/"', Path("w.toml")).watches
    assert found.label == "http://a.localhost/"
    assert found.headers == (("Authorization", "Basic bWU6cEBzcw=="),)
    assert "bWU6" not in repr(found)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_list_saved_on_windows(tmp_path, encoding):
    path = tmp_path / "watches.toml"
    path.write_bytes((LIST + 'name = "Grün"').replace("\n", "\r\n").encode(encoding))
    assert load(path).watches[1].label == "Grün"


def test_edits_keep_every_comment_beside_its_watch(tmp_path):
    path = tmp_path / "watches.toml"
    path.write_text(LIST)
    path.chmod(0o640)
    editor = ListEditor(path)
    editor.change(1, {"paused": True, "url": "http://c.localhost/"})
    editor.change(2, {"select": None, "ignore": r"\d+"})
    editor.save()
    assert path.read_text() == LIST.replace(
        "'http://a.localhost/'  # keep an eye on it\n",
        '"http://c.localhost/"  # keep an eye on it\npaused = true\n',
    ).replace('select = ".price"', r"ignore = '\d+'")
    assert path.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("number", [1, 2])
def test_deleting_a_watch_keeps_the_comments_of_the_others(tmp_path, number):
    path = tmp_path / "watches.toml"
    path.write_text(LIST)
    editor = ListEditor(path)
    editor.delete(number)
    editor.save()
    assert [item.url for item in load(path).watches] == [f"http://{'ba'[number - 1]}.localhost/"]
    for comment in ("# My watches", "# The terms", "# The prices\n", "# the end"):
        assert comment in path.read_text()


AWKWARD = """\
[[watch]]
  url = "http://a.localhost/#x"  # first
  "paused" = true  # until May
  ignore = [
    'a]',  # a bracket
    '''
url = x # no key''',
  ]
  [watch.headers]
  X-Key = "1"

# The prices
[[ "watch" ]]
url = "http://b.localhost/"
"""


@pytest.mark.parametrize(
    ("keys", "old", "new"),
    [
        ({"paused": None}, '"paused" = true  # until', "# until"),
        ({"paused": False}, "true  #", "false  #"),
        ({"every": "1d", "name": "A"}, "  ]\n", '  ]\n  every = "1d"\n  name = "A"\n'),
        (
            {"ignore": None},
            AWKWARD[AWKWARD.index("ignore") :].partition("  ]")[0] + "  ]",
            "# a bracket",
        ),
        ({"ignore": ["a]", "url = x # no key", "b"]}, "  ]\n", '    "b",\n  ]\n'),
        (None, AWKWARD.partition("# The")[0], ""),
    ],
)
def test_an_edit_keeps_all_else_in_an_awkward_file(tmp_path, keys, old, new):
    path = tmp_path / "watches.toml"
    path.write_text(AWKWARD)
    editor = ListEditor(path)
    if keys:
        editor.change(1, keys)
    else:
        editor.delete(1)
    editor.save()
    assert path.read_text() == AWKWARD.replace(old, new)


def test_a_list_of_inline_tables_can_be_edited(tmp_path):
    path = tmp_path / "watches.toml"
    path.write_text('watch = [{ url = "a.localhost" }, { url = "b.localhost" }]')
    editor = ListEditor(path)
    editor.add({"url": "c.localhost"})
    editor.change(2, {"paused": True})
    editor.delete(1)
    editor.save()
    assert [(item.url[8], item.paused) for item in load(path).watches] == [
        ("b", True),
        ("c", False),
    ]


def test_an_invalid_edit_is_not_written(tmp_path):
    path = tmp_path / "watches.toml"
    path.write_text(LIST)
    editor = ListEditor(path)
    editor.change(1, {"every": "often"})
    with pytest.raises(InputError, match="watch 1: every"):
        editor.save()
    assert path.read_text() == LIST


def test_the_manual_names_every_key():
    manual = (Path(__file__).parents[2] / "docs" / "watch-list.md").read_text()
    assert [key for key in WATCH_KEYS if f"`{key}`" not in manual] == []


@pytest.mark.parametrize("written", ["env:WORD", "${WORD}"])
def test_both_spellings_of_a_secret_work(monkeypatch, written):
    monkeypatch.setenv("WORD", "a=${HOME}\n")
    assert watch(f'headers = {{ X = "{written}" }}').headers == (("X", "a=${HOME}"),)


@pytest.mark.parametrize(
    "body", ["q=QUERY&s=${WORD}", "api_key=WORD&q=QUERY", '{"in": {"token": "WORD", "q": "QUERY"}}']
)
def test_a_new_secret_in_a_body_keeps_the_baseline(monkeypatch, body):
    def source(query, word):
        monkeypatch.setenv("WORD", word)
        written = body.replace("QUERY", query).replace("=WORD", f"={word}")
        found = watch(f"method = 'post'\nbody = '{written}'".replace('"WORD"', f'"{word}"'))
        assert word in found.body
        return found.source

    assert source("oak", "old") == source("oak", "new") != source("elm", "new")
