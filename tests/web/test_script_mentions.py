import json

import pytest

from crawlerlab.web.calls import ApiCall
from crawlerlab.web.discovery import scripts, text


def requests(mentions):
    """Write each mention as `~` if it is a guess, its URL, and what it sends."""
    return [
        " ".join(filter(None, ["~" * m.guessed + (m.target or m.href), *call]))
        for m in mentions
        for call in [ApiCall.from_action(m.action) or ()]
    ]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("x = ['/a/b', 'c.php?d=1', '../e/f', 'api/g']", "~/a/b|~c.php?d=1|~../e/f|~api/g"),
        (r"x = '\/esc\x61ped\u002ehtml'", "~/escaped.html"),
        ("fetch('/a' + '/b' + `/${'c'}`)", "/a/b/c"),
        ("function f() { fetch(API.base + '/u') } const API = {base: 'v'}", "v/u"),
        ("const p = 'one'; function f(p) { fetch('/users/' + p) }", "~/users/1"),
        ("var u = 'a'; u += '.html'; location = u", "a.html"),
        ("fetch(`${base}/items/${id}?q=${q}`)", "~/items/1?q=1"),
        ("fetch('/find' + query); fetch(url); fetch('https://' + host + '.test/')", "~/find"),
        ("fetch(location.origin + '/own')", "/own"),
        ("x = ''.concat(base, '/users/').concat(id, '/posts')", "~/users/1/posts"),
        ("x = ['', 'joined', 'path'].join('/'); y = atob('L2NvZGVk')", "~/joined/path|~/coded"),
        ("fetch(ok ? '/yes' : '/no')", "~/yes|~/no"),
        (
            "fetch('/p', {method: 'put', body: JSON.stringify({a: 2, b})})",
            '/p PUT application/json {"a":2,"b":"1"}',
        ),
        ("fetch(new Request('/r', {method: 'DELETE'}))", "/r DELETE"),
        (
            "x.open('POST', 'save'); x.setRequestHeader('Content-Type', 'text/xml'); x.send('<a>')",
            "save POST text/xml <a>",
        ),
        ("$.post('p', {a: 'b c'})", "p POST application/x-www-form-urlencoded a=b+c"),
        ("$.ajax({url: 'g', data: {a: 1}}); $('#a').load('l.html #b')", "~g?a=1|~l.html"),
        (
            "const c = axios.create({baseURL: 'v1'}); c.patch('/me', {a: true})",
            'v1/me PATCH application/json {"a":true}',
        ),
        ("cache.delete('/kept'); $.get('key'); axios.delete('/gone')", "/gone DELETE|~/kept"),
        ("navigator.sendBeacon('b', 'hi')", "b POST text/plain hi"),
        ("new EventSource('e'); new Worker(new URL('w', import.meta.url))", "e|w"),
        ("navigator.serviceWorker.register('s'); importScripts('a', 'b')", "s|a|b"),
        (
            "import a from './a.js'; import 'vue'; export * from '/b'; import('./c')",
            "./a.js|/b|./c",
        ),
        ("window.open('w'); document.open('text/html'); location.replace('r')", "w|r"),
        ("a.href = 'h'; i.src = 'i.png'; f.action = 'edit'; a.href = 'mailto:a@b'", "h|i.png"),
        ("history.pushState({}, '', 'p'); a.setAttribute('href', 'q')", "p|q"),
        ("document.write('<a href=\"w?a=1&amp;b=' + b + '\">')", "~w?a=1&b=1"),
        ("setTimeout(\"location.href = 'later'\", 9)", "later"),
        (
            "r = [{path: 'shop', children: [{path: 'item/:id', component: A}]}, {path: 'x'}]",
            "~/shop|~/shop/item/1",
        ),
        ("Router.extend({routes: {'help/:topic(/:page)': 'help'}})", "~/help/1"),
        ("ui({spec: {swagger: '2.0', basePath: '/v', paths: {'/a': {put: {}}}}})", "~/v/a PUT"),
        ("grid({url: 'users/list', type: 'a/b'})", "~users/list"),
        ("x = [].concat('/one', '/two')", "~/one|~/two"),
        ("// see /old/page.\n/* https://a.test/b */", "~/old/page|~https://a.test/b"),
        ("//# sourceMappingURL=b.map\n//# sourceMappingURL=a.js.map", "a.js.map"),
        ("location = a ? 'b' : c || 'd'; opener.location = 'e'; job.location = 'f'", "b|d|e"),
        ("function go(p) { location = 'in/' + p } go('a'); go(b)", "in/a|~in/1"),
        ("const go = p => go('a') + open(p); go('b')", "a|b"),
        (
            "location = String.fromCharCode(97, 98); open('dc'.split('').reverse().join(''))",
            "ab|cd",
        ),
        ("p = ['a', 'b']; location = p[1]; location = 'xd'.replace('x', 'c')", "b|cd"),
        ("u = new URL('a', location.href); new URL('b', c); navigation.navigate('d')", "a|d"),
        ("new WebSocket(`wss://${location.host}/live`)", "~/live"),
        ("a.style.background = 'url(b)'; h('a', {href: 'cc'}); i.src = 'dd'", "~b|~cc|~dd"),
        ("""x = JSON.parse('{"a": "/b/c"}'); eval('op' + 'en("d")')""", "~/b/c|d"),
        ("s = 'open(`a`); eval(s)'; eval(s); open('b')", "b"),
        ("fetch('/before'); ) ] oops {{ ; fetch('/after')", "/before|/after"),
    ],
)
def test_a_script_names(source, expected):
    assert sorted(requests(scripts.mentions(source))) == sorted(expected.split("|"))


