"""What a sweep makes of one page, served in turn."""

import pytest

from crawlerlab.fetch.messages import FetchResult
from crawlerlab.watch.content.view import Capture
from crawlerlab.watch.pages import is_cut
from tests.watch.helpers import HOME

TWO_PARTS = "<p id=a>{}</p><p id=b>{}</p>".format
WHOLE = "<!doctype html><html><body><p>one<p>two<p>three</body></html>"


@pytest.mark.parametrize(
    "failure",
    [
        500,
        206,
        "",
        WHOLE[:35],
        "<title>503 Service Temporarily Unavailable</title><p>Try later</html>",
        "<h1>Page not found.</h1>",
        FetchResult(HOME, 503, body=b"<p>Back soon"),
        FetchResult(HOME, 200, error="incomplete", body=b"<p>one"),
        FetchResult(HOME, None, error="timeout"),
    ],
)
def test_a_failure_never_becomes_the_baseline(lab, failure):
    assert lab.serve(WHOLE, failure, failure, WHOLE) == [[]] * 4
    assert len(lab.rows("SELECT * FROM versions")) == 1


def test_one_alert_on_failure_and_one_on_recovery(lab):
    found = lab.serve("<p>a", 500, 500, 500, 404, 500, "<p>b", "<p>b")
    assert found == [[], [], [], ["failing"], [], [], ["recovered", "changed"], []]


def test_the_first_check_is_silent_even_if_it_fails(lab):
    assert lab.serve(404, "<p>a", 404) == [[], [], ["gone"]]


def test_tries_sets_the_patience(lab):
    lab.write("tries = 2")
    assert lab.serve("<p>a", 404, 404) == [[], [], ["gone"]]


def test_the_threshold_is_measured_against_the_last_report(lab):
    lab.write("threshold = 0.25")
    pages = [f"<p>{' '.join('ABCDEFGHIJ'[:n] + 'abcdefghij'[n:])}" for n in range(5)]
    assert lab.serve(*pages) == [[], [], [], ["changed"], []]
    assert lab.rows()[0]["score"] == pytest.approx(0.3)


def test_trigger_words_fire_each_time_they_return(lab):
    lab.write('triggers = "In Stock"')
    states = [("sold out", 1), ("sold out", 2), ("in stock", 2), ("in stock", 3)]
    states += [("sold out", 3), ("in stock", 3)]
    found = lab.serve(*(TWO_PARTS(*state) for state in states))
    assert [bool(kinds) for kinds in found] == [False, False, True, False, True, True]


def test_an_edited_selector_brings_up_no_old_change(lab):
    lab.write('select = "#a"')
    lab.serve(TWO_PARTS(1, 1), TWO_PARTS(1, 2))
    lab.write('select = "#b"')
    assert lab.serve(TWO_PARTS(1, 2), TWO_PARTS(1, 3)) == [[], ["changed"]]
    assert len(lab.rows("SELECT * FROM watches")) == 1


def test_an_edited_selector_hides_no_new_change(lab):
    lab.write('select = "#a"')
    lab.sweep(TWO_PARTS(1, 1))
    lab.write('select = "#b"')
    assert lab.sweep(TWO_PARTS(1, 2)) == ["changed"]


def test_a_selector_for_a_redesigned_page_starts_afresh(lab):
    lab.write('select = "#a"')
    lab.serve(TWO_PARTS(1, 1), "<h1>1")
    lab.write('select = "h1"')
    assert lab.serve("<h1>1", "<h1>2") == [[], ["changed"]]


def test_a_mistyped_selector_loses_nothing(lab):
    lab.write('select = "#a"')
    lab.sweep(TWO_PARTS(1, 1))
    lab.write('select = "#typo"')
    lab.sweep(TWO_PARTS(2, 1))
    lab.write('select = "#a"')
    assert lab.sweep() == ["changed"]


def test_watches_of_one_page_keep_their_history_when_the_list_is_reordered(lab):
    def write(first, second):
        lab.write(f'select = "{first}"\n[[watch]]\nurl = "{HOME}"\nselect = "{second}"')

    write("#a", "#b")
    lab.serve(TWO_PARTS(1, 1), TWO_PARTS(1, 2))
    write("#b", "#a")
    lab.sweep(TWO_PARTS(2, 2))
    assert [row["watch"] for row in lab.rows()] == [f"{HOME} [#b]", f"{HOME} [#a]"]


def test_history_survives_renaming_and_leaving_the_list(lab):
    lab.serve("<p>a", "<p>b")
    lab.list_path.write_text(f'[[watch]]\nurl = "{HOME}other"')
    lab.sweep("<p>c")
    lab.write('name = "Shop"')
    assert lab.sweep() == ["changed"]
    assert [(row["watch"], row["diff"]) for row in lab.rows()] == [
        ("Shop", "- a\n+ b"),
        ("Shop", "- b\n+ c"),
    ]


