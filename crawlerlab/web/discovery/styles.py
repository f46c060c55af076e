"""Finds the URLs in a style sheet, a `<style>` element or a `style` attribute."""

import re
from collections.abc import Iterator
from typing import Any

import tinycss2

from crawlerlab.web.discovery import Mention, text

_MAY_REFER = re.compile(r"url|@import|image|src\s*[(=]|\\|/\*", re.I)
_SOURCE_MAP = re.compile(r"\s*[#@]\s*sourceMappingURL=(\S+)")
# In these a bare string is a URL. The last is a filter of Internet Explorer's.
_URL_FUNCTIONS = {"url", "src", "image", "image-set", "-webkit-image-set", "alphaimageloader"}
_NAMING_RULES = {"namespace", "document", "-moz-document", "supports"}  # their URLs are not loaded


def mentions(css: str) -> Iterator[Mention]:
    """Yield what the styles load. Tokens suffice for that, so no rule has to be valid."""
    if not _MAY_REFER.search(css):
        return
    rule = ""  # the at-rule whose prelude this is
    for token, function in _tokens(css):
        if token.type == "at-keyword":
            rule = token.lower_value
        elif token.type == "{} block" or token == ";":
            rule = ""
        elif token.type == "comment" and (found := _SOURCE_MAP.match(token.value)):
            yield Mention(found[1], "source map", guessed=True)  # few sites publish theirs
        elif token.type == "comment":
            yield from text.markup_text_mentions(token.value, "comment")
        elif token.type in {"url", "string"} and rule not in _NAMING_RULES:
            if rule == "import":
                yield Mention(token.value, "import")
            elif token.type == "url" or function in _URL_FUNCTIONS:
                yield Mention(token.value, "image-set" if "image-set" in function else "url")


def _tokens(css: str) -> Iterator[tuple[Any, str]]:
    """Yield each token with the name of the function that it is an argument of, if any."""
    # A stack, since a stranger's blocks may nest more deeply than Python's calls.
    stack = [(iter(tinycss2.parse_component_value_list(css)), "")]
    while stack:
        tokens, function = stack[-1]
        if (token := next(tokens, None)) is None:
            stack.pop()
            continue
        yield token, function
        if token.type == "function":
            stack.append((iter(token.arguments), token.lower_name))
        elif token.type.endswith("block"):
            stack.append((iter(token.content), ""))
