"""Calls beyond GET, which scripts and the descriptions of APIs name."""

import json

import pytest

from crawlerlab import open_run
from tests.support.endpoints import endpoints_of
from tests.support.programs import need
from tests.support.sites import Answer, redirect

SCRIPT = """<script>function later() {
fetch("/items/" + id, {method: "PUT", body: JSON.stringify({name: "é"})})
$.post("/moved", {a: "b c"}); $.post("/kept", {d: 1}); axios.delete("/items/2")
$.post("/rpc", {action: "logout"}); axios.delete("/api/session"); axios.post("/sign-out")
}</script><a href="/api.json">API</a>"""
UPLOAD = {"multipart/form-data": {"schema": {"properties": {"note": {"example": "a b"}}}}}
API = {"openapi": "3.0.0", "paths": {"/upload": {"post": {"requestBody": {"content": UPLOAD}}}}}


@pytest.mark.extra
@pytest.mark.parametrize("render", [False, True])
def test_calls_are_sent_with_the_sites_cookies_and_none_logs_out(serve, crawl, render):
    if render:
        need("chromium", "apt-get install chromium")
    html = {"Content-Type": "text/html; charset=utf-8", "Set-Cookie": "a=1"}
    site = serve(
        {
            "/": Answer(SCRIPT, headers=html),
            "/api.json": Answer(json.dumps(API), headers={"Content-Type": "application/json"}),
            "/items/1": Answer('<a href="/reply">', headers=html | {"Set-Cookie": "a=2; Path=/"}),
            "/moved": redirect("/by-get", 303),
            "/kept": redirect("/by-post", 307),
            "*": "Done.",
        }
    )
    options = {"forms": "all", "allow_changes": True, "strategy": "bfs", "render": render}
    path = crawl(site.url, discover="scripts,api", **options).path
    sent = {(each.method, each.target): each for each in site.requests}
    assert {key for key in sent if key[0] != "GET"} == {
        ("PUT", "/items/1"),
        ("DELETE", "/items/2"),
        *(("POST", target) for target in ("/moved", "/kept", "/by-post", "/upload")),
    }
    put, upload = sent["PUT", "/items/1"], sent["POST", "/upload"]
    assert json.loads(put.body) == {"name": "é"}
    assert (put.headers["Content-Type"], put.headers["Cookie"]) == ("application/json", "a=1")
    assert sent["GET", "/reply"].headers["Cookie"] == "a=2"
    assert (sent["GET", "/by-get"].body, sent["POST", "/by-post"].body) == (b"", b"d=1")
    assert upload.headers["Content-Type"].startswith("multipart/form-data; boundary=")
    assert b'name="note"\r\n\r\na b\r\n' in upload.body
    with open_run(path) as run:
        assert [row["reason"] for row in run.table("skipped")] == ["logout"] * 3


@pytest.mark.extra
def test_the_endpoints_have_the_method_by_which_a_redirect_was_followed(serve, crawl):
    script = '<script>axios.delete("/items/2")</script>'
    site = serve({"/": script, "/items/2": redirect("/list"), "/list": "Done."})
    path = crawl(site.url, discover="scripts", forms="all", allow_changes=True).path
    assert [each.method for each in site.requests if each.target == "/list"] == ["GET"]
    assert endpoints_of(path).keys() == {"GET /", "DELETE /items/{id}", "GET /list"}
