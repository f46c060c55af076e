"""The sites that a policy names, read and checked before the first request."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any
from urllib.parse import unquote

from crawlerlab.errors import InputError
from crawlerlab.inputs.entries import Entry, parse_entry
from crawlerlab.inputs.list_blocks import ListHashes
from crawlerlab.inputs.sitelists import SiteList, read_urls, select
from crawlerlab.inputs.userinfo import CUT_LOGIN_ADVICE, has_cut_login, split_userinfo
from crawlerlab.policy import Policy
from crawlerlab.web.addresses import is_loopback_host
from crawlerlab.web.urls import host_of

DEMO, FOLDER = "demo", "folder"
"""The names of the built-in site and of a folder, which have no fixed URL."""

CONSENT_DEMO = "demo:consent"
"""The value of `sites` that stands for the built-in sites with consent banners."""

FIRST_ENTRIES = 2000
"""So many entries are stored before the first request, and the others while the crawl runs."""


def move_password(given: Mapping[str, object]) -> dict[str, object]:
    """Move a user name and password from `url` to `auth`, so that they are never stored."""
    login, url = split_userinfo(str(given.get("url", "")))
    if login is None or login.lower().startswith("mailto:"):
        return dict(given)
    auth = unquote(login if ":" in login else f"{login}:")
    return {"auth": auth, **given, "url": url}


class RunTargets:
    """Reads a policy's sites. Of a long list it reads only the beginning, and leaves `rest`."""

    def __init__(self, policy: Policy, failures: Sequence[str] = ()) -> None:
        self._policy = policy
        self._hashes, self._text_hash = ListHashes(with_layout=bool(policy.shard)), None
        if policy.sites and policy.sites != CONSENT_DEMO:
            site_list = SiteList(policy.sites, with_layout=bool(policy.shard))
            self._hashes, self._text_hash = site_list.hashes, _text_of(site_list.text_hash)
            listed = site_list.entries(policy.top)
        else:
            listed = select(unlisted := _unlisted_entries(policy), top=policy.top)
            for entry in unlisted:
                self._hashes.add([entry.line], [entry.rank], [entry.site])
        index, _, parts = (policy.shard or "").partition("/")
        shard = (int(index), int(parts)) if parts else None
        chosen = select(listed, strata=policy.strata, seed=policy.seed, shard=shard)
        self.entries = list(islice(chosen, None if _needs_consent(policy) else FIRST_ENTRIES))
        """Empty for the demo site and for a folder."""
        more = list(islice(chosen, 1))
        self.rest = chain(more, chosen) if more else None
        self._is_long = bool(more)
        if policy.starts and not self.entries:
            raise InputError("starts adds to a site. Name the site with -a url=URL.")
        self.starts = read_urls(policy.starts, self.entries[0].urls[0]) if policy.starts else []
        self._hashes.entries.update("\n".join([*self.starts, *failures]).encode())
        if policy.folder:
            from crawlerlab.live.folder import folder_state

            self._hashes.entries.update(folder_state(policy.folder).encode())
        _check_consent(policy, self.entries)

    def notes(self) -> dict[str, str | None]:
        """Return the manifest's keys that identify the input, as far as it has been read."""
        digests = {"input_hash": self._hashes.entries}
        if self._policy.shard:
            digests["layout_hash"] = self._hashes.layout
        notes = {key: None if self.rest else _text_of(digest) for key, digest in digests.items()}
        return notes | ({"text_hash": self._text_hash} if self._is_long else {})

    def is_input_of(self, manifest: Mapping[str, Any]) -> bool:
        """Tell whether a run was made from the same input. The same text spares reading it all."""
        if self._text_hash and manifest.get("text_hash") == self._text_hash:
            return True
        return bool(manifest.get("input_hash")) and manifest["input_hash"] == self._input_hash

    @cached_property
    def _input_hash(self) -> str:
        if not (self.rest and self._policy.sites):
            return _text_of(self._hashes.entries)
        again = SiteList(self._policy.sites)
        again.skim()
        return _text_of(again.hashes.entries)


def _text_of(digest: "hashlib._Hash") -> str:
    return f"sha256:{digest.hexdigest()}"


def _unlisted_entries(policy: Policy) -> list[Entry]:
    if policy.sites:
        return list(_demo_list())
    return [_single_entry(policy.url)] if policy.url else []


def _demo_list() -> Iterator[Entry]:
    """Yield entries whose URLs lack the port, which is known only once the server listens."""
    from crawlerlab.demo.consent import SITES

    for line, host in enumerate(SITES, start=1):
        yield Entry(host, (f"http://{host}/",), line, line)


def _single_entry(url: str) -> Entry:
    if has_cut_login(url):
        raise InputError(f"Bad value for url: its host is unclear. {CUT_LOGIN_ADVICE}")
    entry = parse_entry(url)
    if entry.problem:
        raise InputError(f"Bad value for url: {entry.problem}. Give a domain or an http(s) URL.")
    return entry


def _needs_consent(policy: Policy) -> bool:
    return not policy.allow_changes and (policy.clicks or policy.forms == "all")


def _check_consent(policy: Policy, entries: list[Entry]) -> None:
    if not _needs_consent(policy):
        return
    elsewhere = [e.site for e in entries if e.urls and not is_loopback_host(host_of(e.urls[0]))]
    may_leave = (policy.scope == "all" or policy.follow_away) and policy.network != "local"
    if elsewhere or may_leave:
        raise InputError(
            f"Clicks and forms=all can change data on {[*elsewhere, 'other sites'][0]}. "
            "If you have permission for that, add -a allow_changes=true."
        )
