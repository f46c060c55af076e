"""Gives the result of a replay: an ordinary run file, or only its figures."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from crawlerlab.errors import InputError
from crawlerlab.frontier.topic import Topic, is_on_topic
from crawlerlab.inputs.tracker_lists import TrackerLists
from crawlerlab.policy import Policy, describe_differences, differences
from crawlerlab.replay.driver import SiteReplay
from crawlerlab.replay.recording import ReplaySource
from crawlerlab.replay.site import NOT_RECORDED
from crawlerlab.store.coverage import Coverage
from crawlerlab.store.format import RUN_FILE, new_manifest
from crawlerlab.store.reader import RunReader
from crawlerlab.store.recording import SiteReader, recorded_sites
from crawlerlab.store.site_writer import SiteWriter
from crawlerlab.store.visit_writer import VisitWriter
from crawlerlab.store.writer import RunWriter

_CARRIED_KEYS = (
    "input_hash user_agent pace limits credentials demo browser settings outages".split()
)
"""They describe how the answers were obtained, so they hold for a replay too."""


def write_replay(
    recording: ReplaySource,
    policy: Policy,
    path: Path,
    on_visit: Callable[[], object] = lambda: None,
) -> bool:
    """Write a replay under a policy from `recording.policy`, unless `path` holds it already."""
    source = recording.run
    if path.exists() and path.samefile(source.path):
        raise InputError(f"{path} is the recording itself. Give out another name.")
    origin = {"path": str(source.path), **{k: source.manifest.get(k) for k in ("start", "end")}}
    origin["policy"] = source.manifest["policy"]
    lists = _lists_to_apply(source, policy)
    hashes = source.manifest.get("lists", {}) | lists.hashes
    if hashes:
        origin["lists"] = hashes  # so that a replay under other lists is another replay
    if not policy.overwrite and _holds_already(path, origin, policy):
        return False
    carried = {key: source.manifest[key] for key in _CARRIED_KEYS if key in source.manifest}
    manifest = new_manifest(source.manifest["spider"], policy, replay_of=origin, **carried)
    manifest |= {"lists": hashes} if hashes else {}
    with RunWriter(path, overwrite=True) as writer:
        writer.lists = lists
        writer.create(manifest, (site.entry for site in recorded_sites(source.connection)))
        for recorded, replay in recording.replays(policy):
            site = SiteWriter(writer, recorded.id, recorded.entry.site)
            if replay:
                _write_site(site, recorded, replay, on_visit)
            else:
                _copy_silent_site(site, recorded)
        _copy_shared_tables(source, writer, policy)
        writer.finish()
    return True


def _lists_to_apply(source: RunReader, policy: Policy) -> TrackerLists:
    """Read the policy's lists. Where the recording's own files are gone, its labels stay."""

    def to_read(paths: tuple[str, ...], recorded: tuple[str, ...]) -> tuple[str, ...]:
        if recorded and not paths:
            raise InputError("A replay cannot remove filter_lists or entities. Name other files.")
        is_gone = paths == recorded and not any(Path(p).expanduser().exists() for p in paths)
        return () if is_gone else paths

    new, old = (tuple(filter(None, [each.entities])) for each in (policy, source.policy))
    filter_lists = to_read(policy.filter_lists, source.policy.filter_lists)
    return TrackerLists(filter_lists, *to_read(new, old))


def _holds_already(path: Path, origin: dict[str, Any], policy: Policy) -> bool:
    """Tell whether a file holds this replay, finished. Refuse one that holds any other run."""
    if not RUN_FILE.stored_version(path):
        return False
    remedy = "Give out another name, or add -a overwrite=true."
    with RunReader(path) as run:
        earlier = run.manifest.get("replay_of") or {}
        if any(earlier.get(key) != origin[key] for key in ("start", "end", "policy")):
            raise InputError(f"{path} holds another run. {remedy}")
        if changed := differences(run.manifest["policy"], policy.recorded()):
            raise InputError(
                f"{path} has another policy: {describe_differences(changed)}. {remedy}"
            )
        if earlier.get("lists") != origin.get("lists"):
            raise InputError(f"{path} was labelled with other lists. {remedy}")
        # A file of start URLs, or a recording that is under way, may have changed since.
        return run.finished and origin["end"] is not None and not policy.starts


def _write_site(
    site: SiteWriter, recorded: SiteReader, replay: SiteReplay, on_visit: Callable[[], object]
) -> None:
    frontier = replay.frontier
    policy, inputs = frontier.policy, frontier.inputs
    site.begin(recorded.start_url or "", inputs.starts)
    for settled in replay:
        if replay.recorded_seq and (policy.keep_bodies or policy.screenshots):
            body, screenshot = recorded.capture(replay.recorded_seq)
            settled.observation = replace(
                settled.observation,
                body=body if policy.keep_bodies else None,
                screenshot=screenshot if policy.screenshots else None,
                resource_bodies=recorded.resource_bodies(replay.recorded_seq)
                if policy.keep_bodies
                else {},
            )
        VisitWriter(site, settled, replay.seconds, frontier.skips.drain()).finish()
        on_visit()
    known = recorded.inputs()
    for origin in sorted(inputs.robots.keys() & known.robots.keys()):
        site.add_robots(origin, known.robots[origin])
    for position, revision in enumerate(known.revisions, start=1):
        if revision.after_seq <= frontier.settled:
            site.add_revision(position, revision)
    detail = None
    if inputs.sitemaps is not None and known.sitemaps is None:
        detail = "The recording ended before it read the sitemaps."
    elif inputs.sitemaps is not None:
        site.add_sitemaps(inputs.sitemaps)
    site.close(frontier, replay.outcome, detail)


def _copy_silent_site(site: SiteWriter, recorded: SiteReader) -> None:
    query, key = recorded.connection.execute, [recorded.id]
    if recorded.start_url:
        site.begin(recorded.start_url)
    for origin, answer in recorded.inputs().robots.items():
        site.add_robots(origin, answer)
    party, detail = query("SELECT party, detail FROM site WHERE id = ?", key).fetchone()
    skips = query("SELECT url, reason FROM skip JOIN url ON id = url_id WHERE site_id = ?", key)
    site.finish(recorded.outcome, dict(skips), party, detail)


def _copy_shared_tables(source: RunReader, writer: RunWriter, policy: Policy) -> None:
    with writer.writing() as connection:
        lines = source.connection.execute("SELECT * FROM source_line")
        connection.executemany("INSERT INTO source_line VALUES (?, ?, ?)", lines)
        if policy.check_external or policy.check_resources or policy.audit:
            checks = source.connection.execute("SELECT * FROM target_check")
            connection.executemany("INSERT INTO target_check VALUES (?, ?, ?, ?, ?, ?, ?)", checks)
            connection.execute(
                "DELETE FROM target_check WHERE url NOT IN"
                " (SELECT url FROM url UNION SELECT location FROM hop WHERE location IS NOT NULL)"
            )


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
