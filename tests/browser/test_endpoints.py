"""What rendered pages send becomes endpoints, with the names of its parameters and no value."""

import json

from openapi_spec_validator import validate

from crawlerlab.reports.exports import export
from tests.support.commands import query
from tests.support.endpoints import endpoints_of, har_bodies
from tests.support.sites import Answer, page, redirect

HOME = """<!doctype html>
<form method=post action=/save><input name=title><button>Save</button></form>
<form method=post action=/never onsubmit="fetch('/taken', {method: 'POST',
    body: new URLSearchParams(new FormData(this))}); return false"><input name=note></form>
<div onclick="go()">Go</div><div onclick="history.pushState(0, '', '/route')">Route</div>
<script>
const secret = ['hush', 'hush'].join('-'), files = new FormData(), xhr = new XMLHttpRequest();
const post = (url, body) => fetch(url, {method: 'POST', body});
fetch('/pets/7?full=1', {method: 'PUT', headers: {'Content-Type': 'application/json'},
    body: JSON.stringify({owner: {pin: secret}})});
post('/graphql', JSON.stringify({query: `{ user(key: "${secret}") { id } }`}));
files.append('scan', new Blob([secret]), 'a.txt'); files.append('kind', secret);
post('/files', files);
post('http://other.localhost:{port}/away', '{}');
xhr.open('DELETE', '/pets/8'); xhr.send();
navigator.sendBeacon('/beacon', new URLSearchParams({seen: secret}));
const events = new EventSource('/events?topic=a'); events.onerror = () => events.close();
new WebSocket(`ws://${location.host}/socket?room=1`);
function go() {
    const form = Object.assign(document.createElement('form'), {method: 'post', action: '/built'});
    form.append(Object.assign(document.createElement('input'), {name: 'made', value: secret}));
    document.body.append(form); form.submit();
}
</script>"""


def test_what_pages_send_is_listed_exported_and_replayed(serve, crawl, command, tmp_path):
    events = Answer("data: 1\n\n", headers={"Content-Type": "text/event-stream"})
    site = serve({"/": HOME, "/save": redirect("/saved"), "/events?topic=a": events, "*": page()})
    run = crawl(site.url, clicks=True, forms="all", allow_changes=True, max_pages=6)
    expected = {
        "GET /": [],
        "PUT /pets/{id}": ["full", "id", "owner", "owner.pin"],
        "DELETE /pets/{id}": ["id"],
        "POST /graphql": ["key", "query"],
        "POST /files": ["kind", "scan"],
        "POST /beacon": ["seen"],
        "GET /events": ["topic"],
        "GET /socket": ["room"],
        "POST /save": ["title"],
        "GET /saved": [],
        "POST /taken": ["note"],
        "POST /built": ["made"],
    }
    assert endpoints_of(run.path) == expected
    assert any(b"hush-hush" in request.body for request in site.requests)
    assert b"hush-hush" not in run.path.read_bytes()

    bodies = har_bodies(run.path, tmp_path)
    assert json.loads(bodies["PUT /pets/7?full=1"]["text"]) == {"owner": {"pin": ""}}
    assert bodies["POST /built"]["text"] == "made="
    assert "cannot state 1 more" in export(run.path, tmp_path / "openapi.json")
    validate(json.loads((tmp_path / "openapi.json").read_text()))

    assert command("replay", run.path, "-a", "out=again.sqlite").status == 0
    assert endpoints_of(tmp_path / "again.sqlite") == expected
    export(run.path, shared := tmp_path / "shared.sqlite", redact=True)
    assert b"owner" not in shared.read_bytes()
    assert ("application/json",) in query(shared, "SELECT body_type FROM requests")
