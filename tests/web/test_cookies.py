import time

import pytest

from crawlerlab.web.cookies import (
    MAX_COOKIES,
    MAX_COOKIES_PER_DOMAIN,
    Cookie,
    Jar,
    parse_cookie,
    without_value,
)

SITE = "https://www.example.org/"


def jar_of(*headers, url=SITE):
    return Jar().merged(filter(None, (parse_cookie(header, url) for header in headers)))


@pytest.mark.parametrize(
    ("header", "source", "sent_to", "kept_from"),
    [
        ("a=1", SITE, "http://www.example.org:81/x", "https://a.www.example.org/"),
        ("a=1; Domain=.Example.org", SITE, "https://b.example.org/", "https://myexample.org/"),
        ("a=1; Path=/x", SITE, SITE + "x/y", SITE + "xy"),
        ("a=1", SITE + "x/page?to=/a/b", SITE + "x", SITE),
        ("a=1; Secure", SITE, SITE, "http://www.example.org/"),
        ("a=1; Secure", "http://a.localhost/", "http://a.localhost/", "http://b.localhost/"),
        ("a=1; Domain=a.localhost", "http://w.a.localhost/", "http://a.localhost/", SITE),
        ("a=1; Domain=localhost", "http://localhost/", "http://localhost/", "http://a.localhost/"),
        ("a=1; Domain=127.0.0.1", "http://127.0.0.1/", "http://127.0.0.1/", "http://127.0.0.2/"),
    ],
)
def test_where_a_cookie_goes(header, source, sent_to, kept_from):
    jar = jar_of(header, url=source)
    assert (jar.header(sent_to), jar.header(kept_from)) == ("a=1", None)


@pytest.mark.parametrize(
    ("header", "source"),
    [
        ("a=1; Domain=example.com", SITE),
        ("a=1; Domain=org", SITE),
        ("a=1; Domain=co.uk", "https://example.co.uk/"),
        ("a=1; Domain=github.io", "https://example.github.io/"),
        ("a=1; Domain=localhost", "http://a.localhost/"),
        ("a=1; Domain=0.0.1", "http://127.0.0.1/"),
        ("a=1; Secure", "http://example.org/"),
        ("__Secure-a=1", SITE),
        ("__Host-a=1; Secure; Domain=example.org", SITE),
        ("a=1\r\nX: y", SITE),
        ("=a=1", SITE),
        ("=__Host-a", SITE),
        ("=", SITE),
        ("", SITE),
        pytest.param("a=" + "1" * 4096, SITE, id="long"),
    ],
)
def test_ignored_cookies(header, source):
    assert parse_cookie(header, source) is None


@pytest.mark.parametrize(("header", "sent"), [("a", "a"), ("=1; Path=/", "1")])
def test_a_cookie_without_a_name_is_sent_as_its_value(header, sent):
    assert jar_of(header, "b=2").header(SITE) == f"{sent}; b=2"


@pytest.mark.parametrize(
    ("attributes", "expires"),
    [
        ("Expires=Sun, 06 Nov 1994 08:49:37 GMT", 784111777),
        ("expires=Sunday, 06-Nov-94 08:49:37 GMT", 784111777),
        ("Expires=Sun Nov  6 08:49:37 1994", 784111777),
        ("Expires=31 Feb 2030 00:00:00", None),
        ("Max-Age=soon", None),
        ("Max-Age=-1; Max-Age=x; Expires=1 Jan 2999 00:00:00", 0),
    ],
)
def test_expiry(attributes, expires):
    assert parse_cookie(f"a=1; {attributes}", SITE).expires == expires


def test_a_cookie_expires_in_the_jar(monkeypatch):
    jar, later = jar_of("a=1; Max-Age=60", "b=2; Max-Age=" + "9" * 400), time.time() + 61
    assert jar.header(SITE) == "a=1; b=2"
    monkeypatch.setattr(time, "time", lambda: later)
    assert jar.header(SITE) == "b=2"


def test_merging_replaces_and_deletes_in_a_new_jar():
    before = jar_of("a=1", "b=2", "c=3", "d=4; Path=/x")
    after = before.merged(parse_cookie(header, SITE) for header in ["a=9", "b=; Max-Age=0"])
    assert before.header(SITE + "x") == "d=4; a=1; b=2; c=3"
    assert after.header(SITE + "x") == "d=4; a=9; c=3"


def test_the_oldest_cookies_leave_a_full_jar():
    jar = jar_of(*(f"c{i}=1" for i in range(MAX_COOKIES_PER_DOMAIN + 1)))
    assert [cookie.name for cookie in jar] == [f"c{i + 1}" for i in range(MAX_COOKIES_PER_DOMAIN)]
    many = Jar().merged(Cookie("a", "1", f"h{i}.example.org") for i in range(MAX_COOKIES + 1))
    assert len(list(many)) == MAX_COOKIES


def test_a_cookie_made_in_code_cannot_break_the_header():
    assert Jar().merged([Cookie("a", "1\nX: y", "www.example.org")]).header(SITE) is None


@pytest.mark.parametrize(
    ("header", "stored"),
    [
        ("id=secret; Path=/; HttpOnly", "id=; Path=/; HttpOnly"),
        ('id="x;secret"; Secure', "id=; Secure"),
        ("secret; Secure", "=; Secure"),
        ("id=1; Expires=Sun, 06 Nov 1994, b=secret", "id=; Expires=Sun, 06 Nov 1994"),
    ],
)
def test_values_are_not_stored_or_shown(header, stored):
    assert without_value(header) == stored
    assert "secret" not in repr(parse_cookie(header, SITE))
