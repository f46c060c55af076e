"""Lists the cookies and the names in local storage that a site's context holds, without values."""

from collections.abc import Iterable, Mapping
from typing import Any

from playwright.async_api import CDPSession

from crawlerlab.browser.process import Event
from crawlerlab.browser.traffic import Traffic
from crawlerlab.frontier.page_record import StorageName, StoredCookie
from crawlerlab.web.urls import is_web

MAX_NAMES = 1_000
"""The most names in local storage that are listed for a site."""

_MAX_NAME_LENGTH = 200


class StorageLog:
    """Remembers whether each cookie and name first appeared before the answer to a banner."""

    def __init__(self, traffic: Traffic) -> None:
        self._traffic = traffic
        self._cookies: dict[tuple[str, ...], StoredCookie] = {}
        self._names: dict[tuple[str, str], bool] = {}

    def watch(self, session: CDPSession) -> None:
        """Follow the writes of a tab's frames, which may be gone by the end of the visit."""
        session.on("DOMStorage.domStorageItemAdded", self._written)
        session.on("DOMStorage.domStorageItemUpdated", self._written)
        session.on("DOMStorage.domStorageItemRemoved", self._removed)
        session.on("DOMStorage.domStorageItemsCleared", self._removed)

    def restart(self, origins: Iterable[Mapping[str, Any]]) -> None:
        """Begin with the local storage that a new context is given."""
        self._names = {
            (origin["origin"], item["name"]): False
            for origin in origins
            for item in origin["localStorage"]
        }

    def note_cookies(self, rows: Iterable[Mapping[str, Any]]) -> None:
        """Take all the cookies that the browser holds, as the DevTools protocol lists them."""
        known, self._cookies = self._cookies, {}
        answered = self._traffic.after_consent
        for row in rows:
            key = (row["domain"], row["path"], row["name"], str(row.get("partitionKey", "")))
            self._cookies[key] = StoredCookie(
                name=row["name"],
                domain=row["domain"],
                path=row["path"],
                third_party=self._traffic.is_foreign(f"https://{row['domain'].lstrip('.')}/"),
                expires=None if row["session"] else int(row["expires"]),
                secure=row["secure"],
                http_only=row["httpOnly"],
                same_site=row.get("sameSite"),
                partitioned="partitionKey" in row,
                after_consent=known[key].after_consent if key in known else answered,
            )

    def unmark_consent(self) -> None:
        self._cookies = {k: each._replace(after_consent=False) for k, each in self._cookies.items()}
        self._names = dict.fromkeys(self._names, False)

    def cookies(self) -> list[StoredCookie]:
        return [self._cookies[key] for key in sorted(self._cookies)]

    def names(self) -> list[StorageName]:
        return [
            StorageName(origin, name, self._traffic.is_foreign(f"{origin}/"), after_consent)
            for (origin, name), after_consent in sorted(self._names.items())
        ]

    def _written(self, event: Event) -> None:
        if (origin := _origin(event)) and len(self._names) < MAX_NAMES:
            self._names.setdefault((origin, _name(event)), self._traffic.after_consent)

    def _removed(self, event: Event) -> None:
        origin = _origin(event)
        if "key" in event:
            self._names.pop((origin, _name(event)), None)
        else:
            self._names = {key: after for key, after in self._names.items() if key[0] != origin}


def _origin(event: Event) -> str:
    """Return the origin of an event, or nothing if it is about session storage."""
    storage = event["storageId"]
    origin: str = storage.get("securityOrigin", "")
    return origin if storage["isLocalStorage"] and is_web(f"{origin}/") else ""


def _name(event: Event) -> str:
    name: str = event["key"]
    return name[:_MAX_NAME_LENGTH].encode(errors="replace").decode()
