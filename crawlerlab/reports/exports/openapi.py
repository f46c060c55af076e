"""Exports a run's endpoints as an OpenAPI 3.0 description, which scanners import."""

import json
import math
from http.client import responses
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from crawlerlab.analysis.endpoints import SENT, query_values
from crawlerlab.analysis.tables import RunTables
from crawlerlab.reports.methods import methods_statement, subject_of
from crawlerlab.reports.wording import counted
from crawlerlab.web.calls import METHODS
from crawlerlab.web.path_templates import PLACEHOLDER, path_values
from crawlerlab.web.request_bodies import FILE, GRAPHQL, MAX_DEPTH
from crawlerlab.web.urls import is_web, origin_of

_Object = dict[str, Any]

_TYPES = {dict: "object", list: "array", bool: "boolean", int: "integer", float: "number"}
_REQUESTS = f"""
    SELECT method, template, url, status, response_type, body_type, body FROM {SENT}
    ORDER BY site_id, template, method, status NOT BETWEEN 200 AND 399, rowid"""


def write_openapi(tables: RunTables, _table: str | None, path: Path) -> str:
    tables.prepare(SENT)
    run, left_out = tables.run, set()
    paths: dict[str, _Object] = {}
    spellings: dict[str, str] = {}  # two paths may not differ in their placeholders' names alone
    origins: dict[str, None] = {}
    for method, template, url, status, response_type, *body in run.connection.execute(_REQUESTS):
        if method not in METHODS or not is_web(url):
            left_out.add((method, template))
            continue
        origins[origin := origin_of(url)] = None
        own = template.removeprefix(origin)
        name = spellings.setdefault(PLACEHOLDER.sub("{}", own), own)
        operation = paths.setdefault(name, {}).setdefault(method.lower(), {})
        _add_parameters(operation, origin + name, url)
        _add_body(operation, *body)
        _add_response(operation, status, response_type)
        operation.setdefault("servers", {})[origin] = {"url": origin}
    operations = [operation for methods in paths.values() for operation in methods.values()]
    for operation in operations:
        operation["parameters"] = [*operation["parameters"].values()]
        servers = [*operation.pop("servers").values()]
        operation |= {"servers": servers} if len(origins) > 1 else {}
    about = {"title": f"Endpoints of {subject_of(run)}", "version": run.manifest["start"]}
    description = {
        "openapi": "3.0.3",
        # Viewers render `description` as Markdown, and the statement quotes the user's patterns.
        "info": about | {"x-methods": methods_statement(run)},
        "servers": [{"url": origin} for origin in origins],
        "paths": paths,
    }
    path.write_text(f"{json.dumps(description, indent=2)}\n", encoding="utf-8")
    written = f"{counted(len(operations), 'operation')} on {counted(len(paths), 'path')}"
    if left_out:
        written += f"; OpenAPI cannot state {len(left_out)} more, such as WebSockets"
    return written


def _add_parameters(operation: _Object, template: str, url: str) -> None:
    in_path = path_values(template, url.partition("?")[0]) or {}
    found = {"path": {n: unquote(v) for n, v in in_path.items()}, "query": query_values(url)}
    known = operation.setdefault("parameters", {})
    for location, values in found.items():
        for name, value in values.items():
            stated = {"name": name, "in": location, "required": location == "path"}
            parameter = known.setdefault((location, name), stated | {"schema": {}})
            _widen(parameter["schema"], value)
            if value:
                parameter.setdefault("example", value)


def _add_body(operation: _Object, media_type: str | None, body: str | None) -> None:
    if media_type is not None:
        content = operation.setdefault("requestBody", {"content": {}})["content"]
        schema = content.setdefault(media_type or "*/*", {"schema": {}})["schema"]
        value: Any = json.loads(body) if body else ""
        _widen(schema, value["query"] if value and media_type == GRAPHQL else value)


def _add_response(operation: _Object, status: int | None, media_type: str | None) -> None:
    key = str(status) if status and 100 <= status < 600 else "default"
    about = {"description": responses.get(status or 0, "No usual answer")}
    response = operation.setdefault("responses", {}).setdefault(key, about)
    if media_type:
        response.setdefault("content", {})[media_type] = {}


def _widen(schema: _Object, value: Any, depth: int = 0) -> None:
    """Add what one value shows to a schema. The first value that is not null decides its type."""
    kind = _TYPES.get(type(value), "string")
    if value is None or depth > MAX_DEPTH or schema.setdefault("type", kind) != kind:
        return
    if isinstance(value, dict):
        properties = schema.setdefault("properties", {})
        for name, item in value.items():
            if name != "$ref":  # a reader would try to follow it
                _widen(properties.setdefault(name, {}), item, depth + 1)
    elif isinstance(value, list):
        items = schema.setdefault("items", {})
        for item in value:
            _widen(items, item, depth + 1)
    elif value == FILE:
        schema["format"] = "binary"
    elif value and (kind != "number" or math.isfinite(value)):
        schema.setdefault("example", value)
