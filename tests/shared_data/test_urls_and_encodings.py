"""The URL Standard's, the Public Suffix List's and html5lib's own cases."""

import json
import re

from w3lib.encoding import resolve_encoding

from crawlerlab.web.decoding import decode
from crawlerlab.web.domains import registrable_domain
from crawlerlab.web.urls import resolve


def test_urls(shared_data):
    cases = json.loads((shared_data / "url" / "urltestdata.json").read_text())
    cases = [case for case in cases if isinstance(case, dict)]
    different = [
        case["input"].partition(":")[0]
        for case in cases
        if resolve(case["input"], case["base"]) != (case.get("href", "").partition("#")[0] or None)
    ]
    assert len(cases) == 869
    # The standard has begun to escape a last space in an opaque path, and `^` in any path.
    # can-ada does neither yet. We add the second for http and https, the only schemes we fetch.
    assert different == ["non-special"] * 5 + ["foo", "wss"]


def test_registrable_domains(shared_data):
    lines = (shared_data / "psl" / "tests.txt").read_text().splitlines()
    cases = [line.split() for line in lines if line and not line.startswith("//")]
    assert len(cases) == 78
    assert [[host, registrable_domain(host) or "null"] for host, _ in cases] == cases


def test_encodings(shared_data):
    data = (shared_data / "encoding" / "tests1.dat").read_bytes()
    cases = re.findall(rb"#data\n(.*?)\n#encoding\n(\S+)", data, re.DOTALL)
    assert len(cases) == 59
    different = [
        body[:70]
        for body, name in cases
        if decode(body, None)[1] != resolve_encoding(name.decode())
    ]
    assert different == []
