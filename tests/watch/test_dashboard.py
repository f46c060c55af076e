"""The dashboard's pages and guards, without a browser."""

import re
import time

import pytest

from crawlerlab.errors import InputError
from crawlerlab.watch.dashboard.access import AccessControl
from crawlerlab.watch.dashboard.app import create_app
from crawlerlab.watch.dashboard.context import SweepRunner, Workspace
from crawlerlab.watch.dashboard.ignoring import rule_for
from crawlerlab.watch.diff.text import Edit
from crawlerlab.watch.forecast import Forecast
from crawlerlab.watch.store import records
from crawlerlab.watch.watchlist import load
from tests.watch.helpers import HOME

TOKEN = "correct-horse-battery"


def client_of(lab, access=None):
    workspace = Workspace(lab.list_path, lab.history_path)
    runner = SweepRunner(workspace, [], scheduled=False)
    app = create_app(workspace, runner, access or AccessControl("127.0.0.1"), "local")
    app.testing = True
    return app.test_client()


def hidden_fields(client, path="/"):
    return dict(re.findall(r'name="(form_key|revision)" value="(.*?)"', client.get(path).text))


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("localhost:8077", "127.0.0.1", "[::1]:8077")),
        *(
            (host, 400)
            for host in ("evil.test", "127.0.0.1.evil.test", "shop.localhost", "10.0.0.1")
        ),
    ],
)
def test_only_our_host_names_are_answered(lab, host, status):
    assert client_of(lab).get("/", headers={"Host": host}).status_code == status


@pytest.mark.parametrize(
    ("headers", "fields", "paused"),
    [
        ({"Origin": "http://localhost", "Sec-Fetch-Site": "same-origin"}, {}, True),
        ({"Origin": "http://localhost:81"}, {}, False),
        ({"Origin": "null"}, {}, False),
        ({"Sec-Fetch-Site": "same-site"}, {}, False),
        ({}, {"form_key": ""}, False),
        ({}, {"form_key": "gü"}, False),
        ({}, {"revision": "stale"}, False),
    ],
)
def test_only_our_own_current_forms_change_anything(lab, headers, fields, paused):
    client = client_of(lab)
    answer = client.post("/watches/1/pause", data=hidden_fields(client) | fields, headers=headers)
    assert (answer.status_code == 303) == load(lab.list_path).watches[0].paused == paused


@pytest.mark.parametrize(
    "arguments",
    [("0.0.0.0",), ("::",), ("",), ("127.0.0.1", None, ["a.test"]), ("0.0.0.0", "short")],
)
def test_beyond_loopback_it_needs_a_good_token(arguments):
    with pytest.raises(InputError, match="token"):
        AccessControl(*arguments)


