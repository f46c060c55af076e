"""A site with each kind of issue planted once, and its repaired twin."""

from random import Random

from tests.support.sites import Answer, redirect

ORIGIN = "https://site.localhost:{port}"


def prose(seed, words=150):
    chance = Random(seed)
    return " ".join(f"w{chance.randrange(5000)}" for _ in range(words))


def document(name, body="", head="", *, title=None, description=None, text=None):
    title = f"All about {name}" if title is None else title
    description = f"What {name} is" if description is None else description
    return (
        f'<!doctype html><html lang="en"><title>{title}</title>'
        f'<meta name="description" content="{description}">{head}'
        f'<nav><a href="/">Home</a> {prose("menu", 900)}</nav>'
        f'<h1 id="start">{name}</h1>{body}<p>{prose(name) if text is None else text}'
    )


def sitemap(*urls, root="urlset", entry="url"):
    entries = "".join(f"<{entry}><loc>{url}</loc></{entry}>" for url in urls)
    return Answer(f"<{root}>{entries}</{root}>", headers={"Content-Type": "application/xml"})


def planted(*, repaired):
    def either(wrong, right):
        return right if repaired else wrong

    def link(wrong, right):
        return f'<a href="{either(wrong, right)}">link</a>'

    def canonical(path):
        return f'<link rel="canonical" href="{path}">'

    def translation(language, path):
        return f'<link rel="alternate" hreflang="{language}" href="{path}">'

    noindex = '<meta name="robots" content="noindex">'
    picture = either("http://site.localhost:{port}/a.png", "/a.png")
    pages = {
        "broken": {"body": link("x/../gone#part", "/") * 2},
        "scheme": {"body": link("hhttps://example.org/#a", "mailto:a@example.org")},
        "mixed": {"body": f'<img src="{picture}" alt="">'},
        "canonical": {"head": canonical(either("/nowhere", "/canonical"))},
        "fragment": {"body": link("/broken#nope", "/broken#start")},
        "soft": either({"title": "Page not found", "text": "Sorry."}, {}),
        "chain": {"body": link("/first", "/")},
        "untitled": either({"title": " "}, {}),
        "same-title": either({"title": "All about soft-2"}, {}),
        "soft-2": {},
        "alt": {"body": f'<img src="a.png" {either("", "alt=Cat")}>'},
        "print": {"head": canonical(either("/copy", "/chain"))},
        "copy": {"head": canonical("/chain"), "text": prose("chain"), "title": "All about chain"},
        "english": {"head": translation("de", "/german") + either(translation("fr", "/fr"), "")},
        "german": {"head": either("", translation("en", "/english"))},
        "hidden": {"head": noindex, "description": ""},
        "moved": {"body": link("/old", "/alt")},
        "bare": either({"description": ""}, {}),
        "same-description": either({"description": "What alt is"}, {}),
        "nearly": either({"text": f"{prose('alt')} and a little more"}, {}),
        "status-codes": {"title": "404 Not Found", "text": prose("status", 400)},
    }
    menu = "".join(f'<a href="/{name}">{name}</a>' for name in [*pages, *either([], ["lonely"])])
    listed = ["", "lonely", *either(["hidden", "dropped"], [])]
    return {
        "/": document("home", menu),
        **{f"/{name}": document(name, **parts) for name, parts in pages.items()},
        "/lonely": document("lonely"),
        "/first": redirect("/second"),
        "/second": redirect("/"),
        "/old": redirect("/alt", 301),
        "/a.png": Answer(b"", headers={"Content-Type": "image/png"}),
        "/sitemap.xml": sitemap(*(f"{ORIGIN}/{name}" for name in listed)),
    }


EXPECTED = [
    ("broken_link", "/broken", "/gone#part"),
    ("bad_scheme", "/scheme", "hhttps://example.org/#a"),
    ("mixed_content", "/mixed", "http://site.localhost:{port}/a.png"),
    ("broken_canonical", "/canonical", "/nowhere"),
    ("missing_fragment", "/fragment", "/broken#nope"),
    ("soft_404", "/soft", "Page not found"),
    ("redirect_chain", "/chain", "/first → /second → /"),
    ("missing_title", "/untitled", ""),
    ("duplicate_title", "/same-title", "/soft-2"),
    ("missing_alt", "/alt", "/a.png"),
    ("canonical_chain", "/print", "/copy"),
    ("broken_hreflang", "/english", "/fr"),
    ("hreflang_not_returned", "/german", "/english"),
    ("broken_sitemap_entry", "/sitemap.xml", "/dropped"),
    ("noindex_in_sitemap", "/hidden", "/sitemap.xml"),
    ("orphan", "/lonely", "/sitemap.xml"),
    ("link_to_redirect", "/moved", "/old → /alt"),
    ("missing_description", "/bare", ""),
    ("duplicate_description", "/same-description", "/alt"),
    ("near_duplicate", "/nearly", "/alt"),
]
"""The issue, the page to repair and the detail, without the site's origin."""
