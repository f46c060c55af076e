"""Chooses the run file, and decides between starting, resuming, extending and refusing."""

import dataclasses
import logging
import math
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from crawlerlab.errors import InputError, require
from crawlerlab.fetch.network import HttpSettings
from crawlerlab.fetch.target import Credentials
from crawlerlab.frontier.vocabulary import FAILED_OUTCOMES
from crawlerlab.inputs.entries import Entry
from crawlerlab.inputs.options import Trait
from crawlerlab.inputs.tracker_lists import TrackerLists
from crawlerlab.live.listing import Listing
from crawlerlab.live.targets import CONSENT_DEMO, DEMO, FOLDER, RunTargets
from crawlerlab.policy import Policy, describe_differences, differences, options_with
from crawlerlab.store.format import new_manifest, now
from crawlerlab.store.parts import take_over_all
from crawlerlab.store.reader import RunReader
from crawlerlab.store.writer import RunWriter
from crawlerlab.web import limits
from crawlerlab.web.discovery import EXTRA_MODULES
from crawlerlab.web.urls import resolve

logger = logging.getLogger(__name__)

_PACE_KEYS = (
    "site loopback_site connections timeout_seconds retries verify_tls cookies commit_seconds"
    " visit_header"
).split()
_BUDGETS = {"max_pages": "page_budget", "max_seconds": "time_budget"}


def _stem(policy: Policy) -> str:
    if policy.url:
        target = policy.url.split("://")[-1].partition("/")[0]
    else:
        target = Path(policy.sites or policy.folder or "demo").name.partition(".")[0]
    parts = (target[:60], policy.shard, policy.strategy[-30:])
    return re.sub(r"[^A-Za-z0-9.]+", "-", "-".join(filter(None, parts))).strip("-.")


def new_run_path(folder: Path, policy: Policy) -> Path:
    name = f"{_stem(policy)}-{datetime.now():%Y%m%d-%H%M%S}"
    paths = (folder / f"{name}{f'-{number}' if number > 1 else ''}.sqlite" for number in count(1))
    return next(path for path in paths if not path.exists())


def choose_path(
    policy: Policy, manifest: Mapping[str, Any], inputs: RunTargets, folder: Path
) -> Path:
    """Return `out`, or else an earlier run of this policy with work left, or a new file."""
    if policy.out:
        return Path(policy.out).expanduser()
    for path, old in _earlier_runs(policy, folder):
        if not (_obstacle(old, manifest, inputs) or _changes(old, manifest)):
            return path
    if policy.retry_failed:
        raise InputError(
            f"No run of this policy is in {folder}/ to retry. Name it with -a out=FILE."
        )
    return new_run_path(folder, policy)


def find_run_of_first_release(spider: str, policy: Policy, folder: Path) -> Path | None:
    """Return the run that this policy would resume, if release 1.0 began it."""
    for path, old in _earlier_runs(policy, folder):
        changed = _changes(old, {"policy": policy.recorded()})
        fits = all(policy.out and _is_raised_budget(name, *pair) for name, pair in changed.items())
        if fits and old["spider"] == spider and old["versions"]["crawlerlab"] == "1.0.0":
            return path
    return None


def _earlier_runs(policy: Policy, folder: Path) -> Iterator[tuple[Path, Mapping[str, Any]]]:
    """Yield `out`, or else the folder's runs with work left, newest first, with their manifests."""
    if policy.overwrite:
        return
    paths = (
        [Path(policy.out).expanduser()] if policy.out else folder.glob(f"{_stem(policy)}-*.sqlite")
    )
    for path in sorted(paths, key=lambda path: path.stem, reverse=True):
        try:
            with RunReader(path) as run:
                manifest, is_finished = run.manifest, run.finished
        except InputError:
            continue
        if policy.out or policy.retry_failed or not is_finished:
            yield path, manifest


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Compare two manifests' policies. An input may have moved, since its contents are compared."""
    changed = differences(old["policy"], new["policy"])
    return {name: pair for name, pair in changed.items() if name not in options_with(Trait.PLACE)}


def _obstacle(old: Mapping[str, Any], new: Mapping[str, Any], inputs: RunTargets) -> str | None:
    if old.get("replay_of") or old.get("crawler") or old.get("redacted"):
        return "holds a run that was not crawled live by crawlerlab"
    if old["spider"] != new["spider"]:
        return f"was written by the {old['spider']} spider"
    changed = _changes(old, new)
    refused = {name: pair for name, pair in changed.items() if not _is_raised_budget(name, *pair)}
    if refused:
        return f"holds a run with another policy: {describe_differences(refused)}"
    if not inputs.is_input_of(old):
        what = "another build" if new["policy"]["folder"] else "other sites or start URLs"
        return f"holds a run of {what}: the input has changed"
    if old.get("lists") != new.get("lists"):
        return "was labelled with other filter_lists or entities (`replay` applies new ones)"
    if missing := set(old.get("credentials", ())) - set(new["credentials"]):
        return f"was crawled with {' and '.join(sorted(missing))}, which must be given again"
    return None


def _is_raised_budget(name: str, old: Any, new: Any) -> bool:
    return name in _BUDGETS and (new or math.inf) > (old or math.inf)


