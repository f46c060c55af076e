"""Reaches the banners in a page's frames and shadow roots, through the DevTools protocol."""

import asyncio
import json
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Self

from playwright.async_api import CDPSession, Error, Page

from crawlerlab.browser.consent.autoconsent import Autoconsent
from crawlerlab.browser.documents import MARK, evaluate

_MOVE_SECONDS = 0.05
_MAX_MOVES = 20


@cache
def _text_of(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


@dataclass(frozen=True)
class Handle:
    """An object in a page. Using it raises Playwright's `Error` once its document has gone."""

    session: CDPSession
    id: str

    async def value(self, expression: str, *arguments: object) -> Any:
        """Evaluate an expression, in which the object is `this` and the arguments are `given`."""
        return (await self._evaluate(expression, arguments, by_value=True)).get("value")

    async def handle(self, expression: str, *arguments: object) -> "Handle":
        found = await self._evaluate(expression, arguments, by_value=False)
        return Handle(self.session, found["objectId"])

    async def _evaluate(
        self, expression: str, arguments: tuple[object, ...], *, by_value: bool
    ) -> Any:
        call = {
            "objectId": self.id,
            "functionDeclaration": f"function (...given) {{ return {expression}{MARK}\n}}",
            "arguments": [
                {"objectId": each.id} if isinstance(each, Handle) else {"value": each}
                for each in arguments
            ],
            "awaitPromise": True,
            "returnByValue": by_value,
        }
        return _result(await self.session.send("Runtime.callFunctionOn", call))


def _result(answer: Mapping[str, Any]) -> Any:
    if "exceptionDetails" in answer:
        raise Error(answer["result"].get("description") or "A script raised an exception")
    return answer["result"]


@dataclass
class BannerFrame:
    """One document of a page, with what banner.js and rules.js have returned in it."""

    id: str
    is_top: bool
    finder: Handle
    rules: Handle | None = None


class BannerPage:
    """Follows the documents of a page as they come and go, while its banner is answered."""

    def __init__(self, page: Page, session: CDPSession, top_id: str, shown: asyncio.Event) -> None:
        self._shown = shown
        self._page = page
        self._session = session
        self._top_id = top_id
        self._contexts: dict[str, int] = {}  # by the frame's id
        self._frames: dict[int, BannerFrame] = {}
        session.on("Runtime.executionContextCreated", self._add_context)
        session.on("Runtime.executionContextsCleared", self._forget_contexts)

    @classmethod
    async def on(cls, page: Page, shown: asyncio.Event) -> Self:
        """Follow a page. Looking waits for `shown`, which is clear while a document loads."""
        session = await page.context.new_cdp_session(page)
        tree = await session.send("Page.getFrameTree")
        opened = cls(page, session, tree["frameTree"]["frame"]["id"], shown)
        await session.send("Runtime.enable")
        return opened

    async def close(self) -> None:
        await self._session.detach()

    def _add_context(self, event: Mapping[str, Any]) -> None:
        context = event["context"]
        if context.get("auxData", {}).get("isDefault"):
            self._contexts[context["auxData"]["frameId"]] = context["id"]

    def _forget_contexts(self, event: object) -> None:
        self._contexts.clear()
        self._frames.clear()

    async def frames(self) -> list[BannerFrame]:
        """List the documents that can be seen, the top one first. Raises `Error` if it has gone."""
        await self._shown.wait()
        if self._top_id not in self._contexts:
            raise Error("The page is between two documents")
        shown = [await self._frame(self._top_id, self._contexts[self._top_id])]
        for frame_id, context in list(self._contexts.items()):
            with suppress(Error):  # the frame has gone
                if frame_id != self._top_id and await self._is_shown(frame_id):
                    shown.append(await self._frame(frame_id, context))
        return shown

    async def _frame(self, frame_id: str, context: int) -> BannerFrame:
        if context not in self._frames:
            words = json.dumps(tomllib.loads(_text_of("words.toml")))
            call = f"{_text_of('banner.js')}({words})"
            found = _result(await evaluate(self._session, call, contextId=context))
            finder = Handle(self._session, found["objectId"])
            self._frames[context] = BannerFrame(frame_id, frame_id == self._top_id, finder)
        return self._frames[context]

    async def _is_shown(self, frame_id: str) -> bool:
        owner = await self._session.send("DOM.getFrameOwner", {"frameId": frame_id})
        element = await self._node(owner["backendNodeId"])
        test = "this.checkVisibility({visibilityProperty: true, opacityProperty: true})"
        return bool(await element.value(f"{test} && this.offsetWidth > 1 && this.offsetHeight > 1"))

    async def _node(self, node_id: int) -> Handle:
        found = await self._session.send("DOM.resolveNode", {"backendNodeId": node_id})
        return Handle(self._session, found["object"]["objectId"])

    async def open_closed_roots(self) -> None:
        """Show banner.js the closed shadow roots. This reads the whole DOM, so it is slow."""
        tree = await self._session.send("DOM.getDocument", {"depth": -1, "pierce": True})
        frames = {frame.id: frame for frame in await self.frames()}
        for frame_id, node_id in _closed_roots(tree["root"], self._top_id):
            if frame := frames.get(frame_id):
                await frame.finder.value("this.addClosedRoot(given[0])", await self._node(node_id))

    async def rules_in(self, frame: BannerFrame, autoconsent: Autoconsent, choice: str) -> Handle:
        if frame.rules is None:
            loaded = f"(module => {{ {autoconsent.source}\n return module.exports.default }})({{}})"
            rules = json.dumps(autoconsent.rules_for(choice, top=frame.is_top))
            arguments = f"{loaded}, JSON.parse(given[0]), given[1], this"
            frame.rules = await frame.finder.handle(
                f"(\n{_text_of('rules.js')})({arguments})", rules, choice
            )
        return frame.rules

    async def press(self, frame: BannerFrame, meaning: str) -> None:
        """Press a button with the mouse, or by script if something else lies on top of it."""
        button = await frame.finder.handle("this.button(given[0])", meaning)
        with suppress(Error):
            await self._session.send("DOM.scrollIntoViewIfNeeded", {"objectId": button.id})
            await self._move_to(button)
        if await button.value("this.matches(':hover')"):
            await self._page.mouse.down()
            await self._page.mouse.up()
        else:
            await button.value("this.click()")

    async def _move_to(self, button: Handle) -> None:
        """Put the pointer on a button, and follow it until the banner has slid into place."""
        before = None
        for _ in range(_MAX_MOVES):
            found = await self._session.send("DOM.getContentQuads", {"objectId": button.id})
            if not found["quads"] or found["quads"] == before:
                return
            corners, before = found["quads"][0], found["quads"]
            await self._page.mouse.move(sum(corners[::2]) / 4, sum(corners[1::2]) / 4)
            await asyncio.sleep(_MOVE_SECONDS)


def _closed_roots(document: Mapping[str, Any], top_id: str) -> Iterator[tuple[str, int]]:
    """Yield the frame's id and the node's id of each closed shadow root."""
    pending = [(top_id, document)]
    while pending:
        frame_id, node = pending.pop()
        if node.get("shadowRootType") == "closed":
            yield frame_id, node["backendNodeId"]
        pending += [
            (frame_id, n) for n in (*node.get("children", ()), *node.get("shadowRoots", ()))
        ]
        if "contentDocument" in node:
            pending.append((node["frameId"], node["contentDocument"]))
