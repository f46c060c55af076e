"""What a browser records of a page beside its DOM: requests, cookies, storage and resources."""

from typing import NamedTuple


class Subrequest(NamedTuple):
    """One hop of a request that a rendered page made."""

    url: str
    method: str
    kind: str
    status: int | None
    third_party: bool
    initiator: str | None = None
    """The URL of the script, stylesheet or document that caused the request."""
    frame: str | None = None
    """The URL of the document, or of the worker, that it was made for."""
    redirected_from: str | None = None
    error: str | None = None
    bytes: int | None = None
    content_type: str | None = None
    after_consent: bool | None = None
    filter: str | None = None
    entity: str | None = None
    body_type: str | None = None
    """The media type of the body that was sent. It is empty if the body had none."""
    body_outline: str | None = None
    """The body's names without its values. See `request_bodies`."""


class PostedDocument(NamedTuple):
    """A POST by which the tab itself went to another page, as a form does."""

    url: str
    body_type: str | None
    body_outline: str | None


class StoredCookie(NamedTuple):
    """A cookie that the browser held after a visit, without its value."""

    name: str
    domain: str
    path: str
    third_party: bool
    expires: int | None
    """The expiry in seconds since 1970, or None if the cookie ends with the session."""
    secure: bool
    http_only: bool
    same_site: str | None
    partitioned: bool
    after_consent: bool


class StorageName(NamedTuple):
    """The name of an item in an origin's local storage."""

    origin: str
    name: str
    third_party: bool
    after_consent: bool


class KeptResource(NamedTuple):
    """A request and its response, kept as evidence without cookie values or credentials."""

    request: int | None
    """Its position among the visit's requests, or None for a document of the tab itself."""
    url: str
    method: str
    status: int
    protocol: str | None
    started_at: str
    seconds: float
    request_headers: dict[str, str]
    response_headers: dict[str, str]
    sha512: str | None
    """The hash of the decoded body, or None if no body was kept."""
