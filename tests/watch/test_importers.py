import json
import tomllib
import zipfile

import pytest

from crawlerlab.errors import InputError
from crawlerlab.watch.importers import import_watches
from crawlerlab.watch.watchlist import load

URLWATCH = r"""
name: Terms
url: http://a.localhost/terms
filter:
  - css: {selector: main, exclude: .ad}
  - html2text: {method: re}
  - grepi: '^Updated'
  - re.sub: '\d+ views'
  - sort
  - strip
max_tries: 2
cookies: {session: hunter2}
---
name: Terms
navigate: http://a.localhost/app
filter: element-by-id:price,html2text,strip
enabled: false
---
url: http://me:hunter2@a.localhost/api
filter: [{jq: '.items[] | .name'}]
---
url: http://a.localhost/calendar
filter: [ical2text]
ssl_no_verify: true
---
command: touch MARK
---
url: http://a.localhost/piped
filter: [{shellpipe: touch MARK}]
---
url: http://a.localhost/form
data: a=1
---
"""
SETTINGS = {
    "requests": {"time_between_check": {"hours": 3}},
    "application": {"notification_urls": ["json://localhost/all"], "global_ignore_text": ["(ad)"]},
}
WATCHING = {
    "u1": {
        "url": "http://b.localhost/",
        "title": "Shop",
        "paused": True,
        "include_filters": ["#price", "xpath://h1", "//h2"],
        "subtractive_selectors": ["nav"],
        "ignore_text": [r"/\d+ left/"],
        "notification_urls": ["json://localhost/own"],
        "fetch_backend": "html_webdriver",
        "time_between_check": {"weeks": None, "days": 1, "hours": None, "minutes": 30},
    },
    "u2": {
        "url": "http://b.localhost/api",
        "include_filters": ["json:$.a"],
        "trigger_text": ["Sale"],
    },
    "u3": {"url": "http://b.localhost/{% now 'utc' %}"},
}


def imported(source):
    target = source.with_name("watches.toml")
    report = import_watches(source, target)
    load(target)
    verdicts = [line.split()[0] for line in report[: report.index("")]]
    return verdicts, tomllib.loads(target.read_text()), report


def test_urlwatch(tmp_path):
    source = tmp_path / "urls.yaml"
    source.write_text(URLWATCH.replace("MARK", str(tmp_path / "mark")))
    verdicts, document, report = imported(source)
    assert verdicts == ["exact"] * 3 + ["approximate"] + ["unsupported"] * 2 + ["exact"]
    terms, app, api, _, form = document["watch"]
    assert terms == {
        "name": "Terms",
        "url": "http://a.localhost/terms",
        "tries": 2,
        "headers": {"Cookie": "session=hunter2"},
        "filters": [
            {"css": {"selector": "main", "exclude": ".ad"}},
            {"html2text": {"method": "re"}},
            {"grepi": "^Updated"},
            {"re.sub": r"\d+ views"},
            "sort",
            "strip",
        ],
        "may_be_empty": True,
    }
    assert (app["name"], app["render"], app["paused"]) == ("Terms (2)", True, True)
    assert app["filters"] == [{"element-by-id": "price"}, "html2text", "strip"]
    assert api["filters"] == [{"jq": ".items[] | .name"}]
    assert (form["method"], form["body"]) == ("post", "a=1")
    assert "ssl_no_verify" in report[3]
    assert "hunter2" not in "".join(report)
    assert not (tmp_path / "mark").exists()


