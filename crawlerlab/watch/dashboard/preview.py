"""Gets a page for the form's preview, through a process that fetches it as a check would."""

import json
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crawlerlab.watch.content import UnusableError
from crawlerlab.watch.content.view import Capture
from crawlerlab.watch.dashboard.context import CRAWL, cause_of_failure
from crawlerlab.watch.editing import ListEditor
from crawlerlab.watch.options import Watch

_PAGES_KEPT = 4
_KEPT_SECONDS = 600
_LONGEST_LOAD_SECONDS = 90


@dataclass(frozen=True)
class LoadedPage:
    capture: Capture
    loaded_at: float
    picture: dict[str, Any] | None = None
    """This holds a PNG as a data URL, its size, and the box and selector of each element."""


class PageLoader:
    """Loads one page at a time, and keeps the last few for the keystrokes that follow."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._arguments = arguments
        self._pages: dict[str, LoadedPage] = {}
        self._turn = threading.Lock()

    def known(self, watch: Watch) -> LoadedPage | None:
        page = self._pages.get(watch.source)
        return page if page and time.monotonic() - page.loaded_at < _KEPT_SECONDS else None

    def load(
        self, watch: Watch, keys: Mapping[str, Any], *, again: bool, with_picture: bool
    ) -> LoadedPage:
        """Fetch the page of the watch that `keys` describe, unless it is known already."""
        with self._turn:
            page = self.known(watch)
            if again or not page or (with_picture and not page.picture):
                page = self._fetch(keys, with_picture)
                self._pages.pop(watch.source, None)
                self._pages[watch.source] = page
                if len(self._pages) > _PAGES_KEPT:
                    del self._pages[next(iter(self._pages))]
            return page

    def _fetch(self, keys: Mapping[str, Any], with_picture: bool) -> LoadedPage:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            editor = ListEditor(folder / "watches.toml")
            editor.add({key: value for key, value in keys.items() if key != "notify"})
            editor.save()
            command = [*CRAWL, "picture" if with_picture else "preview", *self._arguments]
            command += ["-s", "SPIDER_MODULES=crawlerlab.preview"]
            command += ["-a", f"watches={folder / 'watches.toml'}"]
            try:
                done = subprocess.run(command, capture_output=True, timeout=_LONGEST_LOAD_SECONDS)
            except subprocess.TimeoutExpired:
                raise UnusableError("the page took too long to load") from None
            if done.returncode:
                output = done.stderr.decode(errors="replace")
                raise UnusableError(cause_of_failure(output, done.returncode).rstrip("."))
            page = json.loads((folder / "page.json").read_bytes())
            capture = Capture(page["url"], page["content_type"], (folder / "body").read_bytes())
            return LoadedPage(capture, time.monotonic(), page["picture"])
