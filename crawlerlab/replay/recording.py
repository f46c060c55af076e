"""A run file, opened to be replayed once or many times."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Self

from crawlerlab.errors import InputError
from crawlerlab.frontier.frontier import make_observer
from crawlerlab.frontier.isolated_observer import IsolatedObserver
from crawlerlab.frontier.observation import Hop, Observation
from crawlerlab.frontier.vocabulary import FAILED_OUTCOMES
from crawlerlab.inputs.sitelists import read_urls
from crawlerlab.policy import Policy
from crawlerlab.replay.driver import BatchCache, SiteReplay
from crawlerlab.replay.policies import Extractors, check_features, derive_policy
from crawlerlab.replay.site import VisitIndex, VisitPath
from crawlerlab.store.reader import RunReader
from crawlerlab.store.recording import BLOCK_VISITS, SiteReader, recorded_sites
from crawlerlab.web.domains import party_of
from crawlerlab.web.limits import LimitError
from crawlerlab.web.page import Page

_MAX_KEPT_VISITS = 100_000
"""Sites past this many visits are read again for each replay, which bounds the memory."""
_MAX_WAITING_VISITS = 20_000

_SILENT_OUTCOMES = (FAILED_OUTCOMES | {"pending"}) - {"robots"}
"""With one of these and no visit, a site has nothing to say under any policy."""

_PATHS = """
    SELECT v.seq, u.url, v.action, f.url, v.error, v.seconds
    FROM visit v JOIN url u ON u.id = v.url_id JOIN url f ON f.id = v.final_url_id
    WHERE v.site_id = ? ORDER BY v.seq"""
_HOPS = """
    SELECT v.seq, h.url, h.status, h.location FROM visit v JOIN hop h ON h.visit_id = v.id
    WHERE v.site_id = ? ORDER BY v.seq, h.position"""


class ReplaySource:
    """Opens a run for replays. With `reuse`, what one has read stays in memory for the next."""

    def __init__(self, path: Path | str, *, reuse: bool = True) -> None:
        self.run = RunReader(path)
        if self.run.manifest.get("redacted"):
            self.close()
            raise InputError(f"{path} is redacted, so its links are lost. Name the original run.")
        self._kept: dict[int, ObservationCache] = {}
        self._room_visits = _MAX_KEPT_VISITS if reuse else 0
        self._checked: set[frozenset[str]] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.run.close()

    def policy(self, given: Mapping[str, object] | None = None) -> Policy:
        """Return the recording's policy with the `given` changes, or raise `InputError`."""
        policy = derive_policy(self.run.policy, given or {})
        if (features := frozenset(make_observer(policy).extractors)) not in self._checked:
            check_features(self.run, policy)
            self._checked.add(features)
        self._starts(policy)
        return policy

    def replays(self, policy: Policy) -> Iterator[tuple[SiteReader, SiteReplay | None]]:
        """Yield each site with its replay, or with None if it never answered."""
        extractors, starts = make_observer(policy).extractors, self._starts(policy)
        for recorded in recorded_sites(self.run.connection):
            stored = self._stored(recorded)
            if stored is None:
                yield recorded, None
            else:
                stored.extractors = extractors
                yield recorded, SiteReplay(stored.site, policy, starts, stored.batches)

    def sites(self, extractors: Extractors) -> Iterator[tuple[str, VisitIndex]]:
        """Yield the sites that answered, by name, with these features added to their pages."""
        for recorded in recorded_sites(self.run.connection):
            if stored := self._stored(recorded):
                stored.extractors = extractors
                yield recorded.entry.site, stored.site

    def _starts(self, policy: Policy) -> list[str] | None:
        """Read the further start URLs. None stands for the recorded ones, which need no file."""
        if policy.starts == self.run.policy.starts:
            return None
        first_site = next(recorded_sites(self.run.connection))
        return read_urls(policy.starts, first_site.start_url or "") if policy.starts else []

    def _stored(self, recorded: SiteReader) -> "ObservationCache | None":
        if recorded.id in self._kept:
            return self._kept[recorded.id]
        visits = recorded.visit_count()
        silent = not visits and recorded.outcome in _SILENT_OUTCOMES
        if silent or recorded.start_url is None:
            return None
        keep = self._room_visits > 0
        stored = ObservationCache(recorded, recorded.start_url, self.run, keep=keep)
        if keep:
            self._kept[recorded.id] = stored
            self._room_visits -= visits + 1
        return stored


