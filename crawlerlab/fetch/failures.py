"""Names a failed transfer: its error, its cause, and the part of ours that may be at fault."""

import errno
import os
import re
import socket
import ssl
from contextvars import ContextVar
from time import monotonic
from typing import Any

import aiohttp

from crawlerlab.fetch.messages import Fault, FetchResult, SendOptions, Trace
from crawlerlab.web.urls import origin_of

current_trace: ContextVar[Trace] = ContextVar("current_trace")
"""The trace of the request that this task is sending."""

_MAX_DETAIL_LENGTH = 300
_ERRNO = re.compile(r"\[(?:Errno|WinError) (\d+)\]")
_NO_RESOURCES = {errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM}
_NO_ROUTE = {errno.ENETUNREACH, errno.ENETDOWN, errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT}
_NO_SUCH_NAME = {socket.EAI_NONAME, getattr(socket, "EAI_NODATA", socket.EAI_NONAME)}
_GATEWAY_STATUSES = {502, 503, 504}
_TLS_FAILURES = (aiohttp.ClientSSLError, ssl.SSLError)


class TracedConnector(aiohttp.TCPConnector):
    """Notes how each address of a host fails, since aiohttp reports only the last one."""

    async def _wrap_create_connection(self, *args: Any, **kwargs: Any) -> Any:
        trace = current_trace.get(None) or Trace()
        trace.reused, trace.connecting, trace.connect_began_at = False, True, monotonic()
        trace.over_ipv4 |= any(info[0] == socket.AF_INET for info in kwargs["addr_infos"])
        try:
            connection = await super()._wrap_create_connection(*args, **kwargs)
        except OSError as error:
            trace.connect_errors.append(error)
            raise
        trace.connecting = False
        return connection


def is_unknown_name(error: OSError) -> bool:
    """Tell whether a failed look-up says that the name has no address, and not that it broke."""
    return isinstance(error, socket.gaierror) and error.errno in _NO_SUCH_NAME


def note_failure(error: Exception, result: FetchResult, trace: Trace, options: SendOptions) -> None:
    """Fill in the result's `error` and `detail`, and the trace's `fault`."""
    errors = [*trace.connect_errors, error] if trace.connecting else [error]
    # A server that showed a certificate was reached, whatever its other addresses did.
    error = next((each for each in errors if isinstance(each, _TLS_FAILURES)), errors[0])
    result.error = _classify(error, has_headers=result.status is not None)
    result.detail = _words(error) or f"No whole answer came in {options.timeout_seconds:g} s"
    trace.fault = _fault(errors, result.error, trace)
    if not trace.proxy or trace.fault == "descriptors":
        return
    if isinstance(error, aiohttp.ClientHttpProxyError):
        _note_proxy_status(error.status, result, trace)
    elif trace.connecting or result.error == "dns":  # the only host that we connect to
        forbidden = isinstance(_cause(error), PermissionError)
        trace.fault = "proxy_setup" if forbidden else "proxy"
        result.error = "proxy"
        result.detail = f"The proxy {origin_of(trace.proxy)} cannot be reached: {result.detail}"


def note_answer(result: FetchResult, trace: Trace) -> None:
    """Note whether an answer is the site's. For plain HTTP, a proxy may answer in its place."""
    forwarded = trace.proxy and result.url.startswith("http:")
    if not forwarded or result.status not in {407, *_GATEWAY_STATUSES}:
        trace.answered = result.status is not None
        return
    marked = "x-squid-error" in result.headers or "error=" in result.headers.get("proxy-status", "")
    if marked or result.status == 407:
        _note_proxy_status(result.status, result, trace)
    else:
        trace.fault = "gateway"


def is_sign_of_life(result: FetchResult, trace: Trace) -> bool:
    """Tell whether a probe was answered. One that a middleware kept back shows no failure."""
    return (result.status is not None and not trace.fault) or result.error == "ignored"


def is_closed_port(trace: Trace) -> bool:
    """Tell whether the host itself turned a connection down, which it takes a route to do."""
    errors = () if trace.proxy or not trace.connecting else trace.connect_errors
    return any(errno.ECONNREFUSED in _errnos(_cause(error)) for error in errors)


def blame_proxy(status: int | None, result: FetchResult, proxy: str) -> None:
    """Turn the proxy's own answer into a failure to connect, which names the proxy."""
    result.status, result.headers, result.body = None, {}, b""
    result.error, result.detail = "proxy", f"The proxy {origin_of(proxy)} answered {status}"


def _note_proxy_status(status: int | None, result: FetchResult, trace: Trace) -> None:
    blame_proxy(status, result, trace.proxy or "")
    trace.fault = "proxy_login" if status == 407 else None


def _classify(error: Exception, *, has_headers: bool) -> str:
    if isinstance(error, TimeoutError):
        return "timeout"
    if has_headers:
        return "incomplete"
    if isinstance(error, _TLS_FAILURES):
        return "tls"
    if isinstance(error, aiohttp.ClientConnectorDNSError | socket.gaierror):
        return "dns"
    if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ClientHttpProxyError):
        return "refused"
    return "reset"


def _fault(errors: list[Exception], name: str, trace: Trace) -> Fault | None:
    numbers = {number for error in errors for number in _errnos(_cause(error))}
    if name == "tls":
        return None
    if numbers & _NO_RESOURCES:
        return "descriptors"
    if name == "dns":
        cause = _cause(errors[0])
        return None if isinstance(cause, OSError) and is_unknown_name(cause) else "resolver"
    # Many a working network has no IPv6, so a host with no other address shows nothing.
    ipv6_only = trace.connecting and not trace.over_ipv4
    return "route" if numbers and numbers <= _NO_ROUTE and not ipv6_only else None


def _cause(error: Exception) -> BaseException:
    wraps = isinstance(error, aiohttp.ClientConnectorError)
    return (error.__cause__ or error) if wraps else error


def _errnos(error: BaseException) -> list[int]:
    """Return the system's error numbers. Those of several addresses come joined into one text."""
    if not isinstance(error, OSError) or isinstance(error, socket.gaierror | ssl.SSLError):
        return []
    return [error.errno] if error.errno else list(map(int, _ERRNO.findall(str(error))))


def _words(error: Exception) -> str:
    """Give the cause without the URL, which may hold a secret. A timeout has no words."""
    cause = _cause(error)
    if numbers := _errnos(cause):
        return "; ".join(dict.fromkeys(map(os.strerror, numbers)))
    if isinstance(cause, TimeoutError):
        return "The connection timed out" if isinstance(cause, aiohttp.ClientError) else ""
    words = getattr(cause, "strerror", None) or getattr(cause, "message", None) or cause
    if not isinstance(words, str | BaseException):  # the part of a head that had arrived
        words = "Server disconnected"
    first_line = str(words).strip().partition("\n")[0].rstrip(":")
    return re.sub(r" \(_ssl\.c:\d+\)", "", first_line)[:_MAX_DETAIL_LENGTH] or type(cause).__name__
