import json
import mimetypes
import re
import time
from collections import Counter

from tests.browser.event_pages import CASES, LINKED, routes_of
from tests.support.programs import npm_file
from tests.support.sites import Answer, page

ALL = {"clicks": True, "events": "all"}


def stream(request):
    def chunks():
        time.sleep(0.8)  # longer than a page is given to go quiet
        yield b"data: message\n\n"

    return Answer(chunks(), headers={"Content-Type": "text/event-stream"})


def serve_cases(serve, cases):
    routes = routes_of(cases)
    return serve({"/": page(*routes), "/stream": stream, "*": Answer(status=204), **routes})


def found_on(site):
    return {each.removeprefix("/found/") for each in site.targets() if each.startswith("/found/")}


def test_every_way_to_act_is_found_in_at_most_four_visits_a_case(serve, start_crawl):
    site = serve_cases(serve, CASES)
    result = start_crawl(site.url, wait_seconds=0.2, **ALL).wait(timeout=600)
    assert result.status == 0, result.err
    assert found_on(site) == CASES.keys()
    visits = Counter(url.rpartition("/")[2] for url in result.column("SELECT url FROM pages"))
    assert max(visits.values()) <= 4
    assert (visits["wrapped"], visits["tabs"], visits["hover"]) == (2, 3, 2)
    assert result.column("SELECT action FROM pages WHERE error IS NOT NULL") == []
    assert 'click ["hover #menu", "click #menu>button:nth-of-type(1)"]' in result.column(
        "SELECT action FROM pages"
    )
    sent = json.loads(next(seen.body for seen in site.requests if seen.target == "/found/json"))
    assert sent["mail"].endswith("@example.com")
    assert sent["age"].isdecimal()


def test_links_in_windows_routes_frames_and_shadow_roots_need_no_option(serve, crawl):
    site = serve_cases(serve, LINKED)
    result = crawl(site.url, clicks=True, wait_seconds=0.2)
    assert found_on(site) == LINKED.keys()
    assert result.column("SELECT action FROM pages WHERE action IS NOT NULL") == [
        'click ["html>body:nth-of-type(1)>button:nth-of-type(1)"]'
    ]


LEAVING = """<p ondblclick="fetch('/bye')">Log out</p><p oncontextmenu="fetch('/logout')">a</p>
<select onchange="fetch('/bye')"><option>Account<option>Sign out</select>
<iframe srcdoc="<p onmouseover=&quot;location = '/signout'&quot;>b"></iframe>
<script>setTimeout(() => location = '/logoff', 30000)</script>"""


def test_no_event_logs_out(serve, crawl):
    site = serve({"/": LEAVING})
    result = crawl(site.url, wait_seconds=0.1, **ALL)
    assert len(result.visited) == 4
    assert set(site.targets()) == {"/"}


def operation(*parameters, body=False):
    schema = {"type": "object", "properties": {"title": {"type": "string"}}}
    content = {"application/json": {"schema": schema}}
    return {
        "parameters": [
            {"name": name, "in": place, "required": True, "schema": {"type": kind}}
            for name, place, kind in parameters
        ],
        "responses": {"200": {"description": "Done", "content": content}},
        **({"requestBody": {"required": True, "content": content}} if body else {}),
    }


_ID = ("id", "path", "integer")
API = {
    "openapi": "3.0.3",
    "info": {"title": "Books", "version": "1"},
    "paths": {
        "/api/books": {
            "get": operation(("limit", "query", "integer")),
            "post": operation(body=True),
        },
        "/api/books/{id}": {
            "get": operation(_ID),
            "put": operation(_ID, body=True),
            "delete": operation(_ID),
        },
        "/api/search": {"get": operation(("q", "query", "string"))},
    },
}
OPERATIONS = {
    *("GET /api/books?limit", "POST /api/books", "GET /api/search?q"),
    *("GET /api/books/0", "PUT /api/books/0", "DELETE /api/books/0"),
}


def serve_swagger(serve):
    """Serve Swagger UI as it is shipped, but for the API's address and its online validator."""
    folder = npm_file("swagger-ui-dist")

    def answer(seen):
        path = folder / (seen.target.partition("?")[0].lstrip("/") or "index.html")
        if seen.target.startswith("/api/") or seen.target == "/openapi.json":
            body = json.dumps(API if seen.target == "/openapi.json" else {"title": "a"})
            return Answer(body, headers={"Content-Type": "application/json"})
        if path.parent != folder or not path.is_file():
            return Answer(status=404)
        body = path.read_bytes()
        if path.name == "swagger-initializer.js":
            body = re.sub(rb'url: "[^"]*"', b'url: "/openapi.json", validatorUrl: null', body)
        return Answer(body, headers={"Content-Type": mimetypes.guess_type(path)[0]})

    return serve({"*": answer})


def operations_in(requests):
    return {
        f"{seen.method} {re.sub('[0-9]+', '0', seen.target.partition('=')[0])}"
        for seen in requests
        if seen.target.startswith("/api/")
    }
