"""Reads the `[[target]]` tables: a URL, a site list, a recorded run or a testbed application."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from crawlerlab.errors import InputError
from crawlerlab.experiments.testbed.description import App, find_app, read_app
from crawlerlab.experiments.values import MISPLACED, existing_file, read_policy
from crawlerlab.inputs.entries import Entry, parse_entry
from crawlerlab.inputs.sitelists import read_site_list
from crawlerlab.inputs.toml import Table
from crawlerlab.live.targets import move_password
from crawlerlab.policy import OPTIONS
from crawlerlab.policy_file import is_setting
from crawlerlab.store.reader import RunReader
from crawlerlab.web.domains import party_of

KINDS = ("url", "sites", "run", "app")
_OWN_KEYS = (*KINDS, "name", "shards")
_MAX_SHARDS = 4096


@dataclass
class ExperimentTarget:
    name: str
    identity: str
    """It changes when the target does, so that old results are not taken for the new target's."""
    table: Table
    options: dict[str, str] = field(default_factory=dict)
    """The target's own options win over [policy]."""
    defaults: dict[str, str] = field(default_factory=dict)
    """An application's options give way to [policy]."""
    app: App | None = None
    app_digest: str | None = None
    recording: Path | None = None
    parties: set[str] = field(default_factory=set)
    """The target may contact these live sites."""
    shards: int | None = None
    live_group: int | None = None


def read_targets(experiment: Table) -> list[ExperimentTarget]:
    targets = [_read_target(table) for table in experiment.tables("target")]
    if not targets:
        raise experiment.mistake("target", 'missing. Add a [[target]] table, with app = "demo".')
    names: set[str] = set()
    for target in targets:
        if target.name in names:
            problem = f"another target is also called {target.name!r}. Give one a name of its own."
            raise target.table.mistake("name", problem)
        names.add(target.name)
    _group_live(targets)
    return targets


def _read_target(table: Table) -> ExperimentTarget:
    explained_later = [key for key in table.values if key in MISPLACED or is_setting(key)]
    table.allow(dict.fromkeys([*_OWN_KEYS, *OPTIONS, *explained_later]))
    kinds = [kind for kind in KINDS if kind in table.values]
    if len(kinds) != 1:
        raise table.mistake("", "give exactly one of url, sites, run and app.")
    value = table.get(kinds[0], str).strip()
    with table.blame(kinds[0]):
        target = {"url": _url, "sites": _sites, "run": _run, "app": _app}[kinds[0]](table, value)
    target.options |= read_policy(table, skip=_OWN_KEYS)
    target.name = table.name(target.name)
    if "shards" in table.values:
        target.shards = table.count("shards", 1)
        if kinds != ["sites"] or target.shards > _MAX_SHARDS:
            raise table.mistake("shards", f"splits a `sites` list into at most {_MAX_SHARDS}.")
    return target


def _url(table: Table, url: str) -> ExperimentTarget:
    entry = parse_entry(url)
    if entry.problem:
        raise InputError(f"{entry.site!r} is {entry.problem}.")
    options = {key: str(value) for key, value in move_password({"url": url}).items()}
    return ExperimentTarget(entry.site, entry.site, table, options, parties={_party(entry)})


def _sites(table: Table, name: str) -> ExperimentTarget:
    file = existing_file(table, name)
    parties = {_party(entry) for entry in read_site_list(file) if entry.urls}
    return ExperimentTarget(name, digest(file), table, {"sites": str(file)}, parties=parties)


def _run(table: Table, name: str) -> ExperimentTarget:
    file = existing_file(table, name)
    RunReader(file).close()
    return ExperimentTarget(name, digest(file), table, recording=file)


def _app(table: Table, name: str) -> ExperimentTarget:
    app = read_app(find_app(name, table.file.parent))
    defaults = read_policy(app.policy)
    whole, own = app.fingerprint(), app.fingerprint(own_only=True)
    return ExperimentTarget(app.name, whole, table, defaults=defaults, app=app, app_digest=own)


def digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _party(entry: Entry) -> str:
    party = party_of(entry.urls[0])
    return party.replace("localhost", "127.0.0.1") if party.startswith("localhost") else party


def _group_live(targets: list[ExperimentTarget]) -> None:
    """Put targets that share a site, directly or through others, in one group."""
    owners: dict[str, ExperimentTarget] = {}
    for number, target in enumerate(target for target in targets if target.parties):
        shared = {owners[party].live_group for party in target.parties if party in owners}
        for other in targets if shared else ():
            if other.live_group in shared:
                other.live_group = number
        target.live_group = number
        owners.update(dict.fromkeys(target.parties, target))
