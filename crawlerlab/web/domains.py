"""Registrable domains and parties, by the Public Suffix List that ships with tldextract."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from crawlerlab.web.urls import host_of, is_web, origin_of, port_of

if TYPE_CHECKING:
    from tldextract import TLDExtract

_IPV4 = re.compile(r"\d+\.\d+\.\d+\.\d+")


@cache
def suffix_extractor() -> "TLDExtract":
    from tldextract import TLDExtract

    return TLDExtract(cache_dir=None, suffix_list_urls=(), include_psl_private_domains=True)


def is_address(host: str) -> bool:
    return host.startswith("[") or _IPV4.fullmatch(host) is not None


def registrable_domain(host: str) -> str | None:
    """Return the public suffix and one more label, or None for an address or a bare suffix."""
    host = host.lower().removesuffix(".")
    if is_address(host) or host.startswith("."):
        return None
    labels = host.split(".")
    # By the list's default rule, a host with no listed suffix has its last label for one.
    suffix = "" if labels[-1] == "localhost" else suffix_extractor()(host.removesuffix(".")).suffix
    wanted = suffix.count(".") + 2
    return ".".join(labels[-wanted:]) if len(labels) >= wanted else None


def party_of(url: str) -> str:
    """Return a URL's owner: its registrable domain, or its host and port if it has none."""
    return _party(origin_of(url))


def belongs_to(url: str, party: str) -> bool:
    """Whether a URL has this party. The test for a substring spares most URLs the look-up."""
    return party in url and is_web(url) and party_of(url) == party


@lru_cache(maxsize=4096)
def _party(origin: str) -> str:
    host, port = host_of(origin), port_of(origin)
    return registrable_domain(host) or (f"{host}:{port}" if port else host)
