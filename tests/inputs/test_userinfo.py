import pytest

from crawlerlab.inputs.userinfo import hide_userinfo, split_userinfo


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        (" HTTPS://me:p@ss@a.org/b@c", ("me:p@ss", "HTTPS://a.org/b@c")),
        ("me@a.org?to=b@c", ("me", "a.org?to=b@c")),
        ("//me:pw@a.org", ("me:pw", "//a.org")),
        *[
            (url, (None, url))
            for url in ("http://a.org?to=b@c", "a.org#b@c", "a.org/@me", "http://a.org/http://b@c")
        ],
    ],
)
def test_only_what_stands_before_the_host_is_a_login(url, parts):
    assert split_userinfo(url) == parts


def test_a_password_is_hidden_even_where_it_spoils_the_url():
    assert hide_userinfo("http://me:p#s?s@a.org/@b ftp://x:y@c") == "http://a.org/@b ftp://c"
