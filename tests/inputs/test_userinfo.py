import pytest

from crawlerlab.errors import InputError
from crawlerlab.inputs.userinfo import has_cut_login, hide_userinfo, split_userinfo
from crawlerlab.inputs.values import web_url
from crawlerlab.live.targets import RunTargets
from crawlerlab.policy import make_policy


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        (" HTTPS://me:p@ss@a.org/b@c", ("me:p@ss", "HTTPS://a.org/b@c")),
        ("me@a.org?to=b@c", ("me", "a.org?to=b@c")),
        ("//me:pw@a.org", ("me:pw", "//a.org")),
        *[
            (f"http:{slashes}me:pw@a.org", ("me:pw", f"http:{slashes}a.org"))
            for slashes in ("", "/", "///", "\\\\")
        ],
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
    assert hide_userinfo("http://me:p/w@a.org/b") == "http://a.org/b"
    assert hide_userinfo("http://a.org:80/@b") == "http://a.org:80/@b"


@pytest.mark.parametrize(
    "login", ["me:#hunter2", "me:12?hunter2", "j.doe:/hunter2", "me:a#hunter2"]
)
def test_a_password_that_would_pass_for_a_port_and_path_is_refused(login):
    url = f"http://{login}@a.org/"
    with pytest.raises(InputError, match="%23") as of_crawl:
        RunTargets(make_policy({"url": url}))
    with pytest.raises(ValueError, match="%23") as of_watch:
        web_url(url)
    assert "hunter2" not in f"{of_crawl.value} {of_watch.value}"


@pytest.mark.parametrize(
    "url",
    [
        "http://web:3000/@me",
        "localhost:80?to=a@b",
        "https://a.org:8443#a@b",
        "https://a.org/@me",
        "http://[::1]:80?a@b",
        "http://me:pw@a.org/@me",
    ],
)
def test_an_at_sign_after_the_host_is_no_password(url):
    assert not has_cut_login(url)