@pytest.mark.parametrize("layout", ["one file", "old zip", "new zip", "folder"])
def test_changedetection(tmp_path, layout):
    files = {"url-watches.json": {"watching": WATCHING, "settings": SETTINGS}}
    if layout in ("new zip", "folder"):
        files = {f"{uuid}/watch.json": job for uuid, job in WATCHING.items()}
        files["changedetection.json"] = {"settings": SETTINGS}
    source = tmp_path / "backup"
    with zipfile.ZipFile(source, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, json.dumps(content))
        archive.extractall(tmp_path / "unpacked")
    unpacked = {"one file": "unpacked/url-watches.json", "folder": "unpacked"}
    verdicts, document, _ = imported(tmp_path / unpacked.get(layout, "backup"))
    assert verdicts == ["exact", "approximate", "unsupported"]
    assert document["notify"] == ["json://localhost/all"]
    shop, api = document["watch"]
    assert shop == {
        "name": "Shop",
        "url": "http://b.localhost/",
        "paused": True,
        "render": True,
        "every": "1d 30m",
        "select": ["#price", "xpath://h1", "//h2"],
        "remove": ["nav"],
        "ignore_lines": [r"(?i)\d+ left", r"(?i)\(ad\)"],
        "notify": ["json://localhost/own"],
    }
    assert (api["every"], api["select"], api["triggers"]) == ("3h", ["json:$.a"], ["Sale"])


def test_a_current_backup_has_tags_in_files_and_a_stale_index(tmp_path):
    watch = {"url": "http://b.localhost/shop", "tags": ["t1"], "last_checked": 5, "proxy": None}
    own = {"extract_lines_containing": ["€ (net)"], "link_to_open": "http://b.localhost/"}
    files = {
        "changedetection.json": {"settings": {"headers": {"X-All": "1"}}},
        "url-watches.json": {"watching": WATCHING, "settings": SETTINGS},
        "t1/tag.json": {"title": "Shops", "include_filters": ["main"], "in_stock_only": True},
        "t2/tag.json": {"url_match_pattern": "*/SHOP", "notification_urls": ["json://localhost/t"]},
        "u1/watch.json": watch | own,
        "u2/watch.json": {"url": "http://b.localhost/", "llm_intent": "x", "new_in_2030": 1},
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content))
    verdicts, document, report = imported(tmp_path / "url-watches.json")
    assert verdicts == ["exact", "approximate"]
    assert "notify" not in document
    assert document["watch"][0] == {
        "url": "http://b.localhost/shop",
        "headers": {"X-All": "1"},
        "tags": ["Shops"],
        "select": ["main"],
        "only_lines": [r"(?i)€ \(net\)"],
        "may_be_empty": True,
        "notify": ["json://localhost/t"],
    }
    assert "link_to_open is left out" in report[0]
    assert "llm_intent has no equivalent; new_in_2030 has no equivalent" in report[1]


def test_an_existing_list_is_added_to_once(tmp_path):
    source, target = tmp_path / "urls.yaml", tmp_path / "watches.toml"
    source.write_text(URLWATCH)
    target.write_text('# Mine\n[[watch]]\nname = "Terms"\nurl = "http://c.localhost/"\n')
    import_watches(source, target)
    once = target.read_text()
    import_watches(source, target)
    assert target.read_text() == once
    assert once.startswith("# Mine\n")
    assert len(load(target).watches) == 6


def test_a_file_cannot_inject_keys_or_read_the_environment(tmp_path):
    source = tmp_path / "urls.yaml"
    source.write_text(
        'url: http://a.localhost/\nheaders: {X: "${HOME}"}\n"x\\nnotify = 1": 1\n'
        'name: "a\\"\\npaused = true"'
    )
    verdicts, document, _ = imported(source)
    assert verdicts == ["approximate"]
    assert document["watch"][0].keys() == {"name", "url", "tries", "filters", "may_be_empty"}


@pytest.mark.parametrize(
    "content",
    [
        "",
        "Just some notes",
        "url: [",
        '{"watching": ',
        "!!python/object/apply:os.getcwd []",
        "PK\x03\x04",
    ],
)
def test_other_files_are_refused_and_nothing_is_written(tmp_path, content):
    (tmp_path / "file").write_text(content)
    with pytest.raises(InputError):
        imported(tmp_path / "file")
    assert not (tmp_path / "watches.toml").exists()


def test_the_report_says_if_nobody_would_be_told(tmp_path):
    source, target = tmp_path / "urls.yaml", tmp_path / "watches.toml"
    source.write_text("url: http://a.localhost/")
    assert "Add notify" in import_watches(source, target)[-1]
    target.write_text('notify = "json://localhost/"')
    assert "Add notify" not in import_watches(source, target)[-1]
