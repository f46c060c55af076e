"""Extends `novelty` from links to forms, resources, guesses and events. See docs/explorer.md.

Whatever is not a link to a page is filed in one more tree, first by its kind of action and then by
its shape. So a kind that does not pay soon sinks as a whole, and each shape is tried about once.
"""

import re
from collections.abc import Hashable
from random import Random

from crawlerlab.frontier.second_look import is_accepted_write
from crawlerlab.frontier.strategies.novelty import Novelty
from crawlerlab.frontier.strategies.novelty.traits import News, path_words, without_numbers
from crawlerlab.frontier.strategies.novelty.tree import FiledLink, WordNode
from crawlerlab.frontier.visits import Settled
from crawlerlab.policy import Policy
from crawlerlab.web.controls import control_of
from crawlerlab.web.form_fields import DESTROYS
from crawlerlab.web.forms import Submission, attempt_of
from crawlerlab.web.links import LOOK_AGAIN, Link
from crawlerlab.web.urls import path_of, target_of

_PAGE_KINDS = frozenset({"a", "area", "frame", "iframe", "entry", "start", "sitemap"})
_INERT = frozenset(
    "apng avif bmp eot flac gif ico jpeg jpg mov mp3 mp4 ogg otf png svg ttf wav webm webp woff"
    " woff2".split()
)
_READABLE = frozenset("css js json map mjs pdf txt webmanifest xml".split())
_PASSWORD = re.compile(r"pass|pwd", re.I)

# As in `novelty`, scores are logarithms.
_SHAPE_AGAIN = -1.5
_LAST = -50.0
_PRIORS = {"inert": -3.0, "file": -1.0, LOOK_AGAIN: -1.0}
_ACCEPTED_REWARD = 0.6


class Explorer(Novelty):
    """A bandit over kinds of action, and over the shapes within each kind."""

    def __init__(self, policy: Policy, random: Random) -> None:
        super().__init__(policy, random)
        self._actions = WordNode()
        self._logs_in = bool(policy.login or policy.storage_state or policy.cookies)
        self._priors: dict[FiledLink, float] = {}

    def _file(self, entry: FiledLink, place: Hashable) -> None:
        link = entry.candidate.link
        if (shape := shape_of(link)) is None:
            super()._file(entry, place)
            return
        entry.place = self._actions.file_link(shape, entry)
        entry.related = [entry.family]
        self._priors[entry] = _LAST if self._is_risky(link) else _PRIORS.get(shape[0], 0)

    def _is_risky(self, link: Link) -> bool:
        """Tell whether an action may take away what is left to find, or end the session."""
        if not link.action or link.kind == LOOK_AGAIN:
            return False
        changes_login = self._logs_in and any(map(_PASSWORD.search, _field_names(link)))
        return bool(changes_login or DESTROYS.search(link.text) or "CALL DELETE" in link.action)

    def _scores(self, entry: FiledLink) -> list[tuple[WordNode, float]]:
        scores = super()._scores(entry)
        if (prior := self._priors.get(entry)) is None:
            return scores
        return [(node, s + prior + _SHAPE_AGAIN * entry.family.visits) for node, s in scores]

    def _reward(self, settled: Settled, news: News, parameter_names: int) -> float:
        news_reward = news.reward(parameter_names)
        if is_accepted_write(settled) and settled.observation.hops:
            return max(news_reward, _ACCEPTED_REWARD)
        return news_reward


def shape_of(link: Link) -> tuple[str, ...] | None:
    """Return a link's kind of action and then its shape, or None for a plain link to a page."""
    url = link.url or ""
    path = "/".join(path_words(url))
    if link.kind == "form":
        kind = "retry" if attempt_of(link.action) else "post" if link.action else "search"
        return kind, f"{path} {' '.join(_field_names(link))}", without_numbers(link.text)
    if control := control_of(link):
        return control.event, control.family, control.key
    if link.kind == "click" and link.action:
        return "click", without_numbers(link.text), path
    if link.action:
        return link.kind, path, " ".join(link.action.split()[:2]) * (link.kind != LOOK_AGAIN)
    folder, _, name = path_of(url).lower().rpartition("/")
    extension = name.rpartition(".")[2] if "." in name else ""
    if extension in _INERT or extension in _READABLE:
        kind = "inert" if extension in _INERT else "file"
        return kind, extension, without_numbers(folder), name
    if link.kind in _PAGE_KINDS:
        return None
    return link.kind, path, " ".join(_field_names(link))


def _field_names(link: Link) -> list[str]:
    """List the names that a link sends, in its query and in its body."""
    names = [
        pair.partition("=")[0] for pair in target_of(link.url or "").partition("?")[2].split("&")
    ]
    if link.kind == "form" and link.action:
        names += [field.name for field in Submission.from_link(link).fields]
    return sorted({without_numbers(name) for name in names if name})
