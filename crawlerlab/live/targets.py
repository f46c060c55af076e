"""The sites that a policy names, read and checked before the first request."""

import dataclasses
import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import unquote

from crawlerlab.errors import InputError
from crawlerlab.inputs.entries import Entry, parse_entry
from crawlerlab.inputs.sitelists import read_site_list, read_urls, select
from crawlerlab.policy import Policy
from crawlerlab.web.addresses import is_loopback_host
from crawlerlab.web.urls import host_of

DEMO, FOLDER = "demo", "folder"
"""The names of the built-in site and of a folder, which have no fixed URL."""

CONSENT_DEMO = "demo:consent"
"""The value of `sites` that stands for the built-in sites with consent banners."""

_USERINFO = re.compile(r"^(\s*(?:[a-z]+://)?)([^/?#]*)@", re.IGNORECASE)


def move_password(given: Mapping[str, object]) -> dict[str, object]:
    """Move a user name and password from `url` to `auth`, so that they are never stored."""
    url = str(given.get("url", ""))
    if (match := _USERINFO.match(url)) is None or match[2].lower().startswith("mailto:"):
        return dict(given)
    auth = unquote(match[2] if ":" in match[2] else f"{match[2]}:")
    return {"auth": auth, **given, "url": match[1] + url[match.end() :]}


@dataclasses.dataclass(frozen=True)
class RunTargets:
    entries: list[Entry]
    """Empty for the demo site and for a folder."""
    starts: list[str]
    hash: str
    """The hash of the whole list as it was read, so saving it another way changes nothing."""
    layout_hash: str
    """The hash of the entries' line numbers, by which shards are merged."""


def read_run_targets(policy: Policy, failures: Sequence[str] = ()) -> RunTargets:
    digest, layout = hashlib.sha256(), hashlib.sha256()

    def hashed(entries: Iterator[Entry]) -> Iterator[Entry]:
        for entry in entries:
            digest.update(f"{entry.rank} {entry.site}\n".encode(errors="replace"))
            layout.update(f"{entry.line}\n".encode())
            yield entry

    if policy.sites:
        listed = hashed(
            _demo_list() if policy.sites == CONSENT_DEMO else read_site_list(policy.sites)
        )
        index, _, parts = (policy.shard or "").partition("/")
        shard = (int(index), int(parts)) if parts else None
        entries = list(
            select(listed, top=policy.top, strata=policy.strata, seed=policy.seed, shard=shard)
        )
        for _ in listed:  # the hash covers rows that the selection did not need
            pass
    else:
        entries = list(hashed(iter([_single_entry(policy.url)] if policy.url else [])))
    if policy.starts and not entries:
        raise InputError("starts adds to a site. Name the site with -a url=URL.")
    starts = read_urls(policy.starts, entries[0].urls[0]) if policy.starts else []
    digest.update("\n".join([*starts, *failures]).encode())
    if policy.folder:
        from crawlerlab.live.folder import folder_state

        digest.update(folder_state(policy.folder).encode())
    _check_consent(policy, entries)
    return RunTargets(
        entries, starts, f"sha256:{digest.hexdigest()}", f"sha256:{layout.hexdigest()}"
    )


def _demo_list() -> Iterator[Entry]:
    """Yield entries whose URLs lack the port, which is known only once the server listens."""
    from crawlerlab.demo.consent import SITES

    for line, host in enumerate(SITES, start=1):
        yield Entry(host, (f"http://{host}/",), line, line)


def _single_entry(url: str) -> Entry:
    entry = parse_entry(url)
    if entry.problem:
        raise InputError(f"Bad value for url: {entry.problem}. Give a domain or an http(s) URL.")
    return entry


def _check_consent(policy: Policy, entries: list[Entry]) -> None:
    if policy.allow_changes or not (policy.clicks or policy.forms == "all"):
        return
    elsewhere = [e.site for e in entries if e.urls and not is_loopback_host(host_of(e.urls[0]))]
    may_leave = (policy.scope == "all" or policy.follow_away) and policy.network != "local"
    if elsewhere or may_leave:
        raise InputError(
            f"Clicks and forms=all can change data on {[*elsewhere, 'other sites'][0]}. "
            "If you have permission for that, add -a allow_changes=true."
        )
