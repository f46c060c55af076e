"""Decides where a site's credentials may go, and which of its hosts may be private."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable
from typing import Literal

from crawlerlab.errors import InputError
from crawlerlab.frontier.rules import Scope
from crawlerlab.policy import Policy
from crawlerlab.web.addresses import is_private_host
from crawlerlab.web.domains import party_of
from crawlerlab.web.headers import TOKEN
from crawlerlab.web.masking import NO_SECRETS, Secrets, secrets_in
from crawlerlab.web.urls import host_of


class Credentials:
    """Holds the headers, cookies and password that the user gave for the target."""

    def __init__(self, policy: Policy) -> None:
        headers = _pairs("headers", policy.headers, r"\n|\\n", ":", "Name: value")
        self._headers = {name.title(): value for name, value in headers.items()}
        cookies = "; ".join(filter(None, (self._headers.pop("Cookie", None), policy.cookies)))
        self._cookies = _pairs("cookies", cookies, ";", "=", "a=1; b=2")
        if policy.auth:
            if ":" not in policy.auth:
                raise InputError("Bad value for auth. Write it as user:password.")
            token = b64encode(policy.auth.encode(errors="surrogateescape")).decode()
            self._headers["Authorization"] = f"Basic {token}"
        cookie_header = "; ".join(f"{name}={value}" for name, value in self._cookies.items())
        self.secrets = Secrets(secrets_in([*self._headers.items(), ("Cookie", cookie_header)]))

    def __bool__(self) -> bool:
        return bool(self._headers or self._cookies)

    def add_to(self, headers: dict[str, str]) -> None:
        """Add them to a request. A cookie that the site has set since wins over a given one."""
        headers.update(self._headers)
        from_jar = headers["Cookie"].split("; ") if "Cookie" in headers else []
        renewed = {cookie.partition("=")[0] for cookie in from_jar}
        given = [f"{name}={value}" for name, value in self._cookies.items() if name not in renewed]
        if given:
            headers["Cookie"] = "; ".join(given + from_jar)


def _pairs(option: str, text: str | None, between: str, within: str, form: str) -> dict[str, str]:
    problem = InputError(f"Bad value for {option}. Write it as '{form}', or as a JSON object.")
    text = text or ""
    parts: Iterable[tuple[str, str, str]]
    if text.startswith("{"):
        try:
            parts = [(name, within, str(value)) for name, value in json.loads(text).items()]
        except ValueError:
            raise problem from None
    else:
        parts = [part.partition(within) for part in re.split(between, text) if part.strip()]
    pairs = {}
    for name, mark, value in parts:
        if not mark or not TOKEN.fullmatch(name.strip()) or not value.strip().isprintable():
            raise problem
        pairs[name.strip()] = value.strip()
    return pairs


Author = Literal["user", "list", "page"]
"""Says who named a URL. The user's may be private. A list's may be private only on its face,
such as `127.0.0.1`, since anyone can point a listed domain there. A page's never may."""


class Target:
    """Describes the site that a client was pointed at, with the trust that goes with it."""

    def __init__(
        self, url: str, *, named_by: Author, credentials: Credentials | None = None
    ) -> None:
        self.scope = Scope("domain", url, url)
        """It moves when the first page does, but trust stays with the party that was given."""
        self._party = party_of(url)
        self._credentials = credentials
        self.secrets = credentials.secrets if credentials else NO_SECRETS
        """What is masked in every answer. A login adds its own."""
        self._secure = url.startswith("https:") and not is_private_host(host_of(url))
        host = host_of(url)
        self._named_hosts = {host, f"www.{host}"} if named_by == "user" else set()
        self._private = named_by != "page" and is_private_host(host)

    def is_named(self, url: str) -> bool:
        """Tell whether `network=public` lets this URL have a private address."""
        if party_of(url) != self._party:
            return False
        return self._private or host_of(url) in self._named_hosts

    def is_trusted(self, url: str) -> bool:
        """Tell whether the user's secrets may be sent to this URL."""
        if party_of(url) != self._party or not self.scope.contains(url):
            return False
        return url.startswith("https:") or not (
            self._secure or self.scope.home.startswith("https:")
        )

    def add_credentials(self, url: str, headers: dict[str, str]) -> None:
        if self._credentials and self.is_trusted(url):
            self._credentials.add_to(headers)
