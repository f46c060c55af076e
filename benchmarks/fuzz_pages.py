"""The fuzz target for pages: from markup, through a worker, to a settled observation."""

import json
from functools import cache
from random import Random

from crawlerlab.errors import InputError
from crawlerlab.frontier.frontier import Frontier, checked, make_observer
from crawlerlab.frontier.isolated_observer import IsolatedObserver
from crawlerlab.frontier.observation import HttpResponse
from crawlerlab.frontier.site_inputs import SiteInputs
from crawlerlab.frontier.strategies import STRATEGIES
from crawlerlab.frontier.vocabulary import ERRORS
from crawlerlab.isolation import pool
from crawlerlab.isolation.worker import WorkLimits
from crawlerlab.policy import Policy, make_policy
from crawlerlab.similarity import MEASURES
from crawlerlab.web import limits

URL = "https://www.example.org/a/b"
LIMITS = WorkLimits(cpu_seconds=1)
"""A fifth of the usual time, so that more cases are run, and more of them are ended."""

EXAMPLES = [
    b'<!DOCTYPE html PUBLIC "-//W3C//DTD HTML 4.01//EN" "a.dtd"><html lang=en><meta charset=utf-8>'
    b'<base href="/c/"><title>Solar power</title><meta name=robots content="index, nofollow">'
    b'<meta http-equiv=refresh content="5; url=\'/next\'"><link rel="canonical" href="?a=1#b">'
    b'<link rel=alternate hreflang=de href="//b\xc3\xbccher.example:81/"><h1 id=top>Power</h1>',
    b'<ul><li><a href="../d?e=%zz" rel=next>solar <b>panels</b></a><li><a href="#top">up</a></ul>'
    b'<img src=a.png srcset="b.png 2x, c,d.png 100w" alt="x"><iframe src="javascript:0"></iframe>'
    b"<table><tr><td><font>x<td><p>y</table><svg><title>t</title><a href=s><path d=1 /></a></svg>",
    b'<form id=f method=post action="/send" enctype="multipart/form-data" accept-charset=latin1>'
    b'<input type=hidden name=token value=1><input name=n type=number min=1 max=9 step="0.5">'
    b'<input name=p pattern="[a-z]+" minlength=3 maxlength=8 required><input type=date name=d>'
    b"<select name=s multiple><optgroup><option selected>a<option value=b></select>"
    b"<textarea name=t>x</textarea><button formaction=/b name=go>Go</button></form>"
    b"<form><fieldset disabled><input type=radio name=r></fieldset><input type=image name=i>",
    b'<script src="data:text/javascript;base64,YQ=="></script><script>go("/api/x")</script>'
    b'<script type="application/ld+json">{"@type": "Product", "url": "/p"}</script>'
    b"<style>p { background: url(/e.png) }</style><template><a href=t></a></template>"
    b'<noscript><img src=n></noscript><div onclick="f()" class="a b"><math><mi>x</math></div>',
    '<?xml version="1.0"?><html><title>日本語</title><a href="/é?é">é</a>'.encode("utf-16"),
    '<meta charset=shift_jis><frameset><frame src="/?日本"></frameset>'.encode("shift_jis"),
]
WORDS = [
    *b"""<div> </div> <p> </p> <b> </b> <a> <object> <table> <td> <select> <option> <template> <svg>
    <title> <!-- --> <![CDATA[ <plaintext> <form> </form> <frameset> <nobr> <selectedcontent>
    &#xD800; &#0; &amp http://[ :99999 charset=utf-7 charset=idna charset=base64""".split(),
    *(
        b"<a href=x>",
        b"<b a=1>",
        b"<input name=a>",
        b" a=b",
        b" form=f",
        b"<!DOCTYPE a SYSTEM 'b'>",
    ),
]
_CHARSETS = "utf-8 utf-8 latin1 utf-16 gb18030 iso-2022-jp utf-7 unicode_escape rot13 none".split()


@cache
def _setting(similarity: str, strategy: str, options: tuple[str, ...]):
    given = {"similarity": similarity, "strategy": strategy, "topic": "solar power", "url": URL}
    given |= {"robots": "ignore", **dict(option.split("=") for option in options)}
    try:
        policy = checked(make_policy(given))
    except InputError:  # the measure needs a browser, or an extra
        policy = checked(Policy(robots="ignore"))
    return policy, IsolatedObserver(make_observer(policy))


def read_page(data: bytes, random: Random) -> None:
    options = random.choice(((), ("forms=all", "allow_changes=true", "audit=true")))
    policy, observer = _setting(random.choice([*MEASURES]), random.choice([*STRATEGIES]), options)
    charset = f"; charset={random.choice(_CHARSETS)}" if random.random() < 0.3 else ""
    response = HttpResponse(URL, 200, {"content-type": f"text/html{charset}"}, data)
    usual, pool.limits = pool.limits, LIMITS
    try:
        found = observer.observe_blocking(response)
    finally:
        pool.limits = usual
    assert found.is_page or found.error in ERRORS
    assert "crashed" not in (found.detail or "")
    assert (found.elements or 0) <= limits.MAX_ELEMENTS
    assert (found.tree_depth or 0) <= limits.MAX_NESTING
    assert len({script.url for script in found.scripts}) <= limits.MAX_SCRIPTS
    assert sum(link.kind == "a" for link in found.links) <= limits.MAX_LINKS
    texts = [found.title, list(found.links), found.scripts, response.refresh_url]
    json.dumps(texts, ensure_ascii=False).encode()  # SQLite refuses half a surrogate pair too
    frontier = Frontier(policy, URL, SiteInputs())
    next(frontier.steps())
    frontier.settle(found)
    next(frontier.steps(), None)
