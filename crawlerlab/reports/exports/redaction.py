"""Redacts a run for sharing: it keeps the shape and the figures, but no name or text of any site.

Rows are copied into a fresh file, so nothing lingers in free pages. Numbers are copied; any other
column, manifest key or option is left out unless a rule here says how to pass it on.
"""

import hashlib
import mimetypes
import re
import secrets
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from crawlerlab.errors import WorkError
from crawlerlab.frontier.samplers import SAMPLERS
from crawlerlab.frontier.strategies import STRATEGIES
from crawlerlab.frontier.vocabulary import ERRORS
from crawlerlab.inputs.options import Trait
from crawlerlab.policy import OPTIONS, Policy, options_with
from crawlerlab.similarity import MEASURES
from crawlerlab.store.format import RUN_FILE, now, write_manifest
from crawlerlab.store.reader import RunReader
from crawlerlab.web.discovery import SOURCES
from crawlerlab.web.domains import party_of
from crawlerlab.web.urls import as_http, is_web, origin_of

_STANDARD_WORDS = {
    *ERRORS,
    *mimetypes.MimeTypes().types_map[True].values(),
    *"application/xhtml+xml text/javascript application/xml".split(),
    *"application/x-www-form-urlencoded multipart/form-data".split(),
    *"alternate canonical icon next nofollow noopener noreferrer prev sponsored stylesheet".split(),
    *"DELETE GET HEAD OPTIONS PATCH POST PUT ugc given_up".split(),
}

_HREF = "iif(typeof(@) = 'integer', (SELECT substr(url, -@) FROM url WHERE id = url_id), @)"

# In a rule, @ stands for the column.
_KEEP, _DROP, _HASH, _URL, _WORDS = "@", "NULL", "hashed(@)", "hashed_url(@)", "standard_words(@)"
RULES: dict[str, dict[str, str]] = {
    "site": {
        "site": _HASH,
        "urls": "json_array(hashed_url(url))",
        "rank": _DROP,  # with a public list, a rank is a name
        "stratum": _HASH,
        "url": _URL,
        "party": "hashed_party(@)",
        "outcome": _KEEP,
        "detail": _DROP,
        "starts": _DROP,
    },
    "url": {"url": _URL},
    "visit": {
        "action": _HASH,
        "via": _KEEP,
        "error": _WORDS,
        "fetched_at": "substr(@, 1, 10)",
        "content_type": _WORDS,
        "detail": _DROP,
        "title": _DROP,
        "headers": "'{}'",
        "digest": "hashed_bytes(@)",
    },
    "reference": {
        "kind": _KEEP,
        "href": f"hashed({_HREF})",
        "text": "''",
        "rel": f"iif(kind IN {SOURCES}, @, {_WORDS})",  # a place is a word of our own
        "action": _HASH,
    },
    "link": {},
    "script": {"sha512": "hashed_bytes(@)"},
    "script_use": {},
    "hop": {"url": _URL, "location": _URL},
    "subrequest": {
        "method": _WORDS,
        "kind": _KEEP,
        "error": _KEEP,
        "content_type": _WORDS,
        "filter": _HASH,
        "entity": _HASH,
        "body_type": _WORDS,
        "body_outline": _DROP,
    },
    "posted_document": {"url": _URL, "body_type": _WORDS, "body_outline": _DROP},
    "stored_cookie": {
        "name": _HASH,
        "domain": "hashed_host(@)",
        "path": _HASH,
        "same_site": _KEEP,
    },
    "storage_name": {"origin": _URL, "name": _HASH},
    "cookie": {"name": _HASH},
    "consent_answer": {
        "platform": _HASH,  # many rules are named after the one site that they serve
        "choice": _KEEP,
        "result": _KEEP,
        "method": _KEEP,
        "detail": _DROP,
    },
    "api_call": {"api": _KEEP},
    "fingerprinter": {"technique": _KEEP},
    "skip": {"action": _HASH, "reason": _KEEP},
    "robots_answer": {"origin": _URL, "error": _WORDS, "body": "x''", "detail": _DROP},
    "robots_revision": {"origin": _URL, "error": _WORDS, "body": "x''", "detail": _DROP},
    "sitemap_entry": {},
    "sitemap_file": {"url": _URL, "error": _WORDS},
    "target_check": {
        "detail": _DROP,
        "url": _URL,
        "verdict": _KEEP,
        "error": _WORDS,
        "final_url": _URL,
        "checked_at": "substr(@, 1, 10)",
    },
}
LEFT_OUT = {
    "fact",
    "resource",
    "resource_body",
    "manifest",
    "measurement",
    "feature",
    "capture",
    "source_line",
}

_MANIFEST_KEYS = "versions start end resumes pace limits".split()
_NAMED_OPTIONS = {"strategy": STRATEGIES, "similarity": MEASURES, "sample": {"none", *SAMPLERS}}
_REDACTED = "redacted"


