"""Finds the `user:password@` in a URL as a user wrote it, with or without a scheme."""

import re

# A URL parser takes any number of slashes after `http:`, of either kind.
_START = r"(?i:https?:[/\\]*|(?:[\w+.-]+:)?//)?+"
_LOGIN = re.compile(rf"({_START})([^/?#]*)@")
_CUT_LOGIN = re.compile(rf"{_START}([^/?#:@\[]+):([^/?#@]*)([/?#]).*@")
_POSSIBLE_LOGIN = re.compile(r"(?:^|(?<=//))(?:[^/]*|[^/:\s]+:(?!//|\d+/)\S*)@")

CUT_LOGIN_ADVICE = "In a password, write / as %2F, ? as %3F and # as %23. After a port, put a /."


def split_userinfo(url: str) -> tuple[str | None, str]:
    """Return a URL's `user:password` as it is written, or None, and the URL without it."""
    url = url.lstrip()
    if found := _LOGIN.match(url):
        return found[2], found[1] + url[found.end() :]
    return None, url


def has_cut_login(url: str) -> bool:
    """Tell whether a URL seems to hold a password with a bare `/`, `?` or `#`.

    A parser reads `http://me:12#34@a.org` as the host `me`, so the password would be sent there
    or stored. With a number and then a slash, it cannot be told from `http://web:3000/@me`.
    """
    if not (found := _CUT_LOGIN.match(url.lstrip())):
        return False
    name, port, mark = found.groups()
    return not port.isdecimal() or (mark != "/" and "." not in name and name != "localhost")


def hide_userinfo(text: str) -> str:
    """Drop all that could be a password from a text that is to be shown, and may be no URL."""
    return _POSSIBLE_LOGIN.sub("", text)
