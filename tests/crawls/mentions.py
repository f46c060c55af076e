"""A site with one case for each way in which a URL can be mentioned.

A case is the folder `/name/`. It is solved when `/name/found` is visited, to which nothing else
leads. In the text of its files and headers, `@@` stands for the folder.
"""

import gzip
import io
import zipfile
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


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, body in files.items():
            archive.writestr(name, body)
    return buffer.getvalue()


def routes():
    found = {"/": page(*(f"/{name}/" for name in CASES))}
    found["/robots.txt"] = file("text/plain", "Allow: /robots-allow/found$\nSitemap: /map.xml")
    entry = "<url><loc>http://site.localhost:{port}/robots-sitemap/found</loc></url>"
    found["/map.xml"] = file("application/xml", f"<urlset>{entry}</urlset>")
    for name, (_, files) in CASES.items():
        found[f"/{name}/found"] = page(body=name)
        for path, answer in files.items():
            found[f"/{name}/{path}"] = _in_folder(answer, f"/{name}/")
    return found


def _in_folder(answer, folder):
    if callable(answer):
        return answer
    answer = answer if isinstance(answer, Answer) else Answer(answer)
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
_sheet("css-comment", "/* It was at @@found */")
case("styles", "style-data", '<link rel="stylesheet" href="data:text/css,@import%22@@found%22">')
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
    "Link-Template": '"found"; rel="item"',
    "Alternates": '{"found" 1.0 {type text/html}}',
    "Set-Cookie": "a=b; Path=@@found",
}.items():
    case("headers", f"header-{_name.lower()}", Answer(_name, headers={_name: _value}))
case("headers", "error-header", Answer("", 410, {"Link": "<found>; rel=help"}))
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
    "lazy-image": '<img data-src="found">',
    "meta-image": '<meta property="og:image" content="found">',
    "microdata": '<meta itemprop="url" content="found">',
    "rdfa": '<p resource="found" typeof="Person">',
    "svg-animation": '<svg><a><set attributeName="href" to="found"/></a></svg>',
    "comment-relative": "<!-- see ./found -->",
    "data-frame": '<iframe src="data:text/html,%3Ca href=@@found%3E"></iframe>',
    "other-link": '<link rel="pingback" href="found">',
}.items():
    case("markup", _name, _html)

case("markup", "comment-text", "<!-- moved to @@found -->")
case("markup", "data-json", """<div data-options='{"next": "@@found"}'>""")


def _linked(source, name, path, content_type, body):
    case(source, name, page(path), {path: file(content_type, body)})


def _script(name, code, files=None, content_type="text/javascript"):
    script = {"js/a.js": file(content_type, code), **(files or {})}
    case("scripts", name, '<script src="js/a.js"></script>', script)


case("scripts", "script-file", '<script src="found"></script>')
case("scripts", "script-inline", '<script>fetch("found")</script>')
case("scripts", "script-handler", """<p onclick="location.href = 'found'">""")
case("scripts", "script-url", """<a href="javascript:open(%27found%27)">""")
case("scripts", "script-data", '<script src="data:text/javascript,fetch(%22found%22)"></script>')
case("scripts", "script-binding", """<a [routerLink]="['@@found']">""")
case("scripts", "import-map", '<script type="importmap">{"imports": {"a": "@@found"}}</script>')
case(
    "scripts",
    "script-base",
    '<base href="a/b/"><script src="@@a.js"></script>',
    {"a.js": file("text/javascript", 'fetch("../../found")')},
)
_script("script-folded", 'const a = "fo"; x.open("GET", `${a}un` + "d")')
_script("script-string", 'const menu = ["@@found"]')
_script("script-markup", """document.write('<a href="found">')""")
_script("script-route", 'routes = [{path: "@@", children: [{path: "found", component: A}]}]')
_script("script-comment", "// It has moved to @@found.")
_script("script-call", 'fetch("found")')
_script("script-import", 'import "../found"')
_script("script-chain", 'import "./b.js"', {"js/b.js": file("text/javascript", 'fetch("found")')})
_script("script-mislabelled", 'fetch("found")', content_type="text/html")
_script(
    "script-map",
    "//# sourceMappingURL=a.js.map",
    {
        "js/a.js.map": file(
            "application/octet-stream",
            """{"version": 3, "sources": ["a.ts"], "sourcesContent": ["fetch('found')"]}""",
        )
    },
)

