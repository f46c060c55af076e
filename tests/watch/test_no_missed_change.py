"""Any edit of visible text is reported, whatever the format, the encoding and the damage."""

import json
import sqlite3
import ssl
from contextlib import closing
from html import escape

import pytest
import trustme
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlerlab.fetch.messages import FetchResult
from crawlerlab.isolation import pool
from crawlerlab.isolation.worker import WorkLimits
from crawlerlab.watch import reading
from crawlerlab.watch.content import UnusableError
from crawlerlab.watch.content.reader import MAX_PIXELS, read_view
from crawlerlab.watch.content.view import Capture
from crawlerlab.watch.diff.comparison import compare
from tests.support.sites import Answer
from tests.watch.helpers import HOME, png, view, watch

FEED = "<rss><channel><item><title>%s</title></item></channel></rss>"
DOCUMENTS = {
    "html": ("text/html", lambda text: f"<p>Say {escape(text)}</p>"),
    "shadow root": (
        "text/html",
        lambda text: f"<p>a<div><template shadowrootmode=open>{escape(text)}</template></div>",
    ),
    "text": ("text/plain", lambda text: f"Say {text}"),
    "json": ("application/json", lambda text: json.dumps({"a": text}, ensure_ascii=False)),
    "json as html": ("text/html", lambda text: json.dumps({"a": f"<{text}>"}, ensure_ascii=False)),
    "repeated key": ("application/json", lambda text: f'{{"a": {json.dumps(text)}, "a": 1}}'),
    "jsonp": ("application/json", lambda text: f'cb({{"a": "{text}"}});'),
    "ndjson": ("application/json", lambda text: f'{{"a": 1}}\n{{"a": "{text}"}}\n'),
    "prefixed json": ("application/json", lambda text: f')]}}\'\n{{"a": "{text}"}}'),
    "cut json": ("application/json", lambda text: f'{{"a": "{text}'),
    "feed": ("application/rss+xml", lambda text: FEED % escape(text)),
    "feed as html": ("text/html", lambda text: FEED % escape(text)),
    "cdata": ("text/xml", lambda text: FEED % f"<![CDATA[{text}]]>"),
    "bare ampersand": ("text/xml", lambda text: FEED % f"R&{text}"),
    "bare bracket": ("text/xml", lambda text: FEED % f"1 < {text}"),
    "wrong end tag": ("text/xml", lambda text: FEED % f"a</b></channel></rss>{text}"),
    "after the root": ("text/xml", lambda text: f"{FEED % 'a'}<b>{text}</b>"),
    "before the root": ("text/xml", lambda text: f"Warning: {text}{FEED % 'a'}"),
    "bare attribute": ("text/xml", lambda text: f"<a><b c=1 {text}>d</b></a>"),
    "cut xml": ("text/xml", lambda text: f"<rss><title>{text}"),
    "entity": ("text/xml", lambda text: f'<!DOCTYPE a [<!ENTITY e "{escape(text)}">]><a>&e;</a>'),
}
LETTERS = {
    "utf-8": "aBé€Яя語",
    "utf-16": "aéЯ語",
    "cp1251": "aЯяж",
    "cp1252": "aé€",
    "shift_jis": "a語本",
}


@settings(max_examples=60)
@pytest.mark.parametrize("name", DOCUMENTS)
@given(data=st.data(), encoding=st.sampled_from(list(LETTERS)))
def test_an_edit_of_visible_text_is_a_change(name, data, encoding):
    media_type, write = DOCUMENTS[name]
    label = data.draw(st.sampled_from([encoding, "utf-8", None]))
    words = st.text(LETTERS[encoding] + "19&", min_size=1, max_size=4)
    texts = data.draw(st.lists(words, min_size=2, max_size=2, unique=True))
    content_type = f"{media_type}; charset={label}" if label else media_type
    rules = watch()
    old, new = (
        read_view(Capture(HOME, content_type, write(text).encode(encoding)), rules)
        for text in texts
    )
    assert old.digest != new.digest
    assert compare(old, new, rules).matters


@pytest.mark.parametrize(
    ("body", "content_type", "keys", "lines"),
    [
        (FEED % "R&D &eacute;", "text/xml", 'select = "/rss//title"', ["title: R&D é"]),
        ((FEED % "Дуб").encode("cp1251"), "text/xml; charset=windows-1251", "", ["title: Дуб"]),
        ('cb({"a": 1});', "application/json", "", ['cb({"a": 1});']),
        (')]}\'\n{"a": 1}\n{"a": 2}', "application/json", 'select = "$.a"', ["1", "2"]),
        (
            "[1.0, 0.10000000000000000001]",
            "application/json",
            "",
            ["1.0", '"0.10000000000000000001"'],
        ),
        (
            '<script type="application/ld+json">{"a": 1}</script>'
            '<script type="application/ld+json">{"a": 2,}</script>'
            '<script type="application/ld+json">{"b": 3,}</script>',
            "text/html",
            'select = "$.a"',
            ["1", '{"a": 2,}'],
        ),
        (
            "<table><tr><td><b>Visitors</b> 9</table><table><tr><td>Other</table>",
            "text/html",
            "select = 'table:contains(\"Visitors\")'",
            ["Visitors 9"],
        ),
    ],
    ids=range(7),
)
def test_what_is_read(body, content_type, keys, lines):
    assert view(body, keys, content_type).lines == lines


@pytest.mark.parametrize(
    "keys", ["only_lines = 'x'", "ignore_lines = '.'", "ignore = '.+'", "filters = [{grep = 'x'}]"]
)
def test_rules_that_leave_nothing_fail_the_check_unless_that_is_expected(lab, keys):
    with pytest.raises(UnusableError, match="may_be_empty"):
        view("<p>a", keys)
    assert view("<p>a", f"{keys}\nmay_be_empty = true").lines == []


