"""Finds the URLs in the headers of an answer, and in the `<meta>` elements that stand for them."""

import re
from collections.abc import Iterator, Mapping

from crawlerlab.web.discovery import Mention
from crawlerlab.web.discovery.guesses import reference
from crawlerlab.web.links import HOST_RELATIONS, header_links, relations_of
from crawlerlab.web.page import parse_refresh

_ONE_URL = frozenset(
    "location content-location content-base uri sourcemap x-sourcemap x-pingback x-xrds-location"
    " x-redirect x-ajax-location hx-location hx-redirect hx-push-url hx-replace-url"
    " x-inertia-location turbolinks-location x-debug-token-link operation-location".split()
)
_QUOTED_URLS = frozenset({"alternates", "link-template", "speculation-rules"})
_QUOTED = re.compile(r'(?<![=\w])"([^"\s]+)"')
_ENDPOINT = re.compile(r'="([^"\s]+)"')
_COOKIE_PATH = re.compile(r";\s*path\s*=\s*(/[^;\s]+)", re.I)
_REPORT_URI = re.compile(r"(?:^|[;,])\s*report-uri\s([^;,]*)", re.I)
_REPORT_PARAMETER = re.compile(r'\b(?:report|report-uri|policyref)\s*=\s*"?([^";,\s]+)', re.I)
_REPORT_TO = re.compile(r'"url"\s*:\s*"([^"]+)"')
_WHOLE_URL = re.compile(r"https?://[^\s\"'<>,;]+|\A/[^\s\"'<>,;]+\Z")
# These hold secrets, or name origins and patterns and no resource.
_NOT_READ = re.compile(
    r".*auth.*|.*-origin|.*-policy(?:-report-only)?|x-frame-options|server|x-powered-by"
)


def mentions(headers: Mapping[str, str]) -> Iterator[Mention]:
    """Yield the URLs of headers whose names are in lower case. A place is a header's name."""
    for name, value in headers.items():
        if name == "link":
            for href, parameters in header_links(value):
                if HOST_RELATIONS.isdisjoint(relations_of(parameters.get("rel"))):
                    yield Mention(href, "Link header")
        elif name == "refresh":
            if refresh := parse_refresh(value):
                yield Mention(refresh[1], "Refresh header")
        elif name in _ONE_URL:
            yield Mention(value.strip("<> "), f"{name.title()} header")
        elif name in _QUOTED_URLS:
            found = (reference(url, f"{name.title()} header") for url in _QUOTED.findall(value))
            yield from filter(None, found)
        elif name == "set-cookie":
            paths = _COOKIE_PATH.findall(value)
            yield from (Mention(path, "cookie path", guessed=True) for path in paths)
        elif urls := _report_urls(name, value):  # they are meant for a POST
            yield from (Mention(url, "report URL", guessed=True) for url in urls)
        elif not _NOT_READ.fullmatch(name):
            yield from (Mention(url, "header", guessed=True) for url in _WHOLE_URL.findall(value))


def _report_urls(name: str, value: str) -> list[str]:
    if "content-security-policy" in name or name == "x-webkit-csp":
        return " ".join(_REPORT_URI.findall(value)).split()
    if name == "reporting-endpoints":
        return _ENDPOINT.findall(value)
    if name == "report-to":
        return _REPORT_TO.findall(value.replace("\\/", "/"))
    if name in {"expect-ct", "p3p", "x-xss-protection"} or name.startswith("public-key-pins"):
        return _REPORT_PARAMETER.findall(value)
    return []
