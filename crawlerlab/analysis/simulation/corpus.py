"""Loads the pages that a study crawls from a run file, a WARC file or an edge list."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from crawlerlab.analysis.simulation.edges import read_edges
from crawlerlab.analysis.simulation.warc import is_warc, read_warc
from crawlerlab.errors import InputError
from crawlerlab.files.database import is_database
from crawlerlab.frontier.frontier import make_observer
from crawlerlab.frontier.observation import Observation
from crawlerlab.policy import Policy, make_policy
from crawlerlab.replay.policies import Extractors, derive_policy
from crawlerlab.replay.recording import ReplaySource
from crawlerlab.replay.site import VisitIndex
from crawlerlab.similarity import load_measure
from crawlerlab.web.urls import host_of

Changes = Mapping[str, object]
"""Maps options to their values, as they would follow `-a`."""

_EXACT = Policy(similarity="exact")
_NOT_A_RUN: Changes = {"robots": "ignore", "fetch_scripts": False}


@dataclass
class Corpus:
    """Holds the recorded sites that a study crawls, with the policy that recorded them."""

    path: Path
    kind: str
    """It is `run`, `WARC file` or `edge list`."""
    recorded: Policy
    sites: dict[str, VisitIndex]
    duplicate_test: Changes = field(default_factory=lambda: {"similarity": "exact"})
    """These options decide what a content crawl counts as a duplicate."""

    def policy(self, changes: Changes) -> Policy:
        return derive_policy(self.recorded, changes)


def read_corpus(path: Path, uses: Sequence[Changes]) -> Corpus:
    """Load a file, after checking the policies in `uses`, and derive the features they need."""
    try:
        is_run = is_database(path)
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Name a run file, a WARC file or an edge list."
        ) from None
    if is_run:
        corpus = _from_run(path, uses)
    else:
        corpus = _from_warc(path, uses) if is_warc(path) else _from_edges(path, uses)
    if not any(s.load(seq).is_page for s in corpus.sites.values() for seq in s.paths):
        raise InputError(f"The {corpus.kind} {path} holds no HTML page. Name another file.")
    return corpus


def _extractors(policies: Iterable[Policy]) -> Extractors:
    return {n: how for policy in policies for n, how in make_observer(policy).extractors.items()}


def _from_run(path: Path, uses: Sequence[Changes]) -> Corpus:
    with ReplaySource(path, reuse=False) as recording:
        recorded = recording.run.policy
        policies = [recording.policy(changes) for changes in uses]
        corpus = Corpus(path, "run", recorded, {})
        if load_measure(recorded.similarity).feature:
            corpus.duplicate_test = {n: getattr(recorded, n) for n in ("similarity", "threshold")}
        for name, site in recording.sites(_extractors(policies)):
            observations = {seq: site.load(seq) for seq in site.paths}
            for page in observations.values():  # equal digests are equal bodies
                page.features["exact"] = page.digest or page.final_url.encode()
            site.load = observations.__getitem__
            corpus.sites[name] = site
    return corpus


def _from_warc(path: Path, uses: Sequence[Changes]) -> Corpus:
    recorded = make_policy(_NOT_A_RUN)
    policies = _untimed(recorded, uses)
    sites = _one_site(read_warc(path, _extractors([*policies, _EXACT])))
    return Corpus(path, "WARC file", recorded, sites)


def _from_edges(path: Path, uses: Sequence[Changes]) -> Corpus:
    recorded = make_policy({**_NOT_A_RUN, "skip_extensions": None, "scope": "all"})
    if _extractors(_untimed(recorded, uses)):
        raise InputError(
            "An edge list has no content for a similarity measure or a strategy to read. "
            "Use a run recorded with keep_bodies, or a WARC file."
        )
    return Corpus(path, "edge list", recorded, _one_site(read_edges(path)), duplicate_test={})


def _untimed(recorded: Policy, uses: Sequence[Changes]) -> list[Policy]:
    policies = [derive_policy(recorded, changes) for changes in uses]
    if any(policy.max_seconds for policy in policies):
        raise InputError("max_seconds needs the times that only a run file holds. Use max_pages.")
    return policies


def _one_site(observations: list[Observation]) -> dict[str, VisitIndex]:
    """Treat all the observations as one site, which starts at the first page."""
    for observation in observations:
        if observation.is_page:
            url = observation.final_url
            return {host_of(url): VisitIndex.of(url, observations)}
    return {}
