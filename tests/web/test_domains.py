import pytest

from crawlerlab.web.domains import belongs_to, party_of

URLS = [
    "https://www.example.co.uk/",
    "https://example.co.uk./a",
    "https://notexample.co.uk/",
    "https://other.org/?from=example.co.uk",
    "http://user:word@127.0.0.1:8000/",
    "http://127.0.0.1:8000/x",
    "http://127.0.0.1:800/",
    "http://127.0.0.1/",
    "http://[::1]:8000/",
]


@pytest.mark.parametrize("home", URLS)
def test_a_url_belongs_to_its_own_party_and_no_other(home):
    party = party_of(home)
    assert [belongs_to(url, party) for url in URLS] == [party_of(url) == party for url in URLS]


def test_only_web_urls_belong_to_a_party():
    assert not belongs_to("mailto:someone@example.org", "example.org")
