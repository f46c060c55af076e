"""The rule as a pure function: nothing here opens a socket."""

import pytest

from crawlerlab.web.addresses import is_loopback_host, is_private_host, may_connect

LOOPBACK = ["127.0.0.1", "127.9.9.9", "::1", "[::1]", "::1%lo", "::ffff:127.0.0.1"]
PUBLIC = [
    "1.2.3.4",
    "100.128.0.1",
    "2a00::1",
    "::ffff:1.2.3.4",
    "64:ff9b::102:304",
    "2002:102:304::",
]
OTHER = [
    *["0.0.0.0", "10.0.0.1", "172.31.0.1", "192.168.0.1", "100.64.0.1", "169.254.0.1"],
    *["192.0.0.8", "198.19.0.1", "203.0.113.1", "224.0.1.1", "240.0.0.1", "255.255.255.255"],
    *["::", "fe80::1%eth0", "fec0::1", "fd00::1", "ff0e::1", "2001::1", "2001:db8::1"],
    *["::ffff:10.0.0.1", "::7f00:1", "64:ff9b::7f00:1", "64:ff9b:1::1", "2002:a00:1::"],
]


@pytest.mark.parametrize("address", LOOPBACK + PUBLIC + OTHER)
def test_the_network_rule(address):
    assert may_connect(address, "public", named=False) == (address in PUBLIC)
    assert may_connect(address, "public", named=True)
    assert may_connect(address, "local", named=True) == (address in LOOPBACK)
    assert may_connect(address, "any", named=False)
    assert is_loopback_host(address) == (address in LOOPBACK)
    assert is_private_host(address) == (address not in PUBLIC)


@pytest.mark.parametrize("text", ["", "localhost", "0x7f.1"])
def test_what_is_not_an_address_is_refused(text):
    assert not may_connect(text, "public", named=True)
    assert not may_connect(text, "local", named=True)


def test_names():
    local = ["localhost", "LOCALHOST.", "a.b.localhost"]
    hosts = [*local, "mylocalhost", "localhost.example", "127.0.0.1.example"]
    assert list(filter(is_loopback_host, hosts)) == list(filter(is_private_host, hosts)) == local
