"""Bot challenges and block pages, which must not be measured as if they were the site.

A vendor's header is proof. Otherwise a page must be an interstitial, with little text and few
links, and bear a mark that the vendor's passive script on an ordinary page does not. A mark in
its code counts in any language. Looser marks count only under a refusal or a challenge's title.
"""

import codecs
import re
from collections.abc import Mapping
from itertools import islice

_REFUSALS = frozenset({401, 403, 405, 429, 468, 503})  # 468 is SafeLine's
_SUCCESSES = frozenset({200, 202})
_MAX_SUCCESS_BYTES = 128 * 1024
_HEAD_BYTES = 4096
_MAX_TEXT_LENGTH = 2500
"""The most characters of text in a challenge. One with a mark in its code may have double."""
_MAX_LINKS = 10

_HEADERS = {
    "cf-mitigated": ("challenge",),
    "sg-captcha": ("challenge",),
    "x-amzn-waf-action": ("challenge", "captcha"),
    "x-vercel-mitigated": ("challenge", "deny"),
}
# Each is a word that is quick to look for, and what must follow it in a tag or a script.
_CODE_MARKS = {
    "Akamai": {b"sec-if-cpt-container": rb"", b"/_sec/verify?provider=interstitial": rb""},
    "Alibaba": {b"/_____tmd_____/punish": rb"", b"acw_sc__v2": rb".{0,400}location\.reload"},
    "Amazon": {b"/errors/validatecaptcha": rb""},
    "Anubis": {b"anubis_challenge": rb"[\"' >]", b"/.within.website/x/cmd/anubis/": rb""},
    "AWS WAF": {b"gokuprops": rb" ?= ?\{"},
    "Bunny": {b"/.bunny-shield/assets/": rb"[\w-]{0,20}challenge"},
    "Cloudflare": {b"_cf_chl_opt": rb" ?= ?\{"},
    "DataDome": {b"captcha-delivery.com/": rb"[ci]\.js|captcha/|interstitial/"},
    "DDoS-Guard": {b"/.well-known/ddos-guard/": rb"js-challenge|ddg-captcha"},
    "Fastly": {b"/_fs-ch-": rb"[\w-]{0,64}/(?:assets/|script\.js)"},
    "Hostinger": {b"/hcdn-cgi/jschallenge": rb""},
    "Imperva": {b"/_incapsula_resource?": rb"cwudnsai=|swudnsai="},
    "Imunify360": {b"wsidchk": rb""},
    "Kasada": {b"window.kpsdk": rb" ?= ?\{\}.{0,1000}/ips\.js"},
    "PerimeterX": {b"captcha.px-cdn.net/": rb"\w{1,32}/captcha\.js"},
    "Qrator": {b"/__qrator/": rb"qauth"},
    "SafeLine": {b"/.safeline/challenge/": rb"", b"safelinechallenge(": rb""},
    "SiteGround": {b"/.well-known/sgcaptcha/": rb""},
    "Sucuri": {b"sucuri_cloudproxy_js": rb""},
    "testcookie": {b"tohex(slowaes.decrypt(": rb""},
    "Vercel": {b"/.well-known/vercel/security/": rb"[\w/]{0,20}challenge"},
}
_CODE_PATTERNS = {
    word: re.compile(b"%s(?:%s)" % (re.escape(word), rest))
    for marks in _CODE_MARKS.values()
    for word, rest in marks.items()
}
# Every part of one of these must be in the page, in lower case.
_MARKS: dict[str, tuple[tuple[bytes, ...], ...]] = {
    "Akamai": (
        (b"access denied", b"permission to access", b"reference&#32;&#35;"),
        (b"access denied", b"permission to access", b"reference #"),
        (b"access denied", b"edgesuite"),
        (b"bm-verify=",),
        (b"/_sec/cp_challenge/", b"sec-cpt-if"),
        (b"/_sec/cp_challenge/", b"challenge validation"),
    ),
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
    "DataDome": ((b"captcha-delivery.com", b"var dd"),),
    "DDoS-Guard": ((b"<title>ddos-guard",),),
    "F5": ((b"bobcmn", b"support id"), (b"the requested url was rejected", b"support id")),
    "Fastly": ((b"/_fs-ch-", b"client challenge"),),
    "Imperva": (
        (b"incapsula incident id",),
        (b"/_incapsula_resource?", b"noindex", b"<body></body>"),
        (b"pardon our interruption", b"bot"),
    ),
    "PerimeterX": ((b"px-captcha",), (b"_pxappid", b"/captcha.js")),
    "Radware": ((b"<title>radware", b"perfdrive.com"), (b"<title>shieldsquare captcha",)),
    "Sucuri": ((b"sucuri website firewall", b"access denied"),),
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
    rb"|sucuri website|security check|challenge validation|(?:human|bot) verif|(?:ro)?bot check"
    rb"|verif(?:y|ying|ication)(?:\W*$| (?:that )?you| human| required)|client challenge"
    rb"|request rejected|radware|shieldsquare|robot or human"
    rb"|are you (?:a )?(?:human|robot|bot)|please (?:verify|wait)|checking your|captcha"
)
_TITLE = re.compile(rb"<(?:title|TITLE)[^<>]*>\s*+(?:&nbsp;)?([^<]{0,40})")
_QUOTED_CODE = re.compile(rb"<(code|pre)\b[^<>]*>[^<]*")
# A policy, a hint and a link name a vendor's address without loading anything from it.
_MENTION = re.compile(
    rb"<!--.*?(?:-->|\Z)|<a [^<>]*>|<(?:meta|link) (?=[^<>]*>)[^<>]*?"
    rb"(?:content-security-policy|preconnect|dns-prefetch|description)[^<>]*>",
    re.S,
)
_ANCHOR = re.compile(rb"<a ")
_FIELD = re.compile(rb"<(?:input|textarea|select)\b[^<>]*>")
_NOT_FILLED_IN = re.compile(rb"captcha|turnstile|type=.?(?:hidden|submit|button|checkbox)")
_MARKUP = re.compile(rb"<(script|style|svg)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.S)
_CLOUDFLARE_PLAIN_BLOCK = re.compile(rb"error code: 10(?:0[5-9]|1[02]|20)\b")


def is_challenge(status: int, headers: Mapping[str, str], body: bytes) -> bool:
    """Whether a response is a bot wall. Header names must be in lower case."""
    for name, values in _HEADERS.items():
        if name in headers and headers[name].lower() in values:
            return True
    if status in _SUCCESSES:
        return len(body) <= _MAX_SUCCESS_BYTES and _is_marked_interstitial(body, suspect=False)
    if status in _REFUSALS:
        return (
            "x-sucuri-block" in headers
            or _CLOUDFLARE_PLAIN_BLOCK.match(body) is not None
            or _is_marked_interstitial(body[: 4 * _MAX_SUCCESS_BYTES], suspect=True)
        )
    return False


def _has_challenge_title(body: bytes) -> bool:
    """Whether a page has a challenge's title, or is small and has neither a title nor a link."""
    title = _TITLE.search(body, 0, _HEAD_BYTES)
    if title and title[1]:
        return _CHALLENGE_TITLE.match(title[1].lower()) is not None
    return len(body) <= 4 * _HEAD_BYTES and b"<a " not in body


def _is_marked_interstitial(body: bytes, *, suspect: bool) -> bool:
    """Whether a page is a wall. `suspect` says that its status already speaks for that."""
    is_html = body[:256].removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"<")
    if not (suspect or is_html) or _has_many_links(body):
        return False  # most pages end here
    suspect, page = suspect or _has_challenge_title(body), body.lower()
    patterns = [pattern for word, pattern in _CODE_PATTERNS.items() if word in page]
    if not (suspect or patterns) or _has_many_links(page):
        return False
    page = _MENTION.sub(b"", b" ".join(_QUOTED_CODE.sub(b"", page).split())).replace(b"> <", b"><")
    text = b" ".join(_MARKUP.sub(b" ", page).split())
    if (length := len(text.decode(errors="replace"))) > 2 * _MAX_TEXT_LENGTH:
        return False
    code = b"".join(match[0] for match in _MARKUP.finditer(page))
    if any(pattern.search(code) for pattern in patterns):
        return True
    is_short = length <= _MAX_TEXT_LENGTH
    return suspect and is_short and (_has_loose_mark(page) or _is_bare_captcha(page, text))


def _has_many_links(page: bytes) -> bool:
    return any(islice(_ANCHOR.finditer(page), _MAX_LINKS, None))


def _has_loose_mark(page: bytes) -> bool:
    return any(all(part in page for part in mark) for marks in _MARKS.values() for mark in marks)


def _is_bare_captcha(page: bytes, text: bytes) -> bool:
    """Whether a page asks for a captcha alone. A form with other fields is the site's own."""
    return (
        any(word in page for word in _CAPTCHAS)
        and _ASKS_FOR_PROOF.search(text) is not None
        and all(map(_NOT_FILLED_IN.search, _FIELD.findall(page)))
    )
