import re
from email import message_from_bytes
from urllib.parse import parse_qsl, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlerlab.web.form_values import suitable_value
from crawlerlab.web.forms import Submission, form_links, submissions
from crawlerlab.web.page import Page

URL = "http://site.localhost/a/page?old=1"


def read(html, encoding="utf-8"):
    return Page(URL, html.encode(encoding), f"text/html; charset={encoding}")


def query(html, seed=0):
    (link,) = form_links(read(html), "get", seed)
    return parse_qsl(urlsplit(link.url).query, keep_blank_values=True)


def test_the_controls_that_a_browser_would_send_are_sent_in_order():
    assert (
        query("""<input form=f name=before value=1><form id=f>
        <input name=kept value="a b"><input name=off disabled><input value=nameless>
        <fieldset disabled><input name=fenced></fieldset><input type=reset name=reset>
        <input type=checkbox name=unticked><input type=checkbox name=must required>
        <input type=radio name=r value=x><input type=radio name=r value=y checked>
        <select name=s><option value="">Choose<option disabled>no<option>only</select>
        <select name=m multiple><option selected>1<option>2<option selected>3</select>
        <input type=hidden name=do value=search><button name=go value=now>Go</button></form>""")
        == [
            *[("before", "1"), ("kept", "a b"), ("must", "on"), ("r", "y"), ("s", "only")],
            *[("m", "1"), ("m", "3"), ("do", "search"), ("go", "now")],
        ]
    )


def test_each_button_is_a_link_and_get_leaves_posts_out():
    page = read("""<form action=list?x=1><button>Find</button>
        <button formmethod=post formaction=/drop name=do value=drop>Drop</button></form>
        <form method=dialog></form><form action="mailto:a@b"></form>""")
    links = [(link.url, link.action, link.text) for link in form_links(page, "all", 0)]
    assert links == [
        ("http://site.localhost/a/list?", None, "Find"),
        ("http://site.localhost/drop", "POST do=drop", "Drop"),
    ]
    assert len(form_links(page, "get", 0)) == 1


@pytest.mark.parametrize("method", ["get", "post"])
@pytest.mark.parametrize(
    ("name", "values"), [("csrf", ("red", "blue")), ("k", ("9f8e7d6c5b4a", "Zx81Qp0LmN37"))]
)
def test_a_token_is_no_part_of_a_link(method, name, values):
    html = f"<form method={method}><input type=hidden name={name} value=%s><input name=q></form>"
    first, second = (form_links(read(html % value), "all", 0) for value in values)
    assert first == second
    assert values[0] not in repr(first)


def test_a_post_carries_its_token_and_its_action_all_the_rest():
    html = "<form method=post><input type=hidden name=t value=T1><input name=a&b type=email></form>"
    (found,) = submissions(read(html), 0)
    assert found.encode()[1] == b"t=T1&a%26b=fern%40example.com"
    assert Submission.from_link(found.link).encode()[1] == b"t=&a%26b=fern%40example.com"


def test_multipart_and_the_pages_encoding():
    html = """<form method=post enctype=multipart/form-data>
        <input name=word value=é><input type=file name=upload></form>"""
    content_type, body = next(submissions(read(html, "cp1252"), 0)).encode()
    word, upload = message_from_bytes(
        f"Content-Type: {content_type}\n\n".encode() + body
    ).get_payload()
    assert (word.get_payload(decode=True), upload.get_filename()) == (b"\xe9", "sample.png")


@pytest.mark.parametrize(
    ("kind", "attributes", "expected"),
    [
        ("email", {}, r"\w+@example\.com"),
        ("text", {"name": "user_email"}, r"\w+@example\.com"),
        ("text", {"name": "message"}, r"[a-z]+"),
        ("text", {"name": "zip"}, r"\d{5}"),
        ("url", {}, r"https://example\.com/\w+"),
        ("number", {"min": "10", "max": "20", "step": "5"}, r"10|15|20"),
        ("number", {"max": "-3"}, r"-3"),
        ("date", {"min": "2031-05-06"}, r"2031-05-06"),
        ("datetime-local", {}, r"2024-\d\d-\d\dT\d\d:00"),
        ("text", {"minlength": "30", "maxlength": "30"}, r".{30}"),
        ("text", {"pattern": r"[A-Z]{2}-\d{4}"}, r"[A-Z]{2}-\d{4}"),
    ],
)
def test_values_suit_their_fields(kind, attributes, expected):
    for seed in range(10):
        assert re.fullmatch(expected, suitable_value(kind, attributes, seed))


def test_values_follow_the_seed():
    found = [tuple(query("<form><input name=q></form>", seed)) for seed in (0, 0, 1, 2, 3)]
    assert found[0] == found[1]
    assert len(set(found)) > 1


@given(
    st.sampled_from(["text", "number", "date", "url"]),
    st.dictionaries(
        st.sampled_from(["min", "max", "step", "pattern", "minlength", "maxlength"]),
        st.none() | st.floats().map(str) | st.text(r"[]\{}()|?*+^$-,019adZ.", max_size=12),
    ),
)
def test_no_attribute_breaks_the_filling(kind, attributes):
    assert len(suitable_value(kind, attributes, 0)) < 50_000


def test_a_form_between_a_tables_rows_owns_the_controls_that_follow_it():
    page = read("""<table><tr><td><input name=before value=0></td></tr>
        <form action=/a><input type=hidden name=do value=find>
        <tr><td><input name=q value=1><tr><td><input type=submit name=go value=Go></tr></form>
        <tr><form action=/b><td><input name=r value=2></td></form></tr>
        </table><input name=after value=3>""")
    assert [link.url for link in form_links(page, "get", 0)] == [
        "http://site.localhost/a?do=find&q=1&go=Go",
        "http://site.localhost/b?r=2",
    ]


@pytest.mark.parametrize(
    "button",
    [
        "<input type=submit value='Log out' title=Bye>",
        "<input type=image alt='Log out'>",
        "<button value=1 aria-label='Log out'><svg></svg></button>",
        "<button> <img alt='Log out'> </button>",
        "<button value='Log out' aria-label=Exit></button>",
        "<button title='Log out'>⏻</button>",
    ],
)
def test_a_button_without_text_is_labelled_by_other_words(button):
    (link,) = form_links(read(f"<form method=post>{button}</form>"), "all", 0)
    assert link.text == "Log out"
