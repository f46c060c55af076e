"""Finds the code that each click would start, as ranges of the page's scripts."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from playwright.async_api import CDPSession, Error

from crawlerlab.browser.documents import evaluate
from crawlerlab.similarity import digest
from crawlerlab.web.execution import UNPLACED

_MAX_HANDLERS = 1_000
"""The most distinct handlers that are looked for on a page."""

# The events of a click bubble, so the listeners of the element's ancestors count too.
_LISTENER_TEXTS = """((selectors, limit) => {
  const texts = new Map();
  const numbers = selectors.map(selector => {
    const found = new Set();
    for (let node = document.querySelector(selector); node; node = node.parentNode) {
      const listeners = getEventListeners(node);
      for (const event of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"])
        for (const { listener } of listeners[event] ?? []) {
          const text = String(listener).toWellFormed();
          if (!texts.has(text) && texts.size < limit) texts.set(text, texts.size);
          if (texts.has(text)) found.add(texts.get(text));
        }
    }
    return [...found];
  });
  return [[...texts.keys()], numbers];
})"""


async def locate_handlers(
    session: CDPSession, scripts: Mapping[str, Mapping[str, Any]], selectors: list[str]
) -> bytes:
    """Return the feature `HANDLERS`. `scripts` holds V8's description of each script, by its id."""
    call = f"{_LISTENER_TEXTS}({json.dumps(selectors)}, {_MAX_HANDLERS})"
    answer = await evaluate(session, call, returnByValue=True, includeCommandLineAPI=True)
    texts, numbers = answer["result"].get("value") or ([], [])
    sources = {}
    for script_id, script in scripts.items() if texts else ():
        with suppress(Error):  # V8 drops a script that nothing refers to
            found = await session.send("Debugger.getScriptSource", {"scriptId": script_id})
            sources[script["hash"][:16]] = _utf16(found["scriptSource"])

    @cache
    def place(number: int) -> tuple[str, int, int]:
        text = _utf16(texts[number])
        for script in sorted(sources):
            if (start := sources[script].find(text)) >= 0:
                return script, start // 2, (start + len(text)) // 2
        return UNPLACED + digest(text).hex(), 0, len(text) // 2

    places = {s: sorted(map(place, own)) for s, own in zip(selectors, numbers, strict=False) if own}
    return json.dumps(places, separators=(",", ":")).encode()


def _utf16(text: str) -> bytes:
    """Encode a text in the units that V8's offsets count."""
    return text.encode("utf-16-le", "surrogatepass")
