"""Parsers for the values that users write, in an option, a watch list or an experiment file.

Each takes text from the command line or a value from TOML, and returns a clean value. For a bad
one it raises ValueError with the rest of a sentence whose subject is the value's name.
"""

import json
import logging
import math
import os
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from crawlerlab.errors import suggest
from crawlerlab.inputs.userinfo import CUT_LOGIN_ADVICE, has_cut_login
from crawlerlab.web import urls
from crawlerlab.web.headers import TOKEN

logger = logging.getLogger(__name__)

Parser = Callable[[Any], Any]

_LARGEST_INTEGER = 2**63 - 1
_VARIABLE = re.compile(r"\Aenv:(.*)|\$\{(\w+)\}", re.DOTALL)
_CONTROL = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f]")
_COOKIE = re.compile(rf"\s*{TOKEN.pattern}\s*=", re.ASCII)


def string(value: Any) -> str:
    """Read any text that is not blank."""
    if not isinstance(value, str):
        raise ValueError("must be text in quotes.")
    if not value.strip():
        raise ValueError("is empty. Give a value, or leave it out.")
    return value.strip()


def text(value: Any) -> str:
    """Read one line of text, and refuse control characters."""
    if not (result := string(value)).isprintable():
        raise ValueError("must be one line of printable text.")
    return result


def line(value: Any) -> str:
    """Read text as one line, with spaces in the place of control characters."""
    return " ".join(_CONTROL.sub(" ", string(value)).split())


def boolean(value: str) -> bool:
    if value.lower() in {"true", "yes", "on", "1"}:
        return True
    if value.lower() in {"false", "no", "off", "0"}:
        return False
    raise ValueError("must be true or false.")


def toml_boolean(value: Any) -> bool:
    if isinstance(value, bool):
        return value
    raise ValueError("must be true or false, without quotes.")


def integer(minimum: int, maximum: int = _LARGEST_INTEGER) -> Parser:
    def parse(value: Any) -> int:
        digits = re.fullmatch(r"[+-]?\d(_?\d){0,20}", str(value).strip())
        if not digits or not minimum <= int(value) <= maximum:
            upper = f"to {maximum}" if maximum < _LARGEST_INTEGER else "upwards"
            raise ValueError(f"must be a whole number from {minimum} {upper}.")
        return int(value)

    return parse


def number(minimum: float = 0, maximum: float = math.inf, *, zero: bool = True) -> Parser:
    def parse(value: Any) -> float:
        try:
            result = float(str(value))
        except ValueError:
            result = math.nan
        if not (math.isfinite(result) and minimum <= result <= maximum and (result or zero)):
            lower = f"of {minimum:g} or more" if zero else "above 0"
            upper = f", up to {maximum:g}" if maximum < math.inf else ""
            raise ValueError(f"must be a number {lower}{upper}.")
        return result

    return parse


def choice(*names: str) -> Parser:
    def parse(value: Any) -> str:
        name = string(value).lower().replace("behavior", "behaviour")
        if name not in names:
            raise ValueError(f"cannot be {value!r}. {suggest(name, names)}")
        return name

    return parse


def optional(parse: Parser, word: str = "none") -> Parser:
    """Read `word` as None, and anything else with `parse`."""

    def parse_either(value: Any) -> Any:
        try:
            return None if str(value).strip().lower() == word else parse(value)
        except ValueError as error:
            raise ValueError(f'{error} It may also be "{word}".') from None

    return parse_either


def several(parse: Parser) -> Parser:
    """Read a set of values with commas between them, or `none`."""

    def parse_all(value: str) -> tuple[Any, ...]:
        parts = [] if value.lower() == "none" else re.findall(r"[^,\s]+", value)
        return tuple(sorted({parse(part) for part in parts}))

    return parse_all


def list_of(parse: Parser) -> Parser:
    """Read a TOML list in its order. A lone value is a list of one."""
    return lambda value: tuple(map(parse, value if isinstance(value, list) else [value]))


def regex(value: Any) -> re.Pattern[str]:
    string(value)
    try:
        return re.compile(value)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"has a bad regular expression, {value!r}: {error}.") from None


def pattern(value: Any) -> str:
    """Check a regular expression and keep it as text, which a manifest can hold."""
    return regex(text(value)).pattern


def phrase(value: Any) -> re.Pattern[str]:
    """Read plain text in any case, or a regular expression between slashes."""
    words = line(value)
    if len(words) > 2 and words[0] == words[-1] == "/":
        return regex(words[1:-1])
    return re.compile(re.escape(words), re.IGNORECASE)


