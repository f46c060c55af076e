"""Extends `novelty` from links to forms, resources, guesses and events. See docs/explorer.md.

Whatever is not a link to a page is filed in one more tree, first by its kind of action and then by
its shape. So a kind that does not pay soon sinks as a whole, and each shape is tried about once.
"""

import math
import re
from collections import Counter, deque
from collections.abc import Hashable
from random import Random

from crawlerlab.frontier.second_look import is_accepted_write
from crawlerlab.frontier.strategies.novelty import Novelty
from crawlerlab.frontier.strategies.novelty.traits import News, path_words, without_numbers
from crawlerlab.frontier.strategies.novelty.tree import FiledLink, WordNode
from crawlerlab.frontier.visits import Candidate, Settled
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

_LIKE_FIELDS = 0.6
_REMEMBERED_FORMS = 100

# As in `novelty`, scores are logarithms.
_SAME_AGAIN = -2.5
_SHAPE_AGAIN = -0.7
_TEXT_AGAIN = -1.0
_PARAMETER = -0.3
_LAST = -50.0
_PRIORS = {
    "inert": -4.0,
    "file": -2.5,
    "script": -2.5,
    LOOK_AGAIN: -3.5,
    "search": -0.5,
    "post": 0.4,
}
_ACCEPTED_REWARD = 0.6
_GUESS = -0.7
_NEW_PATH = 0.0


class Explorer(Novelty):
    """A bandit over kinds of action, and over the shapes within each kind."""

    def __init__(self, policy: Policy, random: Random) -> None:
        super().__init__(policy, random)
        self._actions = WordNode()
        self._logs_in = bool(policy.login or policy.storage_state or policy.cookies)
        self._priors: dict[FiledLink, float] = {}
        self._texts: Counter[str] = Counter()
        self._forms: deque[frozenset[str]] = deque(maxlen=_REMEMBERED_FORMS)

    def discard(self, candidate: Candidate) -> None:
        super().discard(candidate)
        if candidate.link.kind == "a" and candidate.link.text:
            self._texts[without_numbers(candidate.link.text)] += 1

    def _file(self, entry: FiledLink, place: Hashable) -> None:
        link = entry.candidate.link
        if (shape := self._shape_of(link)) is None:
            super()._file(entry, place)
            return
        entry.place = self._actions.file_link(shape, entry)
        entry.related = [entry.family]
        self._priors[entry] = _LAST if self._is_risky(link) else _PRIORS.get(shape[0], 0)
        self._priors[entry] += _GUESS * (
            link.kind != "link" and (link.rel or "").startswith("guessed")
        )

    def _is_risky(self, link: Link) -> bool:
        """Tell whether an action may take away what is left to find, or end the session."""
        if not link.action or link.kind == LOOK_AGAIN:
            return False
        changes_login = self._logs_in and any(map(_PASSWORD.search, _field_names(link)))
        return bool(changes_login or DESTROYS.search(link.text) or "CALL DELETE" in link.action)

    def _scores(self, entry: FiledLink) -> list[tuple[WordNode, float]]:
        if entry.address:
            text = without_numbers(entry.candidate.link.text)
            change = _TEXT_AGAIN * math.log1p(self._texts[text])
            known = sum(branch[0].visits > 0 for branch in entry.address[1:])
            change += _PARAMETER * min(known, 4) + _NEW_PATH * (not entry.address[0][-1].visits)
        else:
            _, shape, same = entry.place
            change = self._priors[entry] + _SAME_AGAIN * same.visits + _SHAPE_AGAIN * shape.visits
        return [(node, score + change) for node, score in super()._scores(entry)]

    def _reward(self, settled: Settled, news: News, parameter_names: int) -> float:
        news_reward = news.reward(parameter_names)
        if _file_kind(settled.visit.url):
            leads = sum(not _file_kind(link.url or "") for link in settled.links.values())
            return News(leads, text=False).reward(0)
        if is_accepted_write(settled) and settled.observation.hops:
            return max(news_reward, _ACCEPTED_REWARD)
        return news_reward

    def _shape_of(self, link: Link) -> tuple[str, Hashable, str] | None:
        """Return a link's kind of action, its shape and its variant, or None for a page."""
        url = link.url or ""
        path = "/".join(path_words(url))
        if link.kind == "form":
            kind = "retry" if attempt_of(link.action) else "post" if link.action else "search"
            return kind, self._form_like(_field_names(link)), without_numbers(link.text)
        if control := control_of(link):
            return control.event, control.family, control.key
        if link.kind == "click" and link.action:
            return "click", without_numbers(link.text), path
        if link.action:
            return link.kind, path, " ".join(link.action.split()[:2]) * (link.kind != LOOK_AGAIN)
        if file_kind := _file_kind(url):
            folder, _, name = path_of(url).lower().rpartition("/")
            return file_kind, (without_numbers(folder), name.rpartition(".")[2]), name
        if link.kind in _PAGE_KINDS:
            return None
        return link.kind, (link.rel, path), " ".join(sorted(_field_names(link)))

    def _form_like(self, names: frozenset[str]) -> frozenset[str]:
        """Return the fields of an earlier form that has mostly the same, or else these."""
        for other in self._forms:
            if len(names & other) >= _LIKE_FIELDS * len(names | other):
                return other
        self._forms.append(names)
        return names


def _file_kind(url: str) -> str | None:
    """Tell by its extension whether a URL is a `file` that may hold links, or an `inert` one."""
    _, dot, extension = path_of(url).lower().rpartition(".")
    return dot and ("inert" if extension in _INERT else "file" if extension in _READABLE else None)


def _field_names(link: Link) -> frozenset[str]:
    """Return the names that a form posts, or else those in a link's query."""
    if link.kind == "form" and link.action:
        names = [field.name for field in Submission.from_link(link).fields]
    else:
        pairs = target_of(link.url or "").partition("?")[2].split("&")
        names = [pair.partition("=")[0] for pair in pairs]
    return frozenset(without_numbers(name) for name in names if name)