def resume(
    writer: RunWriter, policy: Policy, manifest: Mapping[str, Any], inputs: RunTargets
) -> bool:
    """Prepare an existing run to go on. Return False if nothing is left to do."""
    old = writer.manifest
    if obstacle := _obstacle(old, manifest, inputs):
        raise InputError(
            f"{writer.path} {obstacle}. Name another file with out, or add -a overwrite=true."
        )
    raised = _changes(old, manifest)
    for name in raised:
        writer.extend(_BUDGETS[name])
    retried = writer.forget([*FAILED_OUTCOMES, "time_budget"]) if policy.retry_failed else 0
    latest = ChainMap[str, Any](*reversed(old.get("resumed_at", [])), dict(old), {"settings": {}})
    changed = latest["settings"].items() ^ manifest.get("settings", {}).items()
    has_work = not old["end"] or raised or retried
    if names := ", ".join(sorted({name for name, _ in changed})):
        effect = "The change is recorded" if has_work else "It is finished, and stays as it is"
        logger.warning("%s was crawled with other values of %s. %s.", writer.path, names, effect)
    if not has_work:
        return False
    resumed = {"at": now(), "extended": raised, "retried_sites": retried}
    for key in ("versions", "pace", "user_agent", "settings"):
        if key in manifest and manifest[key] != latest[key]:
            resumed[key] = manifest[key]
    writer.note(
        policy=manifest["policy"],
        end=None,
        resumes=old["resumes"] + 1,
        resumed_at=[*old.get("resumed_at", []), resumed],
    )
    writer.commit()
    return True


class OpenedRun:
    """Opens or resumes a run file, and holds its lock. An `InputError` leaves it unchanged."""

    def __init__(
        self,
        spider: str,
        policy: Policy,
        http: HttpSettings,
        folder: Path,
        failures: Mapping[str, bool],
        **notes: object,
    ) -> None:
        """Open it. `notes` are further keys for the manifest.

        `failures` are the URLs to `recheck`, each with whether it is visited or only checked.
        """
        for source in policy.discover:
            for module in EXTRA_MODULES.get(source, ()):
                require(module, extra="discover", purpose=f"discover={source}")
        self.credentials = Credentials(policy)
        inputs = RunTargets(policy, list(failures))
        self.starts = inputs.starts
        self.failed_checks: list[str] = []
        self.demo_url: str | None = None
        lists = TrackerLists(policy.filter_lists, policy.entities)
        if lists.hashes:
            notes["lists"] = lists.hashes
        manifest = new_manifest(
            spider, policy, **inputs.notes(), **_describe(policy, http), **notes
        )
        with ExitStack() as stack:
            path = choose_path(policy, manifest, inputs, folder)
            self.writer = stack.enter_context(RunWriter(path, overwrite=policy.overwrite))
            self.writer.lists = lists
            take_over_all(self.writer)
            self.resumed = not self.writer.is_new
            self.has_work = self.writer.is_new or resume(self.writer, policy, manifest, inputs)
            entries = inputs.entries
            is_served = policy.is_demo or policy.folder or policy.sites == CONSENT_DEMO
            if is_served and self.has_work:
                # The stored URLs hold the port, so a resumed run needs the same one.
                name, key = (FOLDER, "folder_port") if policy.folder else (DEMO, "demo")
                port = self.writer.manifest[key] if self.resumed else 0
                url, manifest[key] = _serve(stack, policy, port)
                listed = [_at_port(entry, manifest[key]) for entry in entries]
                entries = listed if policy.sites else [Entry(name, (url,))]
                self.demo_url = url if policy.is_demo else None
            if failures and self.has_work:
                self.starts = []
                for url, is_visited in failures.items():
                    urls = self.starts if is_visited else self.failed_checks
                    urls.append(resolve(url, entries[0].urls[0]) or url)
            if self.writer.is_new:
                self.writer.create(manifest, entries)
            self.listing = Listing(self.writer, inputs, policy.sites)
            self.listing.warn_of_bad(inputs.entries)
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._resources.close()


def _at_port(entry: Entry, port: int) -> Entry:
    return dataclasses.replace(entry, urls=(f"http://{entry.site}:{port}/",))


def _serve(stack: ExitStack, policy: Policy, port: int) -> tuple[str, int]:
    """Serve the folder or the demo site until `stack` closes, and return its URL and port."""
    try:
        if policy.folder:
            from crawlerlab.live.folder import serve_folder

            return stack.enter_context(serve_folder(policy.folder, policy.base_url, port))
        from crawlerlab.demo import serve

        server = stack.enter_context(serve(port=port))
    except OSError as error:
        raise InputError(
            f"The {'folder' if policy.folder else 'demo site'} cannot listen on port {port} "
            f"({error.strerror}). Free the port, or start afresh with -a overwrite=true."
        ) from None
    return server.url, server.port


def _describe(policy: Policy, http: HttpSettings) -> dict[str, Any]:
    pace = dataclasses.asdict(http)
    stated = {
        name.lower(): value for name, value in vars(limits).items() if name.startswith("MAX_")
    }
    return {
        "user_agent": http.user_agent,
        "limits": stated | {name: pace[name] for name in ("max_body_bytes", "max_redirects")},
        "pace": {name: pace[name] for name in _PACE_KEYS},
        "credentials": [n for n in options_with(Trait.LOGIN) if getattr(policy, n)],
    }