class ObservationCache:
    """Reads a site's observations on demand, and adds the features that `extractors` name."""

    def __init__(self, recorded: SiteReader, start_url: str, run: RunReader, *, keep: bool):
        self.extractors: Extractors = {}
        self.batches = BatchCache() if keep else None
        self._recorded = recorded
        self._keep = keep
        self._observations: dict[int, Observation] = {}
        self._observers: dict[frozenset[str], IsolatedObserver] = {}
        self._blocks_read: set[int] = set()
        cut_at_seconds = run.policy.max_seconds if recorded.outcome == "time_budget" else None
        paths = _read_paths(recorded)
        self._party = party_of(paths[1].final_url if paths else start_url)
        self.site = VisitIndex(start_url, recorded.inputs(), paths, self._load, cut_at_seconds)
        self.site.manifest = run.manifest

    def _load(self, seq: int) -> Observation:
        if seq not in self._observations:
            self._read(seq)
        observation = self._observations[seq] if self._keep else self._observations.pop(seq)
        if self.extractors and observation.is_page:
            try:
                self._add_features(seq, observation)
            except LimitError as error:  # as a live crawl with this policy would record it
                return _refused(observation, error)
        return observation

    def _read(self, seq: int) -> None:
        """Read a visit, and its neighbours too while there is room for them to wait."""
        first = last = seq
        block = (seq - 1) // BLOCK_VISITS
        has_room = self._keep or len(self._observations) < _MAX_WAITING_VISITS
        if has_room and block not in self._blocks_read:
            self._blocks_read.add(block)
            first, last = block * BLOCK_VISITS + 1, (block + 1) * BLOCK_VISITS
        for visit in self._recorded.between(first, last):
            self._observations.setdefault(visit.seq, visit.observation)

    def _add_features(self, seq: int, observation: Observation) -> None:
        if lacking := {
            n: how for n, how in self.extractors.items() if n not in observation.features
        }:
            if (names := frozenset(lacking)) not in self._observers:
                self._observers[names] = IsolatedObserver.of(lacking)
            body, screenshot = self._recorded.capture(seq)
            content_type = observation.headers.get("content-type")
            parse = partial(Page, observation.final_url, body or b"", content_type, self._party)
            make_page = partial(_with_screenshot, parse, screenshot)
            observation.features |= self._observers[names].features(make_page, self._party)


def _with_screenshot(parse: Callable[[], Page], screenshot: bytes | None) -> Page:
    page = parse()
    page.screenshot = screenshot
    return page


def _refused(stored: Observation, error: LimitError) -> Observation:
    """Keep of a page only how it was transferred."""
    kept = "final_url status fetched_at hops content_type size_bytes headers digest body".split()
    transfer = {name: getattr(stored, name) for name in kept}
    return Observation(error=error.reason, detail=error.detail, **transfer)


def _read_paths(recorded: SiteReader) -> dict[int, VisitPath]:
    hops = defaultdict(list)
    for seq, *hop in recorded.connection.execute(_HOPS, [recorded.id]):
        hops[seq].append(Hop(*hop))
    paths, before = {}, 0
    for seq, url, action, final_url, error, seconds in recorded.connection.execute(
        _PATHS, [recorded.id]
    ):
        after = max(round(seconds * 1000), before)
        paths[seq] = VisitPath(url, action, hops.get(seq, []), final_url, error, after - before)
        before = after
    return paths