case("text", "visible-text", "<p>See http://site.localhost:{port}@@found.")
case("text", "title", "<title>@@found</title>")
case("text", "json-ld", '<script type="application/ld+json">{"url": "@@found"}</script>')
_linked("text", "plain-text", "a.txt", "text/plain", "It is at @@found, now.")
_linked("text", "csv", "a.csv", "text/csv", "1,@@found,2")
_linked("text", "dtd", "a", "application/xml", '<!DOCTYPE a SYSTEM "found"><a/>')
_linked("text", "json-markup", "a", "application/json", '{"a": "<a href=found>"}')
_linked("text", "markdown", "a.md", "text/markdown", "[Go](@@found)")
_linked("text", "ndjson", "a", "application/x-ndjson", '{}\n{"_links": {"a": {"href": "@@found"}}}')
_linked("text", "json", "a", "application/json", '{"next": "@@found"}')
_linked("text", "json-mislabelled", "a", "text/html", '{"next": "\\/json-mislabelled\\/found"}')
_linked("text", "xml", "a", "application/xml", "<a><b>@@found</b></a>")
case("text", "robots-allow", "Only robots.txt knows.")
case("text", "robots-sitemap", "Only the sitemap knows.")

_linked("documents", "gzip", "a.txt.gz", "application/gzip", gzip.compress(b"See /gzip/found"))
_linked("documents", "rtf", "a.rtf", "application/rtf", r"{\rtf1 See @@found.}")
_linked(
    "documents",
    "pdf",
    "a.pdf",
    "application/pdf",
    "%PDF-1.4\n1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj\n"
    "2 0 obj <</Type /Pages /Count 1 /Kids [3 0 R]>> endobj\n"
    "3 0 obj <</Type /Page /Annots [<</Subtype /Link /A <</S /URI /URI (found)>> >>]>> endobj\n"
    "trailer <</Root 1 0 R>>\nstartxref\n0\n%%EOF",
)
_linked("documents", "zip", "a.zip", "application/zip", zipped({"a.html": page("found")}))
_RELATIONS = '<Relationships><Relationship Target="found" TargetMode="External"/></Relationships>'
_WORD = zipped({"[Content_Types].xml": "", "word/_rels/document.xml.rels": _RELATIONS})
_linked("documents", "docx", "download", "application/octet-stream", _WORD)

_linked("api", "appcache", "a.appcache", "text/cache-manifest", "CACHE MANIFEST\nfound")
_linked(
    "api",
    "opensearch",
    "a.xml",
    "application/opensearchdescription+xml",
    '<OpenSearchDescription><Url template="found{startPage?}"/></OpenSearchDescription>',
)
_linked(
    "api",
    "openapi-yaml",
    "a.yaml",
    "application/yaml",
    "swagger: '2.0'\npaths:\n  @@found: {get: {}}",
)
_linked("api", "json-feed", "a", "application/feed+json", '{"items": [{"url": "found"}]}')
case("api", "feed-link", '<link rel="alternate" type="application/rss+xml" href="found">')
_linked(
    "api", "feed", "a", "text/xml", "<rss><channel><item><link>found</link></item></channel></rss>"
)
case(
    "api",
    "web-manifest",
    '<link rel="manifest" href="a">',
    {"a": file("application/manifest+json", '{"start_url": "found"}')},
)
_linked(
    "api",
    "openapi",
    "a",
    "application/json",
    '{"openapi": "3.1.0", "paths": {"@@found": {"get": {}}}}',
)

for _name, _html in {
    "inline-svg": '<svg><a xlink:href="found"><text>go</text></a></svg>',
    "srcdoc": '<iframe srcdoc="<a href=&quot;found&quot;>go</a>"></iframe>',
    "srcdoc-base": '<iframe srcdoc="<base href=a/b/><a href=../../found>go</a>"></iframe>',
    "shadow-open": '<p><template shadowrootmode="open"><a href="found">go</a></template>',
    "shadow-closed": '<div><template shadowrootmode="closed"><p><template shadowrootmode="open">'
    '<a href="found">go</a></template></p></template></div>',
    "frameset": '<frameset><frameset><frame src="found"></frameset></frameset>',
    "object-page": '<object data="found"></object>',
    "embed-page": '<embed type="text/html" src="found">',
    "base": '<base href="a/b/"><a href="../../found">go</a>',
    "refresh": '<meta http-equiv="refresh" content="0; url=found">',
}.items():
    case(BROWSER, _name, _html)
for _name, (_type, _xml) in {
    "svg": ("image/svg+xml", f'<svg {SVG}><style/><a xlink:href="found"><g/></a></svg>'),
    "svg-prefix": (
        "image/svg+xml",
        f'<svg {SVG.replace(":xlink=", ":l=")}><a l:href="found"/></svg>',
    ),
    "xhtml": (
        "application/xhtml+xml",
        f'<html {XHTML}><head><script/></head><body><a href="found">&#160;</a></body></html>',
    ),
    "xhtml-in-xml": (
        "application/xml",
        f'<book><a href="no"/><h:a {XHTML.replace("=", ":h=")} href="found">go</h:a></book>',
    ),
}.items():
    case(BROWSER, _name, file(_type, _xml))