def test_a_named_watch_with_a_new_url_starts_afresh(lab):
    lab.write('name = "Shop"')
    lab.pages["/new"] = "<p>other"
    lab.serve("<p>a", "<p>b")
    lab.list_path.write_text(f'[[watch]]\nname = "Shop"\nurl = "{HOME}new"')
    assert lab.sweep(recheck=None) == []
    assert lab.requests[-1] == f"{HOME}new"
    assert len(lab.rows()) == len(lab.rows("SELECT * FROM watches")) == 1


def test_retention_keeps_the_newest_versions_compressed_and_the_whole_log(lab):
    lab.write("keep = 3")
    lab.serve(*(f"<p>{n // 2}<!-- {n} {'padding ' * 999}-->" for n in range(12)))
    assert len(lab.rows()) == 5
    assert [row["notable"] for row in lab.rows("SELECT * FROM versions")] == [1, 1, 1, 0]
    sizes = [row["size"] for row in lab.rows("SELECT length(zlib) AS size FROM bodies")]
    assert len(sizes) == 4
    assert max(sizes) < 200


def test_retention_spares_the_baseline(lab):
    lab.write('keep = 1\ntriggers = "sale"')
    assert lab.serve("<p>a", "<p>b", "<p>c", "<p>sale")[-1] == ["changed"]
    assert lab.rows()[0]["diff"] == "- a\n+ sale"


def test_a_paused_watch_is_checked_only_by_name(lab):
    lab.write('paused = true\nname = "Shop"')
    lab.sweep("<p>a")
    assert lab.requests == []
    lab.sweep(recheck="Shop")
    assert lab.requests == [HOME]


def test_a_mistyped_url_loses_nothing(lab):
    lab.write('name = "Shop"')
    lab.sweep("<p>a")
    lab.list_path.write_text(f'[[watch]]\nname = "Shop"\nurl = "{HOME}typo"')
    assert lab.sweep("<p>b", recheck=None) == lab.sweep(recheck=None) == []
    assert lab.requests.count(f"{HOME}typo") == 1
    lab.write('name = "Shop"')
    assert lab.sweep(recheck=None) == ["changed"]


def test_a_page_that_was_never_there_is_not_gone(lab):
    assert lab.serve(404, 404, 404, "<p>a") == [[], [], ["failing"], ["recovered"]]


@pytest.mark.parametrize(
    ("whole", "cut"),
    [
        ("<main><ul><li>a<li>b</ul></main>", "<main><ul><li>a"),
        ("<html><p>one two</html>", "<html><p>one"),
        (f"<div>one two</div></html><!-- {'x' * 999} -->", "<div>one"),
        ("<html id=1><div>one two</div></html>", "<html id=2><script>a()</script><div>one"),
    ],
)
def test_a_cut_that_http_does_not_show(lab, whole, cut):
    assert lab.serve(whole, cut, whole) == [[]] * 3


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("<!doctype html><html><body><p>one</p></body></html>", "<!doctype html><p>two"),
        ("<!doctype html><body><div>one</div></body>", "<!doctype html><body><div>two</div>"),
        ("<div><p>one<p>two", "<div><p>one"),
        ("<h1>Keys</h1>", "<h1>Keys not found</h1>"),
        ("<h1>Stock</h1>", "<h1>404</h1>"),
    ],
)
def test_a_change_is_not_taken_for_a_cut_or_an_error(lab, before, after):
    assert lab.serve(before, after) == [[], ["changed"]]


def test_a_web_page_does_not_replace_a_file(lab):
    data = FetchResult(HOME, 200, headers={"content-type": "application/json"}, body=b"[1]")
    assert lab.serve(data, "<p>Please log in", data) == [[]] * 3
    lab.write('expect = "moved"')
    assert lab.serve("<p>It has moved", "<p>It has moved again") == [[], ["changed"]]


def test_a_cut_is_seen_wherever_it_falls():
    body = b"<html><head><title>T</title></head><body><h1>A</h1><div><p>b c</p></div><p>d e</p>"
    whole = Capture(HOME, "text/html", body + b"</body></html>")
    cuts = [Capture(HOME, "text/html", body[:end]) for end in range(len("<html>"), len(body))]
    assert [cut.body for cut in cuts if not is_cut(cut, whole)] == []


def test_auto_soon_looks_again_at_a_failure_until_it_is_told(lab, monkeypatch):
    lab.pages["/"] = 500
    for hours in range(5):
        monkeypatch.setattr("time.time", lambda hours=hours: 1.7e9 + hours * 3600)
        lab.sweep(recheck=None)
    assert len(lab.requests) == 3
    assert [row["kind"] for row in lab.rows()] == ["failing"]