def web_url(value: Any) -> str:
    """Read an absolute URL. The message never repeats the value, which may hold a password."""
    written = string(value)
    if has_cut_login(written):
        raise ValueError(f"has an unclear host. {CUT_LOGIN_ADVICE}")
    has_scheme = re.match(r"[a-z][a-z\d+.-]*:(?!\d+(/|$))", written, re.IGNORECASE)
    url = urls.resolve(written if has_scheme else f"https://{written}")
    if url is None or not urls.is_web(url) or written.startswith(("/", ".")):
        raise ValueError('must be an http or https address, such as "https://example.org/terms".')
    # A fragment may be the route of a rendered page.
    return url + "".join(written.partition("#")[1:])


def part_of(value: str) -> str:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", value)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError("must be I/N with I from 1 to N, such as 2/8.")
    return f"{int(match[1])}/{int(match[2])}"


def folder_url(value: str) -> str:
    url = urls.resolve(value) or ""
    if not urls.is_web(url) or "?" in url or "@" in url.split("/")[2]:
        raise ValueError(
            "must be the address of the front page, such as https://example.org/docs/."
        )
    return url if url.endswith("/") else f"{url}/"


def window_size(value: str) -> str:
    if not re.fullmatch(r"[1-9]\d{1,3}x[1-9]\d{1,3}", value):
        raise ValueError("must be WIDTHxHEIGHT in pixels, such as 1280x720.")
    return value


def paths(value: str) -> tuple[str, ...]:
    """Read paths with commas between them. Unlike names, they may hold spaces."""
    parts = [] if value.lower() == "none" else map(str.strip, value.split(","))
    return tuple(sorted({text(part) for part in parts if part}))


def language_tag(value: str) -> str:
    if not re.fullmatch(
        r"[a-z]{2,3}(-[a-z0-9]{2,8})*", tag := value.replace("_", "-"), re.I | re.A
    ):
        raise ValueError("must be a language tag, such as de-DE.")
    return tag


def secret(value: str, *, may_be_text: bool = False) -> str:
    """Fill in the environment variables that a secret names, as `env:NAME` or with `${NAME}`.

    `env:NAME` is the whole value, which may be empty. `${NAME}` is a part, which may not.
    With `may_be_text`, a `${name}` that is neither set nor in capitals stays as it is written.
    """

    def look_up(match: re.Match[str]) -> str:
        name = match[2] or match[1].strip()
        if may_be_text and match[2] and name not in os.environ and not name.isupper():
            _warn_of_text()
            return match[0]
        if name not in os.environ or (match[2] and not os.environ[name]):
            raise ValueError(f"needs the environment variable {name}, which is not set.")
        return os.environ[name].strip("\r\n")

    return _VARIABLE.sub(look_up, value)


@cache
def _warn_of_text() -> None:
    """Warn once, and without the name, which may be part of a password."""
    logger.warning(
        "A secret holds a ${...} that names no environment variable. It is sent as it is."
    )


def credential(value: str) -> str:
    """Read a crawl's password or token like a `secret`. It may itself hold `${` by chance."""
    return secret(value, may_be_text=True)


def secret_pairs(value: str) -> str:
    """Read headers or cookies like a `credential`. In a JSON object, each value is one."""
    try:
        pairs = json.loads(value) if value.startswith("{") else None
    except (ValueError, RecursionError):
        pairs = None
    if pairs is None:
        return credential(value)
    if not all(isinstance(each, str | int | float) for each in pairs.values()):
        raise ValueError("must give each name one text.")
    filled = {
        name: credential(each if isinstance(each, str) else json.dumps(each))
        for name, each in pairs.items()
    }
    if not all(each.strip().isprintable() for each in filled.values()):
        raise ValueError("holds a line break, a no-break space or the like. Type the value again.")
    return json.dumps(filled)


def names_variable(value: Any) -> bool:
    """Tell whether `secret` would read the environment for this text, list or table."""
    if isinstance(value, dict | list):
        return any(map(names_variable, value.values() if isinstance(value, dict) else value))
    return _VARIABLE.search(str(value).strip()) is not None


def headers(value: Any) -> tuple[tuple[str, str], ...]:
    if not isinstance(value, dict):
        raise ValueError('must be a table, such as { Accept-Language = "de" }.')
    pairs = tuple((name, secret(string(content))) for name, content in value.items())
    for name, content in pairs:
        if not TOKEN.fullmatch(name) or not content.isprintable():
            raise ValueError("holds a character that HTTP does not allow in a header.")
        if name.lower() == "cookie" and not all(
            map(_COOKIE.match, content.rstrip("; ").split(";"))
        ):
            raise ValueError('has a Cookie that is not written as "a=1; b=2".')
    return pairs
