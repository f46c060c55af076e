"""Bot challenges and block pages, which must not be measured as if they were the site.

A vendor's header is proof. Otherwise a page must be an interstitial, with little text and few
links, and bear a mark that the vendor's passive script on an ordinary page does not.
"""

import re
from collections.abc import Mapping

_REFUSALS = frozenset({401, 403, 405, 429, 503})
_SUCCESSES = frozenset({200, 202})
_MAX_SUCCESS_BYTES = 128 * 1024
_HEAD_BYTES = 4096
_MAX_TEXT_BYTES = 2500
_MAX_LINKS = 10

_HEADERS = {
    "cf-mitigated": ("challenge",),
    "x-amzn-waf-action": ("challenge", "captcha"),
    "x-vercel-mitigated": ("challenge", "deny"),
}
# Every part of a mark must be in the page, in lower case.
_MARKS: dict[str, tuple[tuple[bytes, ...], ...]] = {
    "Akamai": (
        (b"access denied", b"permission to access", b"reference&#32;&#35;"),
        (b"access denied", b"permission to access", b"reference #"),
        (b"access denied", b"edgesuite"),
        (b"bm-verify=",),
        (b"sec-if-cpt-container",),
        (b"/_sec/cp_challenge/",),
    ),
    "Anubis": ((b'id="anubis_challenge"',), (b"/.within.website/x/cmd/anubis/",)),
    "AWS WAF": (
        (b"gokuprops",),
        (b"awswafintegration.", b"challenge-container"),
        (b"the request could not be satisfied", b"request blocked"),
    ),
    "Cloudflare": (
        (b"_cf_chl_opt",),
        (b"cf-browser-verification",),
        (b"/cdn-cgi/challenge-platform/", b"/orchestrate/"),
        (b"cloudflare ray id", b"you have been blocked"),
        (b"cf-error-details", b"you have been blocked"),
        (b"used cloudflare to restrict access",),
        (b"attention required! | cloudflare",),
    ),
    "DataDome": ((b"captcha-delivery.com",),),
    "DDoS-Guard": ((b"<title>ddos-guard",),),
    "Imperva": (
        (b"incapsula incident id",),
        (b"/_incapsula_resource?", b"noindex", b"<body></body>"),
        (b"pardon our interruption", b"bot"),
    ),
    "PerimeterX": ((b"px-captcha",), (b"_pxappid", b"/captcha.js")),
    "Sucuri": ((b"sucuri_cloudproxy_js",), (b"sucuri website firewall", b"access denied")),
    "Vercel": ((b"vercel security checkpoint",),),
}
_CAPTCHAS = (b"captcha", b"cf-turnstile", b"challenges.cloudflare.com/turnstile")
_ASKS_FOR_PROOF = re.compile(
    rb"(?:verify|verifying|confirm|prove|sure) (?:that )?you(?: are|\S{1,6}re) "
    rb"(?:a |an? actual )?(?:human|not a (?:ro)?bot)|are you (?:a )?(?:human|robot|bot)"
    rb"|human verification|(?:ro)?bot (?:check|verification)|unusual traffic"
    rb"|checking your browser|complete the (?:security check|captcha)"
)
_CHALLENGE_TITLE = re.compile(
    rb"just a moment|one moment|one more step|attention required|access denied|access to this"
    rb"|pardon our|you are being redirected|making sure you|oh noes|vercel security|ddos-guard"
    rb"|sucuri website|security check|challenge validation|(?:human |bot )?verif|(?:ro)?bot check"
    rb"|are you (?:a )?(?:human|robot|bot)|please (?:verify|wait)|checking your|captcha"
)
_TITLE = re.compile(rb"<(?:title|TITLE)[^<>]*>\s*+(?:&nbsp;)?([^<]{0,40})")
_QUOTED_CODE = re.compile(rb"<(code|pre)\b[^<>]*>[^<]*")
_MARKUP = re.compile(rb"<(script|style|svg)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.S)
_CLOUDFLARE_PLAIN_BLOCK = re.compile(rb"error code: 10(?:0[5-9]|1[02]|20)\b")


def is_challenge(status: int, headers: Mapping[str, str], body: bytes) -> bool:
    """Whether a response is a bot wall. Header names must be in lower case."""
    for name, values in _HEADERS.items():
        if name in headers and headers[name].lower() in values:
            return True
    if status in _SUCCESSES:
        return _may_be_challenge(body) and _is_marked_interstitial(body)
    if status in _REFUSALS:
        return (
            "x-sucuri-block" in headers
            or _CLOUDFLARE_PLAIN_BLOCK.match(body) is not None
            or _is_marked_interstitial(body[: 4 * _MAX_SUCCESS_BYTES])
        )
    return False


def _may_be_challenge(body: bytes) -> bool:
    """Whether a page has a challenge's title, or none. This quickly rules out most pages."""
    if len(body) > _MAX_SUCCESS_BYTES:
        return False
    title = _TITLE.search(body, 0, _HEAD_BYTES)
    if title and title[1]:
        return _CHALLENGE_TITLE.match(title[1].lower()) is not None
    is_html = body[:64].lstrip().startswith(b"<")
    return is_html and len(body) <= 4 * _HEAD_BYTES and b"<a " not in body


def _is_marked_interstitial(body: bytes) -> bool:
    page = b" ".join(_QUOTED_CODE.sub(b"", body.lower()).split()).replace(b"> <", b"><")
    if page.count(b"<a ") > _MAX_LINKS:
        return False
    text = b" ".join(_MARKUP.sub(b" ", page).split())
    if len(text) > _MAX_TEXT_BYTES:
        return False
    if any(all(part in page for part in mark) for marks in _MARKS.values() for mark in marks):
        return True
    # A form that asks for a password or a message is the site's own, with a captcha in it.
    is_own_form = b"<textarea" in page or re.search(rb"type=.?(?:password|email)", page)
    has_captcha = any(word in page for word in _CAPTCHAS)
    return has_captcha and not is_own_form and _ASKS_FOR_PROOF.search(text) is not None
