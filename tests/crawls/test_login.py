import json
from contextlib import nullcontext

import pytest

from crawlerlab.demo import serve as serve_demo
from crawlerlab.errors import InputError, WorkError
from crawlerlab.fetch.login import LoginRecipe, read_recipe
from crawlerlab.fetch.messages import FetchResult
from crawlerlab.inputs.storage_state import read_storage_state
from tests.support.sites import page

RECIPE = 'page = "/login"\n[fields]\nusername = "demo"\npassword = "env:SITE_PASSWORD"\n'


@pytest.fixture(scope="module")
def demo():
    with serve_demo() as server:
        yield server


def test_a_recipe_opens_the_members_area_and_the_crawl_stays_in(demo, crawl, tmp_path):
    (tmp_path / "login.toml").write_text(RECIPE)
    options = {"login": "login.toml", "include": "/members/|/logout"}
    result = crawl(f"{demo.url}members/", env={"SITE_PASSWORD": demo.site.password}, **options)
    finals = result.column("SELECT final_url FROM pages")
    assert finals == [f"{demo.url}members/{name}" for name in ("", "orders", "notebook")]
    assert result.skipped["/logout"] == "logout"

    refused = crawl(demo.url, env={"SITE_PASSWORD": "not-the-one"}, status=1, **options)
    assert "Logging in at /login failed" in refused.err
    assert b"not-the-one" not in refused.path.read_bytes() + refused.err.encode()
    assert refused.visited == []


def test_a_password_is_not_sent_to_another_site(serve, crawl, tmp_path):
    form = "<form method=post action=//other.localhost:{port}>"
    form += "<input name=username><input name=password>"
    site = serve({"/login": form})
    (tmp_path / "login.toml").write_text(RECIPE)
    result = crawl(site.url, login="login.toml", env={"SITE_PASSWORD": "x"}, status=1)
    assert "another site" in result.err
    assert site.targets("other.localhost") == []


def test_only_the_sites_own_saved_cookies_are_used(serve, crawl, tmp_path):
    site = serve({"/": page(body="<script src=//cdn.localhost:{port}/x.js></script>")})
    cookies = [
        {"name": "id", "value": f"saved-{host}", "domain": f"{host}.localhost", "expires": -1}
        for host in ("site", "cdn")
    ]
    (tmp_path / "state.json").write_text(json.dumps({"cookies": cookies, "origins": []}))
    result = crawl(site.url, storage_state="state.json")
    sent = {seen.host: seen.headers["Cookie"] for seen in site.requests}
    assert sent == {"site.localhost": "id=saved-site", "cdn.localhost": None}
    assert b"saved-site" not in result.path.read_bytes()
    elsewhere = crawl(site.at("third.localhost"), storage_state="state.json", status=2)
    assert "no valid cookie for third.localhost" in elsewhere.err


@pytest.mark.parametrize(
    ("read", "text", "said"),
    [
        (read_recipe, "", "needs page and fields"),
        (read_recipe, RECIPE, "password needs the environment variable SITE_PASSWORD"),
        (read_recipe, f"expcet = 'x'\n{RECIPE}", "Did you mean expect"),
        (read_recipe, "page = '/'\nfields = {a.b = 'hidden'}", "quote the name"),
        (read_storage_state, "hidden", "not JSON"),
        (read_storage_state, "{}", "no cookies"),
        (read_storage_state, '{"cookies": [{"value": "hidden"}]}', "needs a name"),
        (read_storage_state, "3", "needs a name"),
    ],
)
def test_a_bad_file_is_refused_without_showing_its_values(tmp_path, read, text, said):
    (path := tmp_path / "file").write_text(text)
    with pytest.raises(InputError, match=said) as refusal:
        read(str(path))
    assert "hidden" not in str(refusal.value).replace(str(path), "")


@pytest.mark.parametrize(
    ("expect", "html", "works"),
    [
        ("Hello, Ann & Bo!", "<p>Hello,\n <b>Ann &amp; Bo</b>!", True),
        ("Log out", "<input type=submit value='Log out'>", True),
        ("Hello", "<script>if (ok) show('Hello')</script>Wrong password", False),
        ("Hello", "<template>Hello</template><div hidden><p hidden>Hello</div>", False),
        (None, "<form hidden><input type=password></form>Hello", True),
        (None, "<input type=PASSWORD>", False),
    ],
)
def test_a_login_is_judged_by_what_the_answer_shows(expect, html, works):
    reply = FetchResult("http://site.localhost/", status=200, body=html.encode())
    with nullcontext() if works else pytest.raises(WorkError, match="Logging in at /login failed"):
        LoginRecipe("/login", {}, expect).check(reply)
