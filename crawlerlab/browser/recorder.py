"""Records the scripts that a tab really runs, and the windows that it tries to open."""

import asyncio
from collections.abc import Mapping
from typing import Any

from playwright.async_api import CDPSession

from crawlerlab.browser.documents import KEY
from crawlerlab.browser.handlers import locate_handlers
from crawlerlab.browser.interceptor import is_script
from crawlerlab.browser.process import quietly, subscribe
from crawlerlab.browser.requests import LoggedRequest, RequestLog
from crawlerlab.frontier.rules import Scope
from crawlerlab.web.execution import Range, encode_execution, executed_ranges
from crawlerlab.web.limits import MAX_SCRIPTS
from crawlerlab.web.scripts import Script, hash_script
from crawlerlab.web.urls import is_web, resolve

_KNOWN_SOURCES = 5_000
_UNKNOWN = Script(None, None, None, False)


class Recorder:
    """Follows the scripts that V8 parses in one tab, a visit at a time."""

    def __init__(self, session: CDPSession, log: RequestLog, fetched: Mapping[str, Script]) -> None:
        """`fetched` holds the hashes of the scripts that came over the wire, by URL."""
        self._session = session
        self._log = log
        self._fetched = fetched
        self._sources: dict[str, Script] = {}  # by V8's hash
        self.begin()
        subscribe(session, "Page.windowOpen", lambda event: self.windows.append(event["url"]))
        subscribe(session, "Debugger.scriptParsed", self._parsed)

    def begin(self) -> None:
        self.recording = False
        """Set from the arrival of a document until its snapshot."""
        self.windows: list[str] = []
        self.redirects: dict[str, str] = {}
        """Where the scripts that `scripts` has listed ended, if they were redirected."""
        self._parsed_scripts: dict[str, Mapping[str, Any]] = {}
        self._lookups: dict[str, asyncio.Task[bool]] = {}
        if len(self._sources) > _KNOWN_SOURCES:
            self._sources.clear()

    def _parsed(self, event: Mapping[str, Any]) -> None:
        name = event.get("embedderName", "")
        in_page = event.get("executionContextAuxData", {}).get("isDefault")
        ours = event["url"] == KEY or name.startswith("chrome")
        if not (self.recording and in_page and event.get("length")) or ours:
            return
        if len(self._parsed_scripts) < MAX_SCRIPTS:
            self._parsed_scripts[event["scriptId"]] = event
            known = event["hash"] in self._sources or event["hash"] in self._lookups
            if not known and resolve(name) not in self._fetched:
                # At once, since a navigation takes the source with it.
                self._lookups[event["hash"]] = asyncio.create_task(quietly(self._look_up(event)))

    async def _look_up(self, event: Mapping[str, Any]) -> None:
        found = await self._session.send(
            "Debugger.getScriptSource", {"scriptId": event["scriptId"]}
        )
        source = found["scriptSource"].encode(errors="replace")
        self._sources[event["hash"]] = hash_script(None, source)

    async def stop(self) -> None:
        self.recording = False
        await asyncio.gather(*self._lookups.values())

    def scripts(self, scope: Scope) -> list[Script]:
        """List inline scripts as they ran, then external ones by URL, since their order varies."""
        redirected = {each.previous for each in self._log.entries}
        ends = [each for each in self._log.entries if each not in redirected and not each.blocked]
        asked = {hop.url: end for end in ends if end.kind == "script" for hop in _hops(end)}
        inline, external = [], []
        for event in self._parsed_scripts.values():
            url = resolve(event.get("embedderName", ""))
            source = self._sources.get(event["hash"], _UNKNOWN)
            if url in asked:
                external.append(self._external(asked[url], source, scope))
            elif source.sha512:
                frame = self._log.frames.get(event["executionContextAuxData"].get("frameId"), "")
                script = source._replace(third_party=is_web(frame) and not scope.owns(frame))
                inline.append((frame, script))
        for end in ends:
            in_worker = is_script(end) and not end.answered_in_page
            failed = end.kind == "script" and (end.error or (end.status or 400) >= 400)
            if failed or in_worker:
                script = self._external(end, _UNKNOWN, scope)
                script = script._replace(sha512=None, bytes=None) if failed else script
                external += [] if in_worker and script in external else [script]
        inline.sort(key=lambda pair: pair[0])
        return [script for _, script in inline] + sorted(external, key=lambda each: each.url or "")

    def _external(self, end: LoggedRequest, source: Script, scope: Scope) -> Script:
        """Describe a script by the URL that was asked for, and its party by its final URL."""
        url, final_url = _hops(end)[0].url, end.final_url or end.url
        if final_url != url:
            self.redirects[url] = final_url
        script = self._fetched.get(final_url, source)
        return script._replace(url=url, third_party=not scope.owns(final_url))

    async def execution(self) -> bytes:
        """Return the code that has run since the last call, and reset V8's counts."""
        ranges: dict[str, list[Range]] = {}
        for script in (await self._session.send("Profiler.takePreciseCoverage"))["result"]:
            if event := self._parsed_scripts.get(script["scriptId"]):
                ranges.setdefault(event["hash"][:16], []).extend(
                    executed_ranges(
                        (block["startOffset"], block["endOffset"], block["count"] > 0)
                        for function in script["functions"]
                        for block in function["ranges"]
                    )
                )
        return encode_execution(ranges)

    async def handlers(self, selectors: list[str]) -> bytes:
        return await locate_handlers(self._session, self._parsed_scripts, selectors)


def _hops(end: LoggedRequest) -> list[LoggedRequest]:
    return [*_hops(end.previous), end] if end.previous else [end]
