"""The dashboard's pages and guards, without a browser."""

import re

import pytest

from crawlerlab.errors import InputError
from crawlerlab.watch.dashboard.access import AccessControl
from crawlerlab.watch.dashboard.app import create_app
from crawlerlab.watch.dashboard.context import SweepRunner, Workspace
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
    pages = {"/": "", "/compare?old=1&new=2": ""}
    while unread := [path for path in pages if not pages[path]]:
        answer = client.get(unread[0])
        assert answer.status_code == 200
        pages[unread[0]] = answer.text
        for path in re.findall('href="(/.*?)"', answer.text):
            pages.setdefault(path.replace("&amp;", "&"), "")
    assert {"/watches/1/edit", "/changes/2", "/feed.atom", "/raw?version=1"} <= pages.keys()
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
    assert "threshold must be a number" in refused.text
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
