"""Writes a replay as an ordinary run file."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from crawlerlab.errors import InputError
from crawlerlab.policy import Policy, describe_differences, differences
from crawlerlab.replay.driver import SiteReplay
from crawlerlab.replay.recording import ReplaySource
from crawlerlab.store.coverage import Coverage
from crawlerlab.store.format import RUN_FILE, new_manifest
from crawlerlab.store.items import itemize
from crawlerlab.store.reader import Run
from crawlerlab.store.recording import SiteReader, recorded_sites
from crawlerlab.store.site_writer import SiteWriter
from crawlerlab.store.writer import RunWriter
from crawlerlab.web.domains import party_of

_CARRIED_KEYS = "input_hash user_agent pace limits credentials demo browser".split()
"""They describe how the answers were obtained, so they hold for a replay too."""


def write_replay(
    recording: ReplaySource,
    policy: Policy,
    path: Path,
    on_visit: Callable[[], object] = lambda: None,
) -> bool:
    """`policy` comes from `recording.policy`. False if `path` holds this replay already."""
    source = recording.run
    if path.exists() and path.samefile(source.path):
        raise InputError(f"{path} is the recording itself. Give out another name.")
    origin = {"path": str(source.path), **{k: source.manifest.get(k) for k in ("start", "end")}}
    origin["policy"] = source.manifest["policy"]
    if not policy.overwrite and _holds_already(path, origin, policy):
        return False
    carried = {key: source.manifest[key] for key in _CARRIED_KEYS if key in source.manifest}
    manifest = new_manifest(source.manifest["spider"], policy, replay_of=origin, **carried)
    with RunWriter(path, overwrite=True) as writer:
        writer.create(manifest, (site.entry for site in recorded_sites(source.connection)))
        for recorded, replay in recording.replays(policy):
            site = SiteWriter(writer, recorded.id)
            if replay:
                _write_site(site, recorded, replay, on_visit)
            else:
                _copy_silent_site(site, recorded)
        _copy_shared_tables(source, writer, policy)
        writer.finish()
    return True


def _holds_already(path: Path, origin: dict[str, Any], policy: Policy) -> bool:
    """An unfinished file of this very replay is written afresh; any other run is refused."""
    if not RUN_FILE.stored_version(path):
        return False
    remedy = "Give out another name, or add -a overwrite=true."
    with Run(path) as run:
        earlier = run.manifest.get("replay_of") or {}
        if any(earlier.get(key) != origin[key] for key in ("start", "end", "policy")):
            raise InputError(f"{path} holds another run. {remedy}")
        if changed := differences(run.manifest["policy"], policy.recorded()):
            raise InputError(
                f"{path} has another policy: {describe_differences(changed)}. {remedy}"
            )
        # A file of start URLs, or a recording that is under way, may have changed since.
        return run.finished and origin["end"] is not None and not policy.starts


def _write_site(
    site: SiteWriter, recorded: SiteReader, replay: SiteReplay, on_visit: Callable[[], object]
) -> None:
    frontier, coverage = replay.frontier, Coverage()
    policy, answers = frontier.policy, frontier.answers
    site.begin(recorded.start_url or "", answers.starts)
    moved_to = None
    for settled in replay:
        observation = settled.observation
        if settled.visit.lands and observation.hops:
            moved_to = observation.hops[-1].location
        coverage.add(observation)
        if replay.recorded_seq and (policy.keep_bodies or policy.screenshots):
            body, screenshot = recorded.capture(replay.recorded_seq)
            observation = replace(
                observation,
                body=body if policy.keep_bodies else None,
                screenshot=screenshot if policy.screenshots else None,
            )
        items = itemize(recorded.entry.site, settled, coverage, replay.seconds)
        site.add_visit(items, observation, frontier.skips.drain())
        on_visit()
    known = recorded.answers()
    for origin in sorted(answers.robots.keys() & known.robots.keys()):
        site.add_robots(origin, known.robots[origin])
    detail = None
    if answers.sitemaps is not None and known.sitemaps is None:
        detail = "The recording ended before it read the sitemaps."
    elif answers.sitemaps is not None:
        site.add_sitemaps(answers.sitemaps)
    party = frontier.rules.scope.party
    if replay.outcome == "redirected_away" and moved_to:
        party, detail = party_of(moved_to), moved_to
    site.finish(replay.outcome, frontier.skips.drain(), party, detail)


def _copy_silent_site(site: SiteWriter, recorded: SiteReader) -> None:
    query, key = recorded.connection.execute, [recorded.id]
    if recorded.start_url:
        site.begin(recorded.start_url)
    for origin, answer in recorded.answers().robots.items():
        site.add_robots(origin, answer)
    party, detail = query("SELECT party, detail FROM site WHERE id = ?", key).fetchone()
    skips = query("SELECT url, reason FROM skip JOIN url ON id = url_id WHERE site_id = ?", key)
    site.finish(recorded.outcome, dict(skips), party, detail)


def _copy_shared_tables(source: Run, writer: RunWriter, policy: Policy) -> None:
    with writer.writing() as connection:
        lines = source.connection.execute("SELECT * FROM source_line")
        connection.executemany("INSERT INTO source_line VALUES (?, ?, ?)", lines)
        if policy.check_external or policy.check_resources:
            checks = source.connection.execute("SELECT * FROM target_check")
            connection.executemany("INSERT INTO target_check VALUES (?, ?, ?, ?, ?, ?)", checks)
            connection.execute("DELETE FROM target_check WHERE url NOT IN (SELECT url FROM url)")
