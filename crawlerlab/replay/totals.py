"""A replay of which only the figures are wanted."""

from collections import Counter
from dataclasses import dataclass, field

from crawlerlab.frontier.topic import Topic, is_on_topic
from crawlerlab.policy import Policy
from crawlerlab.replay.driver import SiteReplay
from crawlerlab.replay.recording import ReplaySource
from crawlerlab.replay.site import NOT_RECORDED
from crawlerlab.store.coverage import Coverage


@dataclass
class ReplayTotals:
    """Sums over the sites, as a report of the replayed file would give them."""

    outcomes: Counter[str] = field(default_factory=Counter)
    visits: int = 0
    not_recorded: int = 0
    states: int = 0
    duplicates: int = 0
    links: int = 0
    scripts: int = 0
    lines: int | None = None
    seconds: float = 0.0
    harvest_rate: float | None = None

    @property
    def not_recorded_share(self) -> float:
        return self.not_recorded / self.visits if self.visits else 0.0


def replay_totals(recording: ReplaySource, policy: Policy) -> ReplayTotals:
    """Replay under a policy from `recording.policy`, and add up the figures."""
    totals = ReplayTotals()
    on_topic: Counter[bool] = Counter()
    for recorded, replay in recording.replays(policy):
        if replay:
            _add_site(totals, on_topic, replay)
        totals.outcomes[replay.outcome if replay else recorded.outcome] += 1
    if on_topic:
        totals.harvest_rate = on_topic[True] / on_topic.total()
    return totals


def _add_site(totals: ReplayTotals, on_topic: Counter[bool], replay: SiteReplay) -> None:
    words = replay.frontier.policy.topic
    topic = Topic(words) if words else None
    coverage = Coverage()
    for settled in replay:
        observation = settled.observation
        coverage.add(observation)
        totals.visits += 1
        totals.not_recorded += observation.error == NOT_RECORDED
        if settled.duplicate_of is not None:
            totals.duplicates += 1
        elif observation.is_page:
            totals.states += 1
        if topic and observation.is_page:
            on_topic[is_on_topic(observation.features[topic.feature])] += 1
    totals.links += coverage.links
    totals.scripts += coverage.scripts
    if coverage.lines is not None:
        totals.lines = (totals.lines or 0) + coverage.lines
    totals.seconds += replay.seconds
