"""The operations of an API are reached through its console."""

import json
import mimetypes
import re

from tests.support.endpoints import endpoints_of
from tests.support.programs import npm_file
from tests.support.sites import Answer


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
    "GET /api/books": ["limit"],
    "POST /api/books": ["title"],
    "GET /api/books/{id}": ["id"],
    "PUT /api/books/{id}": ["id", "title"],
    "DELETE /api/books/{id}": ["id"],
    "GET /api/search": ["q"],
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


def test_every_operation_is_reached_well_within_sixty_visits_and_listed(serve, start_crawl):
    site = serve_swagger(serve)
    options = {"preset": "thorough", "clicks": True, "max_pages": 45, "wait_seconds": 0.2}
    result = start_crawl(site.url, **options).wait(timeout=600)
    assert result.status == 0, result.err
    reached = {f"{seen.method} {seen.target.partition('?')[0]}" for seen in site.requests}
    assert {re.sub(r"\d+", "{id}", each) for each in reached} >= OPERATIONS.keys()
    assert endpoints_of(result.path).items() >= OPERATIONS.items()
