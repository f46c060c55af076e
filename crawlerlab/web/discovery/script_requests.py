"""Reads the requests that a script makes with fetch, XMLHttpRequest, jQuery, axios and the like."""

import re

from tree_sitter import Node

from crawlerlab.web.calls import FORM, JSON, METHODS, ApiCall, as_mapping, form_encoded, with_query
from crawlerlab.web.discovery import Mention
from crawlerlab.web.discovery.constants import (
    FormText,
    JsonText,
    Scope,
    filled,
    member_of,
    source_of,
    value_of,
)
from crawlerlab.web.discovery.guesses import (
    guess,
    reference,
)

_JQUERY = frozenset({"$", "jQuery"})
_CLIENT = re.compile(r"\$|jQuery|ky|superagent|.*(?:axios|http|api)(?:client)?", re.I)
VERBS = {name.lower(): name for name in METHODS} | {"getJSON": "GET", "getScript": "GET"}
_READ_CALLS = frozenset(
    {"open", "setRequestHeader", "send", "sendBeacon", "load"}
    | {"fetch", "Request", "ajax", "axios", "request", "$http", "$fetch"}
)


class RequestReader:
    """Adds each request of a script to `found`, with its method and body."""

    def __init__(self, found: list[Mention]) -> None:
        self._found = found
        self._opened: dict[str, tuple[int, ApiCall]] = {}  # each XMLHttpRequest not yet sent

    def read(self, owner: Node | None, name: str, arguments: list[Node], scope: Scope) -> None:
        """Read the call `owner.name(arguments)`, if it is one that makes a request."""
        receiver = member_of(owner)[1]
        if name not in _READ_CALLS and name not in VERBS:
            return
        first, second, third = [*(value_of(a, scope) for a in arguments[:3]), None, None][:3]
        if name in {"open", "setRequestHeader", "send"}:
            self._xml_http_request(source_of(owner), name, first, second)
        elif name == "sendBeacon":
            self._request(name, first, {"method": "POST", "body": second})
        elif name == "load":
            if isinstance(first, str) and (found := guess(first.partition(" ")[0], "jQuery")):
                self._found.append(found)
        elif name in VERBS:
            self._verb(owner, name, scope, first, second, third)
        else:
            options = as_mapping(first if isinstance(first, dict) else second)
            url = options.get("url", first)
            is_sure = receiver in _JQUERY or name not in {"ajax", "request"}
            if is_sure or guess(str(url), ""):
                place = "jQuery" if name == "ajax" else name
                self._request(place, url, options, guessed=not is_sure)

    def _verb(
        self, owner: Node | None, name: str, scope: Scope, url: object, *rest: object
    ) -> None:
        """Read `client.post(url, data)` and its like. A map or a cache has such methods too."""
        receiver, method = member_of(owner)[1], VERBS[name]
        defaults = as_mapping(as_mapping(value_of(owner, scope)).get("defaults"))
        base = defaults.get("baseURL") or scope.get(f"{receiver}.defaults.baseURL")
        if not isinstance(url, str):
            return
        if isinstance(base, str) and "://" not in url:
            url = f"{base.rstrip('/')}/{url.lstrip('/')}"
        is_client = bool(base or _CLIENT.fullmatch(receiver))
        # A minifier may give the name `$` to a map.
        is_jquery = receiver in _JQUERY and not (name in {"get", "delete"} and url.isalnum())
        is_sure = is_jquery or receiver == "axios" or base
        if is_sure or (guess(url, "") and (is_client or method in {"GET", "POST", "PATCH"})):
            has_data = receiver in _JQUERY or method in {"POST", "PUT", "PATCH"}
            options = as_mapping(rest[has_data]) | {"method": method}
            place = "jQuery" if receiver in _JQUERY else "HTTP client"
            data = {"data": rest[0]} if has_data else {}
            self._request(place, url, options | data, guessed=not is_sure)

    def _xml_http_request(self, receiver: str, name: str, first: object, second: object) -> None:
        if name == "open" and isinstance(first, str) and first.upper() in METHODS:
            self._opened.pop(receiver, None)
            if self._request("XMLHttpRequest", second, {"method": first}):
                self._opened[receiver] = len(self._found) - 1, ApiCall(first.upper())
        elif receiver in self._opened:
            position, call = self._opened[receiver]
            if name == "setRequestHeader" and str(first).lower() == "content-type":
                call = call._replace(media_type=str(second))
            elif name == "send":
                call = _call_with(call.method, call.media_type, first)
                self._found[position] = self._found[position]._replace(action=call.action)
            self._opened[receiver] = position, call

    def _request(
        self, place: str, url: object, options: dict[str, object], *, guessed: bool = False
    ) -> bool:
        """Note a request with the options of fetch, jQuery or axios, if its URL is known."""
        method = str(options.get("method") or options.get("type") or "GET").upper()
        found = reference(url, place) if isinstance(url, str) else None
        if found is None or method not in METHODS:
            return False
        data = options.get("body", options.get("data"))
        query = filled(data if method == "GET" and data else options.get("params") or {})
        if query := form_encoded(query) if isinstance(query, dict) else "=" in str(query) and query:
            found = found._replace(target=with_query(found.target or found.href, str(query)))
        headers = {key.lower(): value for key, value in as_mapping(options.get("headers")).items()}
        named = headers.get("content-type") or options.get("contentType")
        default = FORM if place == "jQuery" else None
        call = _call_with(method, named if isinstance(named, str) else default, data)
        self._found.append(
            found._replace(
                action=call.action, guessed=guessed or bool(found.target) or found.guessed
            )
        )
        return True


def _call_with(method: str, media_type: str | None, data: object) -> ApiCall:
    if data is None:
        return ApiCall(method)
    is_json = isinstance(data, JsonText | dict | list)
    usual = JSON if is_json else FORM if isinstance(data, FormText) else "text/plain"
    return ApiCall.with_value(method, media_type or usual, filled(data))
