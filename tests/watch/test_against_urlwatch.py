"""An imported job that is called exact alerts when urlwatch itself does, and only then."""

import json
from types import SimpleNamespace

import pytest
import yaml
from urlwatch.filters import FilterBase
from urlwatch.jobs import JobBase, UrlJob

from crawlerlab.watch.content import UnusableError
from crawlerlab.watch.content.reader import read_view
from crawlerlab.watch.content.view import Capture
from crawlerlab.watch.diff.comparison import compare
from crawlerlab.watch.importers import import_watches
from crawlerlab.watch.watchlist import load

PAGE = """<html><head><title>Shop</title><script>var t = 1;</script></head>
<body><nav class=menu><a href="/a">Menu</a></nav><!-- built 1 -->
<main id=main><p class=ad style="color:red">Ad 1</p> tail 1
<ul>
<li>Oak &amp; ash, 12 views</li>
<li>Elm</li>
</ul><p hidden>Secret</p>
<p>Updated Monday</p></main>
<table><tr><td>Visitors</td><td>70</td></tr></table></body></html>"""
FEED = """<?xml version="1.0" encoding="utf-8"?>
<feed xmlns:x="urn:x"><built>1</built>
<entry><title>
Oak table</title><x:left>3</x:left></entry>
<entry><title>Elm</title></entry></feed>"""
DATA = '{"built": 1, "items": [{"name": "Oak", "left": 3}, {"name": "Elm", "left": 70}]}'
EDITS = [
    *[("Oak", "Fir"), ("Oak", "oak"), ("Elm", "Elm "), ("Elm", "Elm\n\n"), ("1", "2"), ("3", "4")],
    *[("70", "71"), ("12", "13"), ("Ad 1", "Ad 2"), ("tail", "end"), ("Monday", "Friday")],
    *[("Menu", "List"), ("/a", "/b"), ("Secret", "Open"), ("Shop", "Store"), ("&amp;", "&#38;")],
    *[("t = 1", "t = 2"), ("<li>Elm", "<li class=x>Elm"), ("Updated", "Sold out"), (": ", ":")],
    (
        "<li>Oak &amp; ash, 12 views</li>\n<li>Elm</li>",
        "<li>Elm</li>\n<li>Oak &amp; ash, 12 views</li>",
    ),
    ("<li>Elm</li>", "<li>Elm</li>\n<li>Elm</li>"),
    ('"name": "Oak", "left": 3', '"left": 3, "name": "Oak"'),
]
FIRST = {
    "text/html": [
        *([], [{"css": "li"}], [{"css": 'table:contains("visitors")'}], [{"xpath": "//a/@href"}]),
        [{"css": {"selector": "main", "exclude": ".ad"}}],
        [{"css": {"selector": "li", "sort": True}}],
        [{"css": {"selector": "main *", "skip": 1, "maxitems": 2}}],
        [{"xpath": {"path": "//main//text()", "exclude": "//p"}}],
        [{"xpath": {"path": "//p | //a", "exclude": "//a/@href | //p/text()"}}],
        [{"css": "main"}, {"css": "li:first-child"}],
        *([{"element-by-id": "main"}], [{"element-by-class": "menu"}], [{"element-by-tag": "li"}]),
        [{"element-by-style": "color:red"}],
    ],
    "text/xml": [
        *([], ["pretty-xml"], [{"css": {"selector": "entry title", "method": "xml"}}]),
        [{"xpath": {"path": "//x:left", "method": "xml", "namespaces": {"x": "urn:x"}}}],
    ],
    "application/json": [
        *([], ["format-json"], [{"jq": ".items[] | .name"}], [{"jq": {"query": ".items[0]"}}]),
        [{"jq": ".missing.deeper"}],
    ],
}
THEN = [
    *([], ["html2text"], [{"html2text": "bs4"}], ["sort"], ["sha1sum"], ["striplines", "strip"]),
    *([{"grep": "^Oak"}], [{"grep": '"left":'}], ["html2text", {"grep": "Sold out"}]),
    ["html2text", {"grepi": {"re": "^Updated"}}, {"re.sub": r"\d+ views"}, "sort"],
    [{"re.sub": {"pattern": r"(\w)\w+", "repl": r"\1"}}, "reverse"],
    [{"re.findall": r"\d+"}, "remove-duplicate-lines"],
]


def theirs(filters, text):
    state = SimpleNamespace(job=UrlJob(url="http://a.localhost/"))
    for kind, options in FilterBase.normalize_filter_list(filters):
        text = FilterBase.process(kind, dict(options), state, text)
    return text.splitlines()  # what its diff compares


@pytest.mark.filterwarnings("ignore::bs4.XMLParsedAsHTMLWarning")
@pytest.mark.parametrize(
    ("media_type", "text"), list(zip(FIRST, (PAGE, FEED, DATA), strict=True)), ids=FIRST
)
def test_an_exact_job_alerts_when_urlwatch_does(tmp_path, media_type, text):
    chains = [first + then for first in FIRST[media_type] for then in THEN]
    jobs = [
        {"name": f"job {n}", "url": "http://a.localhost/", "filter": c}
        for n, c in enumerate(chains)
    ]
    (tmp_path / "urls.yaml").write_text(yaml.safe_dump_all(jobs))
    report = import_watches(tmp_path / "urls.yaml", tmp_path / "watches.toml")
    assert [line for line in report[: len(jobs)] if not line.startswith("exact")] == []
    alerts = []
    for chain, watch in zip(chains, load(tmp_path / "watches.toml").watches, strict=True):

        def ours(text, watch=watch):
            return read_view(Capture(watch.url, media_type, text.encode()), watch)

        their_old, our_old = theirs(chain, text), ours(text)
        for edited in {text.replace(*edit) for edit in EDITS} - {text}:
            try:
                expected = theirs(chain, edited) != their_old
            except ValueError:
                with pytest.raises(UnusableError):
                    ours(edited)
                continue
            change = compare(our_old, new := ours(edited), watch)
            assert bool(change and change.matters and new.digest != our_old.digest) == expected, (
                json.dumps(chain),
                edited,
            )
            alerts.append(expected)
    assert 0.1 < sum(alerts) / len(alerts) < 0.9


def test_every_key_of_urlwatch_is_carried_over_or_named(tmp_path):
    kinds = JobBase.__subclasses__.values()
    keys = {key for kind in kinds for key in kind.__optional__} | {"from_the_future"}
    carried = {"name": "name", "max_tries": "tries", "tags": "tags", "filter": "filters"}
    carried |= {"data": "body", "method": "method", "enabled": "paused", "cookies": "headers"}
    carried |= {"headers": "headers", "ignore_cached": "validators"}
    values = {"method": "POST", "enabled": False, "max_tries": 7, "filter": ["strip"]}
    values |= {"cookies": {"a": "b"}, "headers": {"A": "b"}}
    for key in keys:
        source, target = tmp_path / "urls.yaml", tmp_path / f"{key}.toml"
        source.write_text(yaml.safe_dump({"url": "http://a.localhost/", key: values.get(key, "x")}))
        line = import_watches(source, target)[0]
        assert f"\n{carried[key]} = " in target.read_text() if key in carried else key in line
