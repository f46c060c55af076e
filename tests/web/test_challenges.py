"""The pages here are made up, around the marks that each vendor's pages bear."""

import pytest

from crawlerlab.web.challenges import is_challenge


def page(title, body):
    return f"<!doctype html><html><head><title>{title}</title></head><body>{body}</body></html>"


WIDGET = '<div class="g-recaptcha"></div>'
PASSIVE = '<script src="/cdn-cgi/challenge-platform/scripts/jsd/main.js"></script>'
CLOUDFLARE = page("Just a moment...", "<script>window._cf_chl_opt={}</script>")
IMPERVA = '<meta name="robots" content="noindex"><script src="/_Incapsula_Resource?a"></script>'
POLICY = "script-src ct.captcha-delivery.com/c.js; frame-src *.captcha-delivery.com"
WALLS = {
    "Cloudflare": (403, CLOUDFLARE),
    "Cloudflare 503": (503, CLOUDFLARE),
    "Cloudflare 200": (200, CLOUDFLARE),
    "Cloudflare block": (403, page("", "Sorry, you have been blocked. Cloudflare Ray ID: 1")),
    "Cloudflare plain": (403, "error code: 1020"),
    "AWS WAF": (202, page("", "<script>window.gokuProps={}</script>")),
    "Akamai": (403, page("Access Denied", "No permission to access it. Reference&#32;&#35;18")),
    "Akamai 200": (200, page("&nbsp;", '<meta http-equiv=refresh content="5;/?bm-verify=A">')),
    "DataDome": (403, page("a.example", '<script src="//ct.captcha-delivery.com/c.js"></script>')),
    "PerimeterX": (403, page("Access to this page has been denied", '<p id="px-captcha">')),
    "Imperva": (200, f"<html>\n<head>{IMPERVA}</head>\n<body>\n</body></html>"),
    "Anubis": (200, page("Making sure you&#39;re not a bot!", '<script id="anubis_challenge">')),
    "Sucuri": (200, page("You are being redirected...", "<script>sucuri_cloudproxy_js=1")),
    "Vercel": (429, page("Vercel Security Checkpoint", "")),
    "Anubis in German": (200, page("Dein Browser wird geprüft!", "<script id=anubis_challenge>")),
    "Anubis at length": (200, page("Проверка", "Почему? " * 400 + "<script id=anubis_challenge>")),
    "Fastly": (200, page("Client Challenge", '<link href="/_fs-ch-1T1w/assets/styles.css">')),
    "Fastly in French": (200, page("Défi", '<script src="/_fs-ch-1T1w/script.js?reload=true">')),
    "Cloudflare in Spanish": (200, page("Un momento…", "<script>window._cf_chl_opt = {}</script>")),
    "SiteGround": (202, '<meta http-equiv="refresh" content="0;/.well-known/sgcaptcha/?r=%2F">'),
    "Imunify360": (200, page("请稍候…", '<form id="wsidchk-form"></form>')),
    "Bunny": (200, page("Connecting", '<script src="/.bunny-shield/assets/shield-challenge.js">')),
    "Kasada": (429, page("", '<script>window.KPSDK={};</script><script src="/1/2/ips.js?a">')),
    "Qrator": (401, '<script src="/__qrator/qauth_utm.js"></script>'),
    "SafeLine": (468, page("", '<script src="/.safeline/challenge/v2/challenge.js"></script>')),
    "F5": (200, page("", '<script>window["bobcmn"]="1"</script><noscript>Your support ID is: 1')),
    "F5 block": (200, page("Request Rejected", "The requested URL was rejected. Support ID: 1")),
    "Radware": (200, page("Radware Captcha Page", '<script src="//cdn.perfdrive.com/a.js">')),
    "testcookie": (200, '<script>document.cookie="__test="+toHex(slowAES.decrypt(c,2,a,b))'),
    "Amazon": (200, page("Amazon.de", '<form action="/errors/validateCaptcha"><input name=f>')),
    "captcha": (200, page("Security check", f"Please verify you are\n a human {WIDGET}")),
    "captcha 429": (429, page("Shop", f"Confirm you’re not a robot {WIDGET}")),
}
ORDINARY = {
    "widget": (200, page("Contact", f"Verify you are human {WIDGET}")),
    "login": (403, page("Log in", f"<input type=password> Verify you are human {WIDGET}")),
    "certificate": (200, page("Verify a certificate", f"Confirm you are human {WIDGET}")),
    "own form": (200, page("Verification", f"<input name=serial> Are you human? {WIDGET}")),
    "policy": (200, page("", f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">')),
    "hint": (200, page("", '<link rel=preconnect href="https://geo.captcha-delivery.com">')),
    "link": (200, page("Notes", '<a href="https://a.example/.well-known/sgcaptcha/">wall</a>')),
    "prose": (200, page("Notes", "Its files are under /.within.website/x/cmd/anubis/ there.")),
    "test for a wall": (200, page("Shop", "<script>if (window._cf_chl_opt) stop()</script>")),
    "embedded Fastly": (200, page("Log in", '<script src="/_fs-ch-1T1w/challenge.js"></script>')),
    "passive Kasada": (200, page("", '<script>window.KPSDK={}</script><script src="/1/p.js">')),
    "passive F5": (200, page("", '<script>window["bobcmn"]="1"</script><div id=app>')),
    "passive Akamai": (200, page("", '<script src="/_sec/cp_challenge/sec-cpt-4.js"></script>')),
    "passive script": (200, page("Home", PASSIVE)),
    "passive script, no title": (200, page("", PASSIVE)),
    "passive script, 403": (403, page("Forbidden", PASSIVE)),
    "passive Imperva": (200, page("", f"{IMPERVA}<p>Welcome")),
    "article": (200, page("Just a moment", "It sets _cf_chl_opt. " + "More words. " * 300)),
    "note": (200, page("Just a moment", "It sets <code>_cf_chl_opt</code>.")),
    "index": (200, page("Captcha", "Are you human?" + '<a href="/">post</a>' * 20)),
    "script": (200, "if (window._cf_chl_opt) {}"),
    "origin down": (503, page("Error", '<div id="cf-error-details">Cloudflare Ray ID: 1')),
    "maintenance": (503, page("Just a moment", "Back soon")),
    "rate limit": (429, "Too Many Requests"),
    "forbidden": (403, page("Access Denied", "You don't have permission to access this.")),
    "not found": (404, CLOUDFLARE),
    "empty": (200, ""),
}


@pytest.mark.parametrize("name", WALLS | ORDINARY)
def test_pages(name):
    status, body = (WALLS | ORDINARY)[name]
    assert is_challenge(status, {"server": "cloudflare"}, body.encode()) == (name in WALLS)


@pytest.mark.parametrize(
    "name", ["cf-mitigated", "sg-captcha", "x-amzn-waf-action", "x-vercel-mitigated"]
)
def test_a_vendors_header_needs_no_body(name):
    assert is_challenge(202, {name: "challenge"}, b"")
