"""Finds which of a page's scripts and stylesheets are protected by Subresource Integrity."""

import json
import re

from crawlerlab.web.page import Page
from crawlerlab.web.scripts import is_run
from crawlerlab.web.urls import is_web, resolve

INTEGRITY = "integrity"
"""The feature that holds JSON of [URL, kind, whether it is protected], for each such element."""

# A browser checks nothing unless the attribute names one of these algorithms.
_HASH = re.compile(r"(?:^|\s)sha(?:256|384|512)-\S")


def describe_integrity(page: Page) -> bytes:
    found = []
    for node in page.tree.css("script[src], link[href][rel~=stylesheet i]"):
        attributes, is_script = node.attributes, node.tag == "script"
        written = attributes["src" if is_script else "href"]
        url = written and resolve(written, page.base_url, page.encoding)
        if url and is_web(url) and (not is_script or is_run(attributes)):
            is_protected = _HASH.search(attributes.get("integrity") or "") is not None
            found.append((url, "script" if is_script else "stylesheet", is_protected))
    return json.dumps(found, separators=(",", ":")).encode()
