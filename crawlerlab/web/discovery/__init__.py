"""Finds the URLs that a site mentions outside its links. See docs/discovery.md."""

from typing import NamedTuple

SOURCES = ("styles", "scripts", "documents", "headers", "markup", "text", "api")
"""The values of the `discover` option. Each is also the `kind` of the links that it finds."""

EXTRA_MODULES = {"documents": ("olefile", "pypdf", "striprtf", "xlrd"), "api": ("yaml",)}
"""What each source needs of the `discover` extra."""


class Mention(NamedTuple):
    """A reference that a reader has found, before it is resolved."""

    href: str
    """The reference as written. For an API's operation, that is its path template."""
    place: str
    """Where it stood, in a word or two, such as `fetch`, `source map` or `Link header`."""
    guessed: bool = False
    """Whether it only looks like a URL. If it fails, it is then no broken link."""
    target: str | None = None
    """What to request, if that is not `href`: the template with its parameters filled in."""
    action: str | None = None
    """What to send, if it is more than a GET."""


class UnreadError(Exception):
    """A reader has yielded all that it could, and says what it had to leave unread."""
