import json
from urllib.parse import parse_qsl

import pytest

from tests.support.sites import Answer, page

LOGIN = """<body><script>
document.body.innerHTML = "<input id=user><input type=password id=word><button>Enter</button>";
document.querySelector("button").onclick = async () => {
  const answer = await fetch("/session", {method: "POST", body: `${user.value}:${word.value}`});
  localStorage.pass = await answer.text();
  location = "/inside";
};</script>"""
HOME = (
    "<script>fetch(`/with?${localStorage.pass}-${localStorage.saved}${document.cookie}`)</script>"
)


def test_a_scripted_login_and_a_storage_state_reach_every_visit(serve, crawl, tmp_path):
    def session(request):
        assert request.body == b"me:open sesame"
        return Answer("granted", headers={"Set-Cookie": "session=1; HttpOnly"})

    site = serve({"/login": LOGIN, "/session": session, "/inside": page(body="Hello"), "/": HOME})
    recipe = 'page = "/login"\nexpect = "Hello"\nfields = {user = "me", word = "open sesame"}'
    state = {
        "cookies": [{"name": "saved", "value": "1", "domain": "site.localhost", "httpOnly": True}],
        "origins": [{"origin": site.url, "localStorage": [{"name": "saved", "value": "kept"}]}],
    }
    (tmp_path / "login.toml").write_text(recipe)
    (tmp_path / "state.json").write_text(json.dumps(state))
    result = crawl(site.url, render=True, login="login.toml", storage_state="state.json")
    assert site.targets()[-2:] == ["/", "/with?granted-kept"]
    assert {seen.headers["Cookie"] for seen in site.requests[-2:]} == {"saved=1; session=1"}
    assert b"sesame" not in result.path.read_bytes()


def test_a_password_that_a_form_puts_in_its_url_is_not_logged(serve, crawl, tmp_path):
    site = serve({"/login": "<form action=/in><input type=password name=word>", "*": page()})
    (tmp_path / "login.toml").write_text('page = "/login"\nfields = {word = "sesame"}')
    result = crawl(site.url, render=True, login="login.toml", settings={"LOG_LEVEL": "DEBUG"})
    assert "/in?word=sesame" in site.targets()
    assert f"<GET {site.url}>" in result.err
    assert b"sesame" not in result.path.read_bytes() + result.err.encode()


OLD_LOGIN = """<table><form method=post action=/in><input type=hidden name=token value=t0ken>
<tr><td><input name=user><input type=password name=word>
<tr><td><input type=radio name=realm value=guest checked><input type=radio name=realm value=staff>
<tr><td><input type=checkbox name=stay value=yes><input type=submit name=go value=In></tr>
</form></table>"""


@pytest.mark.parametrize("render", [False, True])
def test_a_recipe_ticks_boxes_and_finds_a_form_in_a_table(serve, crawl, tmp_path, render):
    site = serve({"/login": OLD_LOGIN, "*": page()})
    fields = 'user = "me", word = "sesame", realm = "staff", stay = "yes"'
    (tmp_path / "login.toml").write_text(f'page = "/login"\nfields = {{{fields}}}')
    crawl(site.url, render=render, login="login.toml")
    (sent,) = [seen.body.decode() for seen in site.requests if seen.target == "/in"]
    expected = "token=t0ken&user=me&word=sesame&realm=staff&stay=yes&go=In"
    assert sorted(parse_qsl(sent)) == sorted(parse_qsl(expected))
