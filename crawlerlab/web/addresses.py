"""The `network` rule: which addresses a crawl may connect to. Nothing here looks up a name."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

# IANA's special-purpose ranges are spelled out because `ipaddress.is_global` counts multicast
# and NAT64 as global, and its answers differ between patch releases of Python.
_SPECIAL_IPV4 = tuple(
    IPv4Network(network)
    for network in (
        "0.0.0.0/8",  # this network
        "10.0.0.0/8",  # private
        "100.64.0.0/10",  # carrier-grade NAT
        "127.0.0.0/8",  # loopback
        "169.254.0.0/16",  # link-local
        "172.16.0.0/12",  # private
        "192.0.0.0/24",  # protocol assignments
        "192.0.2.0/24",  # documentation
        "192.88.99.0/24",  # 6to4 relays
        "192.168.0.0/16",  # private
        "198.18.0.0/15",  # benchmarking
        "198.51.100.0/24",  # documentation
        "203.0.113.0/24",  # documentation
        "224.0.0.0/3",  # multicast, reserved and broadcast
    )
)
_GLOBAL_IPV6 = IPv6Network("2000::/3")
_SPECIAL_IPV6 = (
    IPv6Network("2001::/23"),  # protocol assignments, Teredo among them
    IPv6Network("2001:db8::/32"),  # documentation
    IPv6Network("3fff::/20"),  # documentation
)
_NAT64 = IPv6Network("64:ff9b::/96")


def is_loopback_host(host: str) -> bool:
    """Whether a host is `localhost`, a name under it (RFC 6761), or a loopback address."""
    if host.lower().removesuffix(".").rpartition(".")[2] == "localhost":
        return True
    address = _parse(host)
    return address is not None and address.is_loopback


def is_private_host(host: str) -> bool:
    """Whether a host is loopback, or an address that is not public. Other names are not."""
    address = _parse(host)
    return is_loopback_host(host) if address is None else not _is_public(address)


def may_connect(address: str, network: str, named: bool) -> bool:
    """Whether `network` allows an IP address. `named` means that it is the user's own target."""
    if network not in ("public", "local", "any"):
        raise ValueError(f"Unknown network {network!r}")
    if network == "any":
        return True
    parsed = _parse(address)
    if parsed is None:
        return False
    if network == "local":
        return parsed.is_loopback
    return named or _is_public(parsed)


@lru_cache(maxsize=1024)
def _parse(host: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(host.removeprefix("[").removesuffix("]").removesuffix("."))
    except ValueError:
        return None
    if isinstance(address, IPv6Address) and address.ipv4_mapped is not None:
        return address.ipv4_mapped
    return address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv4Address):
        return not any(address in network for network in _SPECIAL_IPV4)
    # A gateway passes these two kinds on to the IPv4 address inside them.
    if address in _NAT64:
        return _is_public(IPv4Address(address.packed[-4:]))
    if address.sixtofour is not None:
        return _is_public(address.sixtofour)
    return address in _GLOBAL_IPV6 and not any(address in network for network in _SPECIAL_IPV6)
