"""A slow and obvious link checker for a folder of files. It shares no code with the product."""

from functools import cache
from pathlib import Path
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

import html5lib

_OPENED = {"a": "href", "area": "href", "frame": "src", "iframe": "src"}
_LOADED = {"img": "src", "script": "src", "object": "data", "embed": "src", "form": "action"}


def _read(file, url):
    tree = html5lib.parse(file.read_bytes(), namespaceHTMLElements=False)
    names = {e.get("id") for e in tree.iter()} | {e.get("name") for e in tree.iter("a")}
    references = []
    for element in tree.iter():
        attribute = (_OPENED | _LOADED).get(element.tag)
        if element.tag == "link" and element.get("rel"):
            attribute = "href"
        if (href := element.get(attribute)) is not None:
            # A browser reads a backslash as a slash.
            target = urljoin(url, href.strip().replace("\\", "/"))
            references.append((element.tag in _OPENED, *urldefrag(target)))
    return names, references


def faults_of(root, start_url):
    """Return the (page, target) of each dead target and of each missing fragment, decoded."""

    def file_at(url):
        path = urlsplit(url).path
        file = Path(root, unquote(path).lstrip("/"))
        file = file / "index.html" if file.is_dir() else file
        return file if file.is_file() else None

    @cache
    def read(url):
        return _read(file_at(url), url)

    dead, missing, pages = set(), set(), [start_url]
    seen = {start_url}
    for page in pages:
        for is_opened, target, fragment in read(page)[1]:
            if urlsplit(target)[:2] != urlsplit(start_url)[:2]:
                continue
            if (file := file_at(target)) is None:
                dead.add((page, unquote(target)))
            elif is_opened and file.suffix == ".html":
                if target not in seen:
                    seen.add(target)
                    pages.append(target)
                is_top = unquote(fragment).lower() in {"", "top"}
                if not is_top and read(target)[0].isdisjoint({fragment, unquote(fragment)}):
                    missing.add((page, unquote(f"{target}#{fragment}")))
    return dead, missing
