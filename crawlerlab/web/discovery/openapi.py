"""Turns each operation of an OpenAPI description, version 2 or 3, into one request."""

import math
import re
from collections.abc import Iterator
from random import Random
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit

from crawlerlab.web.calls import (
    FORM,
    JSON,
    METHODS,
    MULTIPART,
    ApiCall,
    as_mapping,
    as_text,
    form_encoded,
    with_query,
)
from crawlerlab.web.discovery import Mention, UnreadError
from crawlerlab.web.patterns import text_matching

PLACE = "OpenAPI"
MAX_VALUES = 200
"""The most values that are made up for one operation. Schemas may refer to each other for ever."""

_VARIABLE = re.compile(r"\{([^{}]*)\}")
_SEPARATORS = {
    **{"csv": ",", "ssv": " ", "tsv": "\t", "pipes": "|"},
    **{"form": ",", "spaceDelimited": " ", "pipeDelimited": "|"},
}
_FORMATS = {
    "date": "2024-01-15",
    "date-time": "2024-01-15T12:00:00Z",
    "time": "12:00:00Z",
    "email": "fern@example.com",
    "uuid": "00000000-0000-4000-8000-000000000001",
    "uri": "https://example.com/",
    "url": "https://example.com/",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "byte": "MQ==",
}
Json = dict[str, Any]


def mentions(description: Json, url: str) -> Iterator[Mention]:
    """Yield the operations. Then, if any is malformed or in another file, raise `UnreadError`."""
    reader, unread = _Description(description, url), 0
    for path, given in as_mapping(description.get("paths")).items():
        if not str(path).startswith("/"):
            continue
        item = reader.resolved(given)
        unread += bool(given and not item)
        for method, operation in item.items():
            if str(method).upper() in METHODS:
                try:
                    yield reader.request(path, item, method.upper(), as_mapping(operation))
                except (TypeError, ValueError, LookupError, AttributeError, RecursionError):
                    unread += 1
    if unread:
        raise UnreadError(f"{unread} of the API's operations are malformed or in another file")


