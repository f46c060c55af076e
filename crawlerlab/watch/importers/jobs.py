"""Collects a watch's keys from another tool's job, and notes what could not be carried over."""

import re
from dataclasses import dataclass, field
from typing import Any

from crawlerlab.inputs.values import names_variable
from crawlerlab.watch.options import TREE_KINDS
from crawlerlab.watch.watchlist import WATCH_KEYS

_JQ_PATH = re.compile(r"(?:\.[A-Za-z_]\w*|\.?\[\d*\]|\.)+")
# Without these a watch would watch something else, so the job cannot do without them.
_ESSENTIAL = ("url", "select", "body", "filters")


@dataclass
class ImportedJob:
    """Holds a watch's keys, how it differs from the job, and why it is refused, if it is."""

    keys: dict[str, Any] = field(default_factory=dict)
    differences: list[str] = field(default_factory=list)
    refusal: str | None = None
    notes: list[str] = field(default_factory=list)
    """These name what is left out without changing any alert."""

    @property
    def verdict(self) -> str:
        return "unsupported" if self.refusal else "approximate" if self.differences else "exact"

    def set(self, key: str, value: Any) -> None:
        """Keep a value only if the watch list would accept it."""
        if value is not None and self._accepts(key, value):
            self.keys[key] = value

    def append(self, key: str, value: Any) -> None:
        if self._accepts(key, [value]):
            self.keys.setdefault(key, []).append(value)

    def _accepts(self, key: str, value: Any) -> bool:
        try:
            if key in ("notify", "headers", "body") and names_variable(value):
                raise ValueError("holds ${ or env:, which would read an environment variable.")
            WATCH_KEYS[key](value)
        except ValueError as error:
            if key in _ESSENTIAL:
                self.refusal = self.refusal or f"{key} {error}"
            else:
                self.differences.append(f"left out: {key} {error}")
            return False
        return True

    def leave_out(self, what: str, *, harmless: bool = False) -> None:
        if harmless:
            self.notes.append(f"{what} is left out, which changes no alert")
        else:
            self.differences.append(f"{what} has no equivalent")

    def compare_markup(self) -> None:
        self.set("kinds", ["content", *TREE_KINDS])

    def select_jq(self, query: Any) -> None:
        steps = [step.strip() for step in query.split("|")] if isinstance(query, str) else [""]
        if not all(_JQ_PATH.fullmatch(step) for step in steps):
            self.differences.append(
                "the jq program is no plain path, so all of the JSON is watched"
            )
            return
        path = "".join(step.rstrip(".") for step in steps).replace(".[", "[").replace("[]", "[*]")
        self.append("select", f"${path}")

    def take_request(self, source: dict[str, Any], body: str | None, usual_method: str) -> None:
        """Take over the method, headers and cookies, which both tools write alike."""
        method = scalar(source.get("method") or usual_method).lower()
        if method == "post":
            self.set("method", method)
            self.set("body", body or None)
        elif method != "get" or body:
            self.refusal = "a watch sends only GET, and POST with a body"
        headers = {scalar(name): scalar(v) for name, v in table(source.get("headers")).items()}
        if cookies := table(source.get("cookies")):
            headers["Cookie"] = "; ".join(f"{scalar(n)}={scalar(v)}" for n, v in cookies.items())
        self.set("headers", headers or None)


def scalar(value: Any) -> str:
    """Return a plain value as text. A nested one gives "", since YAML aliases can make it huge."""
    text = "" if value is None or isinstance(value, dict | list | set | tuple) else str(value)
    return text.encode(errors="replace").decode()


def table(value: Any) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def texts(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [text for item in items if (text := scalar(item).strip())]