class Pseudonyms:
    """Replaces names with keyed hashes, under a key that is made for one file and never stored.

    Equal values stay equal. Each method is also an SQL function, and passes None through.
    """

    def __init__(self) -> None:
        self._key = secrets.token_bytes(32)

    def hashed(self, text: str | None) -> str | None:
        return text and self._digest(text.encode(errors="surrogatepass"), 16).hex()

    def hashed_bytes(self, digest: bytes | None) -> bytes | None:
        """Hash a digest again, since it would name the site to anyone with a copy of the page."""
        return digest and self._digest(digest, len(digest))

    def hashed_party(self, party: str | None) -> str | None:
        return party and f"{self._digest(party.encode(), 8).hex()}.invalid"

    def hashed_host(self, domain: str | None) -> str | None:
        """Return a cookie's domain as a name under the pseudonym of its party."""
        party = domain and party_of(f"https://{domain.lstrip('.')}/")
        return domain and f"{self._digest(domain.encode(), 4).hex()}.{self.hashed_party(party)}"

    def hashed_url(self, url: str | None) -> str | None:
        """Return a URL that shares its origin and party with others where the original did."""
        if not url or not is_web(address := as_http(url)):
            return url and f"redacted:{self.hashed(url)}"
        scheme = "https" if address == url else "wss"
        origin = self._digest(origin_of(address).encode(), 4).hex()
        return f"{scheme}://{origin}.{self.hashed_party(party_of(address))}/{self.hashed(url)}"

    def standard_words(self, text: str | None) -> str | None:
        """Keep only the words that mean the same on every site, like `nofollow` or `text/html`."""
        words = re.split(r"[\s;]+", text or "")
        return " ".join(word for word in words if word in _STANDARD_WORDS) or (text and "other")

    def _digest(self, data: bytes, size: int) -> bytes:
        return hashlib.blake2b(data, key=self._key, digest_size=size).digest()


def write_redacted(run: RunReader, path: Path) -> str:
    pseudonyms = Pseudonyms()
    for name in "hashed hashed_bytes hashed_host hashed_party hashed_url standard_words".split():
        run.connection.create_function(name, 1, getattr(pseudonyms, name), deterministic=True)
    # A site's id is its line in the list, so the sites are numbered again in a random order.
    run.connection.execute("CREATE TEMP TABLE _renumbered (old INTEGER PRIMARY KEY, new INTEGER)")
    run.connection.execute(
        "INSERT INTO _renumbered SELECT id, row_number() OVER (ORDER BY hashed(site)) FROM site"
    )
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as copy:
            RUN_FILE.create(copy)
            write_manifest(copy, _manifest(run))
            for table in RULES:
                _copy_table(run.connection, copy, table)
            copy.execute("COMMIT")
    except sqlite3.OperationalError as error:
        raise WorkError(f"Could not write the redacted run: {error}.") from None
    return "a run with URLs hashed and text removed"


def _copy_table(source: sqlite3.Connection, copy: sqlite3.Connection, table: str) -> None:
    expressions = {}
    for column, declared in source.execute("SELECT name, type FROM pragma_table_info(?)", [table]):
        rule = RULES[table].get(column, _KEEP if declared in {"INTEGER", "REAL"} else _DROP)
        if column == "site_id" or (table, column) == ("site", "id"):
            rule = "(SELECT new FROM _renumbered WHERE old = @)"
        expressions[column] = rule.replace("@", f"source.{column}")
    copy.executemany(
        f"INSERT INTO {table} ({', '.join(expressions)})"
        f" VALUES ({', '.join('?' * len(expressions))})",
        source.execute(f"SELECT {', '.join(expressions.values())} FROM {table} AS source"),
    )


def _manifest(run: RunReader) -> dict[str, Any]:
    old = run.manifest
    new = {key: old[key] for key in _MANIFEST_KEYS if key in old}
    new["spider"] = old["spider"] if old["spider"] in {"measure", "inventory"} else _REDACTED
    new["policy"] = {name: _option(name, value) for name, value in run.policy.recorded().items()}
    if "pace" in new:
        new["pace"] = {**new["pace"], "visit_header": None}
    if origin := old.get("replay_of"):
        new["replay_of"] = {"start": origin["start"], "end": origin["end"]}
    if browser := old.get("browser"):
        new["browser"] = {key: browser[key] for key in ("version", "waits") if key in browser}
    if outages := old.get("outages"):
        new["outages"] = [outage | {"detail": None} for outage in outages]
    if "crawler" in old:
        new["crawler"] = "another crawler"
    if old.get("credentials"):
        new["credentials"] = [name for name in old["credentials"] if name in OPTIONS]
    return {**new, "format_version": RUN_FILE.version, "redacted": now()}


def _option(name: str, value: Any) -> Any:
    """Keep numbers, defaults and public text. Any other text may name a site."""
    is_public = name in options_with(Trait.PUBLIC) or value == Policy().recorded()[name]
    if is_public or not value or isinstance(value, int | float):
        return value
    if not isinstance(value, str):
        return [_REDACTED]
    return value if value.partition(":")[0] in _NAMED_OPTIONS.get(name, ()) else _REDACTED
