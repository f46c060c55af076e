"""Finds the `user:password@` in a URL as a user wrote it, with or without a scheme."""

import re

_USERINFO = re.compile(r"(?:^|(?<=//))([^/]*)@")


def split_userinfo(url: str) -> tuple[str | None, str]:
    """Return a URL's `user:password` as it is written, or None, and the URL without it."""
    url = url.lstrip()
    found = _USERINFO.search(url.partition("?")[0].partition("#")[0])
    if found is None or "/" in url[: found.start()].removesuffix("//"):
        return None, url
    return found[1], url[: found.start()] + url[found.end() :]


def hide_userinfo(text: str) -> str:
    """Drop all that could be a password from a text that is to be shown, and may be no URL."""
    return _USERINFO.sub("", text)