class _Description:
    """Follows a description's local references, and finds values that fit its schemas."""

    def __init__(self, root: Json, url: str) -> None:
        self._root, self._url = root, url
        self._values_left = MAX_VALUES

    def resolved(self, value: object) -> Json:
        """Return the object that a `$ref` leads to, or an empty one if that is not in this file."""
        for _ in range(20):
            reference = as_mapping(value).get("$ref")
            if not isinstance(reference, str):
                return as_mapping(value)
            value = self._root if reference.startswith("#/") else None
            for step in unquote(reference).split("/")[1:]:
                if isinstance(value, list):
                    value = {str(position): item for position, item in enumerate(value)}
                value = as_mapping(value).get(step.replace("~1", "/").replace("~0", "~"))
        return {}

    def request(self, path: str, item: Json, method: str, operation: Json) -> Mention:
        self._values_left = MAX_VALUES
        listed = [*(item.get("parameters") or ()), *(operation.get("parameters") or ())]
        parameters: dict[str, Json] = {"path": {}, "query": {}, "formData": {}, "body": {}}
        for parameter in map(self.resolved, listed):
            if parameter.get("in") in parameters:
                parameters[parameter["in"]] |= self._written(parameter)
        base = self._base(operation.get("servers") or item.get("servers"))
        filled = _VARIABLE.sub(
            lambda name: quote(as_text(parameters["path"].get(name[1], 1)), safe=","), path
        )
        query = form_encoded(parameters["query"])
        target = base + with_query(filled, query)
        call = self._call(method, operation, parameters)
        # The values are made up, so a refusal says nothing against the description.
        is_guess = target != base + path or call.action is not None
        return Mention(base + path, PLACE, is_guess, target, call.action)

    def _base(self, servers: Any) -> str:
        """Return the base URL: that on the description's own host, if there is one."""
        root, own = self._root, urlsplit(self._url)
        if "swagger" in root:
            schemes = root.get("schemes") or [own.scheme]
            scheme = own.scheme if own.scheme in schemes else schemes[0]
            path = (root.get("basePath") or "").strip("/")
            origin = f"{scheme}:" * bool(scheme) + f"//{root.get('host') or own.netloc}"
            return f"{origin.removesuffix('//')}/{path}".rstrip("/")
        bases = []
        for server in servers or root.get("servers") or [{"url": "/"}]:
            written = server["url"]
            for name, variable in as_mapping(server.get("variables")).items():
                written = written.replace(f"{{{name}}}", str(variable.get("default", "")))
            bases.append(urljoin(self._url, written or "/").rstrip("/"))
        return min(bases, key=lambda base: urlsplit(base).netloc != own.netloc)

    def _written(self, parameter: Json) -> Json:
        """Return a parameter's names and values, as its style writes them."""
        described = next(iter(as_mapping(parameter.get("content")).values()), parameter)
        name, value = str(parameter.get("name")), self._example(described)
        if parameter["in"] == "body" or described is not parameter:
            return {name: value}
        style = parameter.get("style", "form")
        if "swagger" in self._root:
            style = parameter.get("collectionFormat", "csv")
        explodes = parameter["in"] != "path" and parameter.get(
            "explode", style in {"form", "multi"}
        )
        if isinstance(value, dict) and style == "deepObject":
            return {f"{name}[{key}]": item for key, item in value.items()}
        if isinstance(value, dict) and explodes:
            return value
        if isinstance(value, list) and not explodes:
            value = _SEPARATORS.get(style, ",").join(map(as_text, value))
        return {name: value}

    def _call(self, method: str, operation: Json, parameters: dict[str, Json]) -> ApiCall:
        content = as_mapping(self.resolved(operation.get("requestBody")).get("content"))
        offered = list(content or operation.get("consumes") or self._root.get("consumes") or ())
        if parameters["formData"]:
            is_multipart = MULTIPART in offered and FORM not in offered
            return ApiCall.with_value(
                method, MULTIPART if is_multipart else FORM, parameters["formData"]
            )
        if not (content or parameters["body"]):
            return ApiCall(method)
        chosen = min(offered or [JSON], key=lambda name: ("json" not in name, "form" not in name))
        value = self._example(content[chosen]) if content else [*parameters["body"].values()][-1]
        return ApiCall.with_value(method, JSON if "*" in chosen else chosen, value)

    def _example(self, holder: object) -> object:
        """Return a value for a parameter or a body: its own example, or else its schema's."""
        holder = as_mapping(holder)
        examples = map(self.resolved, as_mapping(holder.get("examples")).values())
        given = [
            holder.get("example"),
            holder.get("x-example"),
            *(e.get("value") for e in examples),
        ]
        value = next((value for value in given if value is not None), None)
        return self._value(holder.get("schema", holder), ()) if value is None else value

    def _value(self, given: object, within: tuple[int, ...]) -> object:
        """Return a value that fits a schema, or None if the schema is `within` itself."""
        schema = self.resolved(given)
        self._values_left -= 1
        if id(schema) in within or self._values_left < 0:
            return None
        within = (*within, id(schema))
        stated = [schema.get(key) for key in ("example", "default", "const")]
        for key in ("examples", "enum"):
            stated += schema[key] if isinstance(schema.get(key), list) else ()
        if (value := next((value for value in stated if value is not None), None)) is not None:
            return value
        kinds = schema.get("type") or ("array" if "items" in schema else None)
        kind = next(each for each in kinds if each != "null") if isinstance(kinds, list) else kinds
        if kind == "array":
            item = self._value(schema.get("items"), within)
            return [] if item is None else [item] * min(max(schema.get("minItems", 1), 1), 5)
        choices = schema.get("oneOf") or schema.get("anyOf") or []
        parts = [self._value(part, within) for part in (*schema.get("allOf", ()), *choices[:1])]
        if kind == "object" or "properties" in schema or any(isinstance(p, dict) for p in parts):
            inherited = {key: item for part in parts for key, item in as_mapping(part).items()}
            return inherited | self._properties(schema, within)
        return parts[0] if parts else _plain_value(kind, schema)

    def _properties(self, schema: Json, within: tuple[int, ...]) -> Json:
        return {
            str(name): value
            for name, given in as_mapping(schema.get("properties")).items()
            if not self.resolved(given).get("readOnly")
            and (value := self._value(given, within)) is not None
        }


def _plain_value(kind: object, schema: Json) -> object:
    if kind == "boolean":
        return True
    if kind not in {"integer", "number"}:
        shortest = min(schema.get("minLength") or 1, 100)
        matching = text_matching(schema.get("pattern") or "", Random(0), shortest)
        return matching or _FORMATS.get(schema.get("format", ""), "1" * shortest)
    # In version 3.1 an exclusive bound is a number, and before that a flag on the bound.
    above: float = schema.get("exclusiveMinimum", False)
    least: float = schema.get("minimum", 1)
    least = least + above if isinstance(above, bool) else above + 1
    most: float = schema.get("maximum", math.inf)
    return min(max(least, 1), most)
