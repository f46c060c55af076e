"""Headers, cookies and basic authentication for a target. They are never stored or shown."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable

from crawlerlab.errors import InputError
from crawlerlab.policy import Policy

_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")


class Credentials:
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

    def __bool__(self) -> bool:
        return bool(self._headers or self._cookies)

    def add_to(self, headers: dict[str, str]) -> None:
        """A cookie that the site has set since wins over the one that was given."""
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
        if not mark or not _NAME.fullmatch(name.strip()) or not value.strip().isprintable():
            raise problem
        pairs[name.strip()] = value.strip()
    return pairs
