"""Extends `novelty` from links to forms, resources, guesses and events. See docs/explorer.md.

Whatever is not a link to a page is filed in one more tree: by its kind of action, its shape and its
variant. So a kind that does not pay soon sinks as a whole, and each shape is tried about once.
"""

import math
import re
from collections import Counter, deque
from collections.abc import Hashable
from itertools import chain
from random import Random
from typing import NamedTuple

from crawlerlab.frontier.second_look import is_accepted_write
from crawlerlab.frontier.strategies.novelty import Novelty
from crawlerlab.frontier.strategies.novelty.traits import News, path_words, without_numbers
from crawlerlab.frontier.strategies.novelty.tree import FiledLink, WordNode
from crawlerlab.frontier.visits import Candidate, Settled
from crawlerlab.policy import Policy
from crawlerlab.web.controls import control_of
from crawlerlab.web.extensions import MEDIA, extension_of
from crawlerlab.web.form_fields import DESTROYS
from crawlerlab.web.forms import Submission, attempt_of
from crawlerlab.web.links import LOOK_AGAIN, Link
from crawlerlab.web.urls import path_of, target_of

_PAGE_KINDS = frozenset({"a", "area", "frame", "iframe", "entry", "start", "sitemap"})
_STATIC_KINDS = {
    **dict.fromkeys(MEDIA | {"eot"}, "media file"),
    **dict.fromkeys("css js map mjs pdf txt".split(), "text file"),
}
_PASSWORD = re.compile(r"pass|pwd", re.IGNORECASE)

_SHARED_FIELDS = 0.6  # two forms that share so much of their fields' names have one shape
_REMEMBERED_FORMS = 100
_ACCEPTED_REWARD = 0.6

# As in `novelty`, scores are logarithms. The first four adjust a link to a page.
_NEW_PATH = 0.8
_KNOWN_PARAMETER = -0.3
_TEXT_AGAIN = -1.0
_COMMON_VALUE = 0.4
_SHAPE_AGAIN = -1.0
_VARIANT_AGAIN = -2.5
_GUESS = -0.7
_RISKY = -50.0
_BY_KIND = {
    "post": 0.4,
    "search": -1.0,
    "retry": -1.5,
    "script": -2.5,  # its content is mostly at hand already, so it can only bring links
    "text file": -2.5,
    LOOK_AGAIN: -3.5,  # the later it comes, the more writes share it
    "media file": -4.0,
}


class ActionShape(NamedTuple):
    """Where an action is filed, from the general to the particular."""

    kind: str
    shape: Hashable
    variant: str


class Explorer(Novelty):
    """A bandit over kinds of action, and over the shapes within each kind."""

    def __init__(self, policy: Policy, random: Random) -> None:
        super().__init__(policy, random)
        self._actions = WordNode()
        self._priors: dict[str, float] = {}
        self._texts: Counter[str] = Counter()
        self._forms: deque[frozenset[str]] = deque(maxlen=_REMEMBERED_FORMS)

    def discard(self, candidate: Candidate) -> None:
        super().discard(candidate)
        self._priors.pop(candidate.identity, None)
        if candidate.link.kind == "a" and candidate.link.text:
            self._texts[without_numbers(candidate.link.text)] += 1

    def _file(self, entry: FiledLink, place: Hashable) -> None:
        link = entry.candidate.link
        if (action := self._shape_of(link)) is None:
            super()._file(entry, place)
            return
        entry.place = self._actions.file_link(action, entry)
        entry.related = [entry.family]
        prior = _BY_KIND.get(action.kind, 0) + _GUESS * link.guessed + _RISKY * self._is_risky(link)
        self._priors[entry.candidate.identity] = prior

    def _scores(self, entry: FiledLink) -> list[tuple[WordNode, float]]:
        if entry.address:
            path, *parameters = entry.address
            change = (
                _NEW_PATH * (not path[-1].visits)
                + _KNOWN_PARAMETER * min(sum(name.visits > 0 for name, *_ in parameters), 4)
                + _TEXT_AGAIN * math.log1p(self._texts[without_numbers(entry.candidate.link.text)])
            )
        else:
            _, shape, variant = entry.place
            change = self._priors[entry.candidate.identity]
            change += _SHAPE_AGAIN * shape.visits + _VARIANT_AGAIN * variant.visits
        sharing = {
            node.parent: len(node.links)
            for node in chain.from_iterable(entry.address[1:])
            if node.parent and node.parent.visits and not node.visits
        }
        return [
            (node, score + change + _COMMON_VALUE * math.log(sharing.get(node, 1)))
            for node, score in super()._scores(entry)
        ]

    def _reward(self, settled: Settled, news: News, parameter_names: int) -> float:
        """Reward a static file for the leads in it, and a write for being accepted."""
        if _static_kind(settled.visit.url):
            leads = sum(not _static_kind(link.url or "") for link in settled.links.values())
            return News(leads, text=False).reward(0)
        is_saved = is_accepted_write(settled) and bool(settled.observation.hops)
        return max(news.reward(parameter_names), _ACCEPTED_REWARD * is_saved)

    def _shape_of(self, link: Link) -> ActionShape | None:
        """Describe an action without its values. The result is None for a link to a page."""
        url = link.url or ""
        path, text = path_words(url), without_numbers(link.text)
        if link.kind == "form":
            kind = "retry" if attempt_of(link.action) else "post" if link.action else "search"
            return ActionShape(kind, self._form_like(_field_names(link)), text)
        if control := control_of(link):
            return ActionShape(control.event, control.family, control.key)
        if link.kind == "click" and link.action:
            return ActionShape("click", text, "/".join(path))
        if link.action:  # a call to an API, which its method tells apart, or a second look
            return ActionShape(link.kind, path, without_numbers(" ".join(link.action.split()[:2])))
        if static_kind := _static_kind(url):
            folder, _, name = path_of(url).lower().rpartition("/")
            return ActionShape(static_kind, (without_numbers(folder), name.split(".")[-1]), name)
        if link.kind in _PAGE_KINDS:
            return None
        query = without_numbers(target_of(url).partition("?")[2])
        return ActionShape(link.kind, (link.rel, path), query)

    def _form_like(self, names: frozenset[str]) -> frozenset[str]:
        """Return the fields of an earlier form that has mostly the same, or else these."""
        for other in self._forms:
            if len(names & other) >= _SHARED_FIELDS * len(names | other):
                return other
        self._forms.append(names)
        return names

    def _is_risky(self, link: Link) -> bool:
        """Tell whether an action may take away what is left to find, or end the session."""
        if not link.action or link.kind == LOOK_AGAIN:
            return False
        changes_login = self.policy.logs_in and any(map(_PASSWORD.search, _field_names(link)))
        deletes = DESTROYS.search(link.text) or link.action.startswith("CALL DELETE ")
        return bool(changes_login or deletes)


def _static_kind(url: str) -> str | None:
    """Tell from its extension whether a URL is a file that no code of the application makes."""
    return _STATIC_KINDS.get(extension_of(url))


def _field_names(link: Link) -> frozenset[str]:
    """Return the names that a form posts, or else those in a link's query."""
    if link.kind == "form" and link.action:
        names = [field.name for field in Submission.from_link(link).fields]
    else:
        pairs = target_of(link.url or "").partition("?")[2].split("&")
        names = [pair.partition("=")[0] for pair in pairs]
    return frozenset(without_numbers(name) for name in names if name)