def test_with_a_token_every_page_asks_for_it(lab):
    client = client_of(lab, AccessControl("0.0.0.0", TOKEN))
    for rule in client.application.url_map.iter_rules():
        if rule.endpoint != "static":
            path = re.sub("<.*?>", lambda part: "pause" if "any" in part[0] else "1", rule.rule)
            answer = client.open(path, method="POST" if "POST" in rule.methods else "GET")
            assert answer.status_code == 401, path
            assert HOME not in answer.text
    assert client.get("/feed.atom", auth=("reader", TOKEN)).status_code == 200
    assert client.get("/", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
    assert client.post("/login", data={"token": "wrong"}).status_code == 401
    assert "HttpOnly" in client.post("/login", data={"token": TOKEN}).headers["Set-Cookie"]
    assert client.get("/").status_code == 200
    assert client.get("/", headers={"Host": "evil.test"}).status_code == 400


def test_no_page_shows_a_secret(lab, hook):
    url = HOME.replace("//", "//me:hunter2@")
    text = f'notify = "{hook.url}"\n[[watch]]\nurl = "{url}"\nheaders = {{ X-Key = "s3cret" }}\n'
    lab.list_path.write_text(text)
    hook.refuse = lambda payload: True
    lab.serve("<p>a", "<p>b", 404)
    client = client_of(lab)
    pages = {"/": "", "/watches/1/edit": "", "/compare?old=1&new=2": ""}
    while unread := [path for path in pages if not pages[path]]:
        answer = client.get(unread[0])
        assert answer.status_code == 200
        pages[unread[0]] = answer.text
        for path in re.findall('href="(/.*?)"', answer.text):
            pages.setdefault(path.replace("&amp;", "&"), "")
    (address,) = (row["address"] for row in lab.rows("SELECT address FROM watches"))
    assert {
        f"/watches/{address}/edit",
        "/changes/2",
        "/feed.atom",
        "/raw?version=1",
    } <= pages.keys()
    assert "the service answered 500" in pages["/channels"]
    tested = client.post("/channels/1/test", data=hidden_fields(client), follow_redirects=True).text
    assert "The test alert to JSON failed" in tested
    lab.list_path.write_text(text.replace('notify = "', "notify = "))
    broken = client.get("/").text
    assert "key notify" in broken
    assert not re.search("hunter2|s3cret", "".join([*pages.values(), tested, broken]))


def test_an_edit_touches_only_what_was_changed(lab):
    original = 'every = "6h"\n[[watch]]\nurl = "http://me:pw@a.localhost"  # mine\nkeep = 5\n'
    lab.list_path.write_text(original)
    client = client_of(lab)
    form = hidden_fields(client) | {"url": "http://a.localhost/", "kinds": "content"}
    refused = client.post("/watches/1/edit", data=form | {"threshold": "much"})
    assert (refused.status_code, lab.list_path.read_text()) == (400, original)
    assert "Threshold must be a number" in refused.text
    client.post("/watches/1/edit", data=form | {"select": "h1\r\np", "threshold": "0.1"})
    assert lab.list_path.read_text() == original + 'select = ["h1", "p"]\nthreshold = 0.1\n'


def test_a_deleted_watch_stays_in_the_log(lab):
    lab.serve("<p>oak", "<p>elm")
    client = client_of(lab)
    client.post("/watches/1/delete", data=hidden_fields(client))
    assert load(lab.list_path).watches == ()
    assert "<del>oak</del><ins>elm</ins>" in client.get("/changes/1").text


def test_a_change_outlives_its_versions(lab):
    lab.write("keep = 1")
    lab.serve("<p>oak", "<p>elm", "<p>ash")
    client = client_of(lab)
    assert "+ elm" in client.get("/changes/1").text
    assert client.get("/compare?old=1&new=2").status_code == 404


def test_rate_freshness_and_age_are_shown(lab, monkeypatch):
    lab.write('every = "1d"')
    for day in range(11):
        monkeypatch.setattr("time.time", lambda day=day: 86_400.0 * (20_000 + day))
        lab.sweep(f"<p>{min(day, 7)}")
    # ln(10.5 / 3.5) = 1.10 changes a day.
    assert re.findall(r"1\.1 / day|61%|3\.4 h", client_of(lab).get("/").text) == [
        "1.1 / day",
        "61%",
        "3.4 h",
    ]


@pytest.mark.parametrize(
    "path",
    [
        "/watches/0",
        "/watches/2",
        f"/changes/{10**30}",
        f"/raw?version={10**30}",
        "/picture?version=1",
    ],
)
def test_what_does_not_exist_is_a_404(lab, path):
    lab.sweep("<p>a")
    assert client_of(lab).get(path).status_code == 404


def test_checks_seconds_apart_give_no_rate(lab):
    lab.serve("<p>a", "<p>b", "<p>c")
    assert "/ hour" not in client_of(lab).get("/").text


@pytest.mark.parametrize(
    ("before", "after", "alike", "unlike"),
    [
        ("€120, updated 9:59", "€120, updated 10:32", "€120, updated 7:00", "€99, updated 7:00"),
        ("On 2026-03-02 9:15", "On 2026-03-02 9:16", "On 2027-01-01 0:00", "Off 2026-03-02 9:16"),
        (
            "By Al 5 min ago: hi",
            "By Al an hour ago: hi",
            "By Al 2 days ago: hi",
            "By Al 1 h ago: ho",
        ),
        ("Tip (new): sand it", "Tip (new): oil well", "Tip (new): wax", "Price: €5"),
        ("", "3 people look at [this]", "12 people look at [this]", "3 people bought this"),
        ("Sunny", "Rain", "Sunny", "Closed"),
        ("訪問者 12 人", "訪問者 13 人", "訪問者 900 人", "価格 13 円"),
    ],
)
def test_ignoring_a_change_hides_its_like_and_no_other(before, after, alike, unlike):
    rule = rule_for(Edit(before, after))
    rests = [" ".join(re.sub(rule, "", line).split()) for line in (before, after, alike, unlike)]
    assert rests[0] == rests[1] == rests[2] != rests[3]


@pytest.mark.parametrize(
    "wanted", ["//evil.test", "/\\evil.test", "https://evil.test", "/\t/evil.test", "javascript:1"]
)
def test_logging_in_leads_to_no_other_site(lab, wanted):
    client = client_of(lab, AccessControl("0.0.0.0", TOKEN))
    assert client.post("/login", data={"token": TOKEN, "next": wanted}).location == "/"


@pytest.mark.parametrize(
    ("typed", "saved"),
    [
        ("https://a.localhost/new", "https://me:p%40w@a.localhost/new"),
        ("http://you:x@a.localhost/", "http://you:x@a.localhost/"),
        ("http://b.localhost/", "http://b.localhost/"),
        ("http://a.localhost:81/", "http://a.localhost:81/"),
    ],
)
def test_a_login_follows_an_address_only_on_its_own_server(lab, typed, saved):
    lab.list_path.write_text('[[watch]]\nurl = "http://me:p%40w@a.localhost/old"\n')
    client = client_of(lab)
    form = hidden_fields(client) | {"url": typed, "kinds": "content"}
    answer = client.post("/watches/1/edit", data=form, follow_redirects=True)
    assert lab.list_path.read_text() == f'[[watch]]\nurl = "{saved}"\n'
    assert ("was left out" in answer.text) == ("@" not in saved)


def test_an_address_lasts_through_enrolment_edits_and_restarts(lab):
    def addresses():
        return re.findall(r'class="name" href="(.*?)"', client_of(lab).get("/").text)

    (first,) = addresses()
    lab.sweep("<p>a")
    lab.write('name = "Shop"\nselect = "p"', top=f'[[watch]]\nurl = "{HOME}other"')
    other, second = addresses()
    assert first == second != other


def test_a_watch_that_returns_to_the_file_is_new_until_it_is_checked(lab):
    lab.write('name = "Shop"')
    lab.sweep("<p>a")
    lab.list_path.write_text(f'[[watch]]\nurl = "{HOME}other"')
    lab.sweep()
    lab.write('name = "Shop"', top=f'[[watch]]\nurl = "{HOME}"\nname = "Another"')
    assert client_of(lab).get("/").text.count("badge new") == 2
    assert lab.sweep("<p>b", recheck=None) == ["changed"]
    assert [row["watch"] for row in lab.rows()] == ["Shop"]


def test_the_overview_reads_only_the_records_that_changed(lab, monkeypatch):
    lab.list_path.write_text("".join(f'[[watch]]\nurl = "{HOME}?{n}"\n' for n in range(150)))
    lab.sweep()
    client = client_of(lab)
    assert "Failing <b>150</b>" in client.get("/").text
    lab.pages["/?149"] = "<p>a"
    lab.sweep(recheck=f"{HOME}?149")
    read = []
    monkeypatch.setattr(records, "Forecast", lambda **keys: read.append(keys) or Forecast(**keys))
    shown = client.get("/?sort=-status").text
    assert (len(read), shown.count('class="name"')) == (1, 100)
    assert re.search(r'class="name" .*?>(.*?)<', shown)[1] == f"{HOME}?149"


def test_overdue_checks_show_when_another_job_should_sweep(lab, monkeypatch):
    lab.write('every = "1h"')
    lab.sweep("<p>a")
    assert "has stopped.</p>" not in client_of(lab).get("/").text
    later = time.time() + 4 * 3600
    monkeypatch.setattr("time.time", lambda: later)
    assert "3 h ago</time>.</strong>" in client_of(lab).get("/").text


def test_a_preview_is_only_for_our_own_form(lab):
    lab.sweep("<h1>Shop</h1><p>a")
    client = client_of(lab)
    form = hidden_fields(client) | {"url": HOME, "kinds": "content", "select": "h1"}
    assert client.post("/preview?watch=1", data=form).json["lines"] == ["Shop"]
    foreign = {"Sec-Fetch-Site": "cross-site"}
    assert client.post("/preview?watch=1", data=form, headers=foreign).status_code == 403
    assert client.post("/preview?watch=1", data=form | {"form_key": ""}).status_code == 403
    assert client.get("/preview?watch=1").status_code == 405
