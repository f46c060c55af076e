"""Refuses, and notes, any connection or look-up beyond loopback.

conftest.py puts this folder on PYTHONPATH, so every Python process of the test suite loads it.
"""

import ipaddress
import os
import socket
import sys
from pathlib import Path


def _is_local(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return not host or host.lower().removesuffix(".").rpartition(".")[2] == "localhost"
    return address.is_loopback


def _audit(event, arguments):
    if event in {"socket.connect", "socket.sendto"}:
        if arguments[0].family not in {socket.AF_INET, socket.AF_INET6}:
            return
        host = arguments[1][0]
    elif event in {"socket.getaddrinfo", "socket.gethostbyname"}:
        host = arguments[0]
    else:
        return
    if event == "socket.gethostbyname" and host == socket.gethostname():
        raise socket.gaierror(socket.EAI_NONAME, "smtplib wants this only for its greeting")
    if not _is_local(host):
        if log := os.environ.get("TEST_STRAY_CONNECTIONS"):
            with Path(log).open("a") as file:
                print(event, host, os.environ.get("PYTEST_CURRENT_TEST"), file=file)
        raise PermissionError(f"The tests may reach only loopback, not {host}")


sys.addaudithook(_audit)
