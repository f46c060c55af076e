import pytest

from crawlerlab.inputs.entries import parse_entry


@pytest.mark.parametrize(
    ("text", "site"),
    [
        (" Example.ORG. ", "example.org"),
        ("example.org/", "example.org"),
        ("Example.org:8080/Docs#top", "example.org:8080/Docs"),
        ("Bücher.example", "xn--bcher-kva.example"),
        ("a_b.example.org", "a_b.example.org"),
        ("github.io", "github.io"),
        ("shop.localhost", "shop.localhost"),
        ("[::1]:8000", "[::1]:8000"),
        ("HTTPS://Example.org:443", "https://example.org/"),
        ("http://jo:secret@intranet/a b", "http://intranet/a%20b"),
    ],
)
def test_normal_form(text, site):
    entry = parse_entry(text)
    assert (entry.site, entry.problem) == (site, None)
    assert parse_entry(site) == entry


@pytest.mark.parametrize(
    ("text", "urls"),
    [
        ("a.org", ["https://a.org/", "https://www.a.org/", "http://a.org/"]),
        ("a.org:80/x", ["https://a.org:80/x", "https://www.a.org:80/x", "http://a.org/x"]),
        ("www.a.org", ["https://www.a.org/", "http://www.a.org/"]),
        ("localhost:81", ["https://localhost:81/", "http://localhost:81/"]),
        ("127.0.0.1", ["https://127.0.0.1/", "http://127.0.0.1/"]),
        ("http://a.org", ["http://a.org/"]),
    ],
)
def test_urls_to_try(text, urls):
    assert list(parse_entry(text).urls) == urls


@pytest.mark.parametrize(
    "text",
    [
        *["", "com", "co.uk", "bad-.org", "http://-bad.org", "a..org", "a b.org", "*.a.org"],
        *["42", "1.0", "1.2.3.999", "a.org:99999", "a" * 64 + ".org", "a.org\tb", "/a", "http://"],
        *["ftp://a.org", "mailto:jo@a.org", "jo@a.org", "a\x1b.org", "a\udcff.org"],
        *["jo:secret@a.org", "http://jo:secret/x@a.org", "ftp://jo:secret@a.org"],
    ],
    ids=ascii,
)
def test_bad_entries(text):
    entry = parse_entry(text)
    assert entry.problem
    assert entry.urls == ()
    assert entry.site.isprintable()
    assert "secret" not in repr(entry)