@pytest.mark.parametrize(
    ("source", "keys"),
    [
        ('{"time": %d, "price": %d}', r"""ignore = '"time": \d+'"""),
        ('{"time" : %d, "price": %d}', r"""ignore = '"time"\s*:\s*\d+'"""),
        ('{"time": %d, "price": %d}', r"ignore = 'time: \d+'"),
        ("<rss><pubDate>%d</pubDate><price>%d</price></rss>", "remove = '//pubdate'"),
        ("<rss><pubDate>%d</pubDate><price>%d</price></rss>", "remove = 'pubDate'"),
        ("<rss><time>%d</time><ourPrice>%d</ourPrice></rss>", "select = 'ourprice'"),
        ('{"time": %d, "price": %d}', "select = 'body'\nignore = 'time\": .'"),
        ("<rss><a>%d</a><b><![CDATA[%d]]></b></rss>", "select = 'body'\nremove = 'a'"),
        ("<rss><time>%d</time><ourPrice>%d</ourPrice></rss>", "select = '/html/body/rss/ourprice'"),
        ("<rss><body><a>%d</a></body><c>%d</c></rss>", "select = 'h1, body'\nremove = 'a'"),
        ("<rss><time>%d</time><body>%d</body></rss>", "select = '/rss/body'"),
    ],
)
def test_rules_for_data_that_was_once_read_as_a_page_still_work(lab, source, keys):
    lab.write(keys)
    assert lab.serve(source % (1, 5), source % (2, 5), source % (3, 6)) == [[], [], ["changed"]]


def test_a_line_that_appears_after_an_empty_baseline_is_a_change(lab):
    lab.write("only_lines = 'stock'\nmay_be_empty = true")
    lab.sweep("<p>none")
    lab.write("only_lines = 'stock'")  # as release 1.0 left such a watch
    assert lab.sweep("<p>in stock") == ["changed"]


@pytest.mark.parametrize(
    ("media_type", "whole"), [("application/json", '{"a": ["b", "c"]}'), ("text/xml", FEED % "b")]
)
def test_a_cut_or_an_error_page_in_place_of_whole_data_is_no_change(lab, media_type, whole):
    def served(text):
        return FetchResult(HOME, 200, {"content-type": media_type}, text.encode())

    answers = (whole, whole[:12], whole, "<html><title>502 Bad Gateway</title>", whole)
    assert lab.serve(*map(served, answers)) == [[]] * 5
    assert lab.sweep(served(whole.replace("b", "x"))) == ["changed"]


def test_a_baseline_that_can_no_longer_be_read_hides_no_change(lab):
    lab.write("select = '/html/body/p'")
    lab.sweep("<p>a</p>")
    with closing(sqlite3.connect(lab.history_path)) as history, history:
        history.execute("UPDATE versions SET content_type = 'text/xml'")
    assert lab.serve("<p>b", "<p>b") == [["changed"], []]
    assert "can no longer be read" in lab.rows()[0]["diff"]


def test_a_small_page_that_is_slow_to_read_is_read_in_its_own_turn(lab, monkeypatch):
    monkeypatch.setattr(reading, "_SMALL_PATIENCE", 1e-9)
    monkeypatch.setattr(reading, "_slow_sites", set())
    assert lab.serve("<p>a", "<p>b") == [[], ["changed"]]
    assert len(reading._slow_sites) == 1


def test_the_largest_pictures_fit_in_a_worker(lab, monkeypatch):
    """The pictures and the limit on memory are both an eighth of the real ones."""
    monkeypatch.setattr(pool, "limits", WorkLimits(megabytes=WorkLimits().megabytes // 8))
    size = (2500, MAX_PIXELS // 8 // 2500)
    bodies = [png(box, size, compress_level=1) for box in (None, (0, 0, 250, 2500))]
    answers = [FetchResult(HOME, 200, {"content-type": "image/png"}, body) for body in bodies]
    assert lab.serve(*answers) == [[], ["changed"]]
    assert "10.00% of the pixels differ" in lab.rows()[0]["diff"]
    assert reading.redrawn([Capture(HOME, "image/png", body) for body in bodies])


def test_a_post_to_an_https_site_alerts_by_mail_and_webhook(serve, crawl, tmp_path, hook, mailbox):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("site.localhost").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    price = ["10"]

    def answer(request):
        if "If-None-Match" in request.headers:  # a server whose validator never changes
            return Answer(status=304)
        return Answer(
            f"<p>{request.method} {len(request.body)}: {price[0]}", headers={"ETag": '"a"'}
        )

    site = serve({"/": answer}, tls=context)
    mailbox.open()
    (tmp_path / "watches.toml").write_text(
        f'notify = ["{mailbox.url}", "{hook.url}"]\n'
        f'[[watch]]\nname = "post"\nurl = "{site.url}"\nmethod = "post"\nbody = "key=${{KEY}}"\n'
        f'[[watch]]\nname = "get"\nurl = "{site.url}"\nvalidators = false\n'
    )
    env = {"SSL_CERT_FILE": str(tmp_path / "ca.pem"), "KEY": "hunter2"}
    for price[0] in ("10", "11"):
        run = crawl(spider="watch", recheck="all", out=tmp_path / "history.sqlite", env=env)
    assert {request.body for request in site.requests if request.method == "POST"} == {
        b"key=hunter2"
    }
    assert sorted(mail["Subject"] for mail in mailbox.received) == ["get: changed", "post: changed"]
    assert "+ POST 11: 11" in " ".join(payload["message"] for payload in hook.received)
    assert hook.kinds == ["changed", "changed"]
    assert b"hunter2" not in run.path.read_bytes()
