"""Logging in once over HTTP, so that every crawler starts with the same kind of session."""

import os
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException, HTTPResponse
from http.cookiejar import CookieJar
from typing import Any
from urllib.parse import urlencode, urljoin
from urllib.request import (
    HTTPCookieProcessor,
    HTTPHandler,
    OpenerDirector,
    ProxyHandler,
    Request,
    build_opener,
)

from selectolax.lexbor import LexborHTMLParser

from crawlerlab.errors import InputError, WorkError
from crawlerlab.web.urls import port_of

_TIMEOUT_SECONDS = 60


class _StayHome(HTTPHandler):
    """Connects to loopback without a look-up, and refuses a redirect or form that leads away."""

    def __init__(self, origin: str) -> None:
        super().__init__()
        self._origin = origin

    def http_open(self, request: Request) -> HTTPResponse:
        def connect(host: str, **options: Any) -> HTTPConnection:
            return HTTPConnection("127.0.0.1", port_of(self._origin), **options)

        return self.do_open(connect, request)

    def default_open(self, request: Request) -> None:
        if not f"{request.full_url}/".startswith(f"{self._origin}/"):
            raise WorkError(f"The application at {self._origin} leads away to {request.host}.")


def client_for(origin: str, jar: CookieJar | None = None) -> OpenerDirector:
    return build_opener(ProxyHandler({}), _StayHome(origin), HTTPCookieProcessor(jar))


@dataclass(frozen=True)
class Login:
    """Fill in the form on `page`. It worked if the answer holds the text `expect`."""

    page: str
    fields: dict[str, str] = field(repr=False)
    expect: str

    def values(self) -> dict[str, str]:
        """The fields, with each `env:NAME` replaced by that environment variable."""
        values = dict(self.fields)
        for name, value in self.fields.items():
            if value.startswith("env:"):
                if (variable := value.removeprefix("env:")) not in os.environ:
                    raise InputError(f"login.fields.{name}: set the variable {variable}.")
                values[name] = os.environ[variable]
        return values

    def perform(self, origin: str) -> dict[str, str]:
        """The session's cookies."""
        jar = CookieJar()
        client = client_for(origin, jar)
        try:
            with client.open(origin + self.page, timeout=_TIMEOUT_SECONDS) as page:
                action, hidden = self._form(page.read())
            data = urlencode(hidden | self.values()).encode()
            with client.open(urljoin(page.url, action), data, _TIMEOUT_SECONDS) as answer:
                text = answer.read().decode(errors="replace")
        except (OSError, HTTPException) as error:
            raise WorkError(f"Logging in at {self.page} failed: {error}.") from error
        if self.expect not in text:
            raise WorkError(
                f"Logging in at {self.page} failed: the answer lacks {self.expect!r}. "
                "Check login.fields and login.expect."
            )
        return {cookie.name: cookie.value or "" for cookie in jar}

    def _form(self, html: bytes) -> tuple[str, dict[str, str]]:
        """The action and hidden inputs, such as a CSRF token, of the form with our fields."""
        for form in LexborHTMLParser(html).css("form"):
            if any(node.attributes["name"] in self.fields for node in form.css("[name]")):
                hidden = [node.attributes for node in form.css("input[type=hidden][name]")]
                return form.attributes.get("action") or "", {
                    node["name"] or "": node.get("value") or "" for node in hidden
                }
        return "", {}
