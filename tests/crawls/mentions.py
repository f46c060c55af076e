"""A site with one case for each way in which a URL can be mentioned.

A case is the folder `/name/`. It is solved when `/name/found` is visited, to which nothing else
leads. In the text of its files and headers, `@@` stands for the folder.
"""

from dataclasses import replace

from tests.support.sites import Answer, page, redirect

BROWSER = "browser"
"""Stands for the source of the cases that need no option."""

XHTML = 'xmlns="http://www.w3.org/1999/xhtml"'
SVG = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'

CASES = {}
"""The source and the files of each case, by its name."""


def case(source, name, index, files=None):
    assert name not in CASES
    CASES[name] = source, {"": index, **(files or {})}


def file(content_type, body, **more):
    return Answer(body, headers={"Content-Type": content_type}, **more)


def routes():
    found = {"/": page(*(f"/{name}/" for name in CASES))}
    for name, (_, files) in CASES.items():
        found[f"/{name}/found"] = page(body=name)
        for path, answer in files.items():
            found[f"/{name}/{path}"] = _in_folder(answer, f"/{name}/")
    return found


def _in_folder(answer, folder):
    if callable(answer):
        return answer
    answer = answer if isinstance(answer, Answer) else Answer(f"{answer}")
    body = answer.body.replace("@@", folder) if isinstance(answer.body, str) else answer.body
    headers = {
        name: value and value.replace("@@", folder) for name, value in answer.headers.items()
    }
    return replace(answer, body=body, headers=headers)


def _sheet(name, css, content_type="text/css"):
    sheet = {"css/a.css": file(content_type, css)}
    case("styles", name, '<link rel="stylesheet" href="css/a.css">', sheet)


_sheet("css-url", "a { background: URL( ../found ) }")
_sheet("css-escapes", r'@media print { a { cursor: url("../f\6f und"), auto } }')
_sheet("css-import", '@import "../found" screen;')
_sheet("css-font", "@font-face { src: local(a), url('../found') format('woff2') }")
_sheet("css-image-set", 'a { background: image-set("../found" type("image/png") 2x) }')
_sheet("css-map", "a{}\n/*# sourceMappingURL=../found */")
_sheet("css-mislabelled", "a { background: url(../found) }", "text/plain")
case("styles", "style-element", "<style>a { background: url(found) }</style>")
case("styles", "style-attribute", '<p style="background: url(&quot;found&quot;)">')
case("styles", "style-sheet", '<link rel="stylesheet" href="found">')

for _name, _value in {
    "Link": '<http://other.localhost>; rel=preconnect, <found>; title="a, b"; rel=preload',
    "Location": "found",
    "Content-Location": "@@found",
    "Refresh": "999; url='found'",
    "SourceMap": "found",
    "X-Pingback": "http://site.localhost:{port}@@found",
    "Content-Security-Policy": "img-src 'self'; report-uri @@found",
    "Reporting-Endpoints": 'default="@@found"',
    "Report-To": '{"group": "a", "endpoints": [{"url": "@@found"}]}',
    "X-Next-Page": "@@found",
}.items():
    case("headers", f"header-{_name.lower()}", Answer(_name, headers={_name: _value}))
case("headers", "error-header", Answer("", 500, {"Link": "<found>; rel=help"}))
case("headers", "error-body", Answer(page("found"), 403))
case("headers", "redirect-body", redirect("next", body=page("found")), {"next": "moved"})
case("headers", "redirect-header", redirect("next", headers={"Link": "<found>"}), {"next": "went"})

for _name, _html in {
    "comment-markup": '<!-- <a href="found">old</a> -->',
    "comment-conditional": '<!--[if lt IE 9]><script src="found"></script><![endif]-->',
    "template": '<template><template><tr><td><a href="found">row</a></template></template>',
    "script-template": '<script type="text/x-template"><a href="found">row</a></script>',
    "noscript": '<noscript><img src="found"></noscript>',
    "noframes": '<frameset><noframes><a href="found">plain</a></noframes></frameset>',
    "data-attribute": '<div data-next="@@found">',
    "data-url": '<div data-url="./found">',
    "hx-get": '<button hx-get="@@found">',
    "meta-content": '<meta property="og:url" content="http://site.localhost:{port}@@found">',
    "meta-late-refresh": '<meta http-equiv="refresh" content="3600; url=found">',
    "meta-policy": '<meta http-equiv="Content-Security-Policy" content="report-uri found">',
    "meta-task": '<meta name="msapplication-task" content="name=A;action-uri=@@found;b=c">',
    "doctype": '<!DOCTYPE html SYSTEM "found">',
    "instruction": '<?import namespace="a" implementation="found"?>',
    "manifest": '<html manifest="found">',
    "profile": '<head profile="found">',
    "background": '<table><tr><td background="found">',
    "cite": '<blockquote cite="found">',
    "longdesc": '<img longdesc="found">',
    "lowsrc": '<img lowsrc="found">',
    "dynsrc": '<img dynsrc="found">',
    "usemap": '<img usemap="found#map">',
    "ping": '<a href="#" ping="/ found">',
    "form-action": '<form method="post" action="found"></form>',
    "formaction": '<form><button formaction="found"></form>',
    "isindex": '<isindex action="found">',
    "codebase": '<object codebase="found">',
    "classid": '<object classid="found">',
    "archive": '<applet codebase="/" archive="@@found,@@found">',
    "applet-code": '<applet codebase="a" code="../found">',
    "param": '<object><param name="movie" value="./found"></object>',
    "bgsound": '<bgsound src="found">',
    "imagesrcset": '<link rel="preload" as="image" imagesrcset="found 2x">',
    "svg-image": '<svg><image xlink:href="found"/></svg>',
    "svg-use": '<svg><use href="found#icon"/></svg>',
    "image": '<img src="found">',
    "srcset": '<picture><source srcset="found 2x"></picture>',
    "poster": '<video poster="found">',
    "track": '<video><track src="found"></video>',
    "icon": '<link rel="icon" href="found">',
    "other-link": '<link rel="pingback" href="found">',
}.items():
    case("markup", _name, _html)

case("scripts", "script-file", '<script src="found"></script>')
case("api", "feed-link", '<link rel="alternate" type="application/rss+xml" href="found">')
