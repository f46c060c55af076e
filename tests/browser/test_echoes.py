"""A secret that reaches a rendered page is masked like one in a static answer."""

from tests.crawls.test_secrets import CORE, MASK, everything_in
from tests.support.sites import Answer

TOKEN = f"tok-{CORE}"
HOME = """<script>fetch("/me").then(r => r.text()).then(token => {
    document.title = token;
    document.body.innerHTML = `<a href="/a?t=${token}">a</a><img src="/i?t=${token}">`;
})</script>"""


def test_what_a_script_has_fetched_is_masked_and_its_links_still_work(serve, crawl, tmp_path):
    site = serve({"/": HOME, "/me": Answer(TOKEN), f"/a?t={TOKEN}": "<title>in</title>"})
    headers = f"X-Auth-Token: {TOKEN}"
    run = crawl(site.url, render=True, keep_bodies=True, headers=headers, flags=["-L", "DEBUG"])
    assert run.rows("SELECT title, final_url FROM pages") == [
        (MASK, site.url),
        ("in", f"{site.url}a?t={MASK}"),
    ]
    assert CORE.encode() not in everything_in(tmp_path)