@pytest.mark.parametrize(
    "value",
    r"text/html application/ld+json application/vnd.api+json MM/dd/yyyy /yyyy /^a+$/ /ab/gi"
    r" lodash/fp Node.js div.item>a click.menu / // /> </div> 1/2 N/A Europe/Paris and/or"
    r" http://www.w3.org/2000/svg data:image/png;base64,AA http:// .json /* a.b.c /{a}/{b}".split(),
)
def test_a_string_is_no_url(value):
    assert list(scripts.mentions(f"x = {json.dumps(value)}")) == []


def test_the_names_of_modules_are_no_urls():
    source = "require('./a/b'); define(['../c'], f); m = {'./src/d.js': f}; s.split('/e/f')"
    assert list(scripts.mentions(source)) == []


def test_long_and_deep_expressions_are_read():
    source = f"a = 'x'; {'a = a + a;' * 99} b = {'[' * 3000}'/deep'{']' * 3000}; c = {'d+' * 3000}e"
    assert requests(scripts.mentions(source)) == ["~/deep"]


def test_a_source_map_gives_the_urls_of_the_sites_own_sources():
    inner = {
        "sources": ["app.ts", "node_modules/a.js", "absent.js"],
        "sourcesContent": ["import './b'; const n: number = 1; fetch('/own')", "'/lib'", None],
    }
    body = b")]}'\n" + json.dumps({"sections": [{"map": inner}]}).encode()
    assert requests(scripts.map_mentions(body)) == ["~/own"]


@pytest.mark.parametrize(
    ("prose", "expected"),
    [
        ("See http://a.test/b. (Or http://a.test/c_(d)).", "~http://a.test/b|~http://a.test/c_(d)"),
        ("<https://a.test/?q=1>, 'http://a.test/e'", "~https://a.test/?q=1|~http://a.test/e"),
        ("Disallow: /private/\nand/or 1/2 </b> /usr/bin/env", "~/private/"),
        ('[a](b.html "c") ![d](/e.png)\n[f]: /g/h\n', "b.html|/e.png|/g/h"),
    ],
)
def test_text_names(prose, expected):
    assert requests(text.mentions(prose)) == expected.split("|")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (rb'{"a": ["\/one", "text/html"], "imageUrl": "b/c"}', "~/one|~b/c"),
        (b'{"a": "/one"}\n{"a": "/two"}\n{"a": "/cut", "b', "~/one|~/two|~/cut"),
        (b'{"_links": {"a": {"href": "/hal"}, "b": {"href": "/t/{id}{?q}"}}}', "/hal|~/t/1"),
        (b'{"@context": "https://schema.org", "@id": "/thing"}', "~/thing"),
        (b'\xef\xbb\xbfcall({"html": "<a href=\\"/in\\">"});', "~/in"),
    ],
)
def test_json_names(body, expected):
    assert requests(text.json_mentions(body)) == expected.split("|")


def test_xml_names():
    body = b'<?xml-stylesheet href="s.xsl"?><a b="/one"><!-- /two --><c>/three?a=1&amp;b</c></a>'
    assert requests(text.xml_mentions(body)) == ["~s.xsl", "~/one", "~/two", "~/three?a=1&b"]


@pytest.mark.parametrize("body", ["", "-", "a b%20\né"])
def test_a_call_is_read_back_from_its_action(body):
    call = ApiCall("PUT", "text/plain", body)
    assert ApiCall.from_action(call.action) == call
    assert ApiCall.from_action("POST a=1") is None
