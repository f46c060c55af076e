"""Decides who may use the dashboard.

Any page open in the user's browser can send requests to loopback. So a request must name a host
that is ours (against DNS rebinding), and a change must come from one of our own forms.
"""

import hmac
import re
import secrets
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import quote

from flask import Flask, Response, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from crawlerlab.errors import InputError
from crawlerlab.web.addresses import is_loopback_host
from crawlerlab.web.domains import is_address

_SHORTEST_TOKEN = 16
_MOST_SESSIONS = 100
_OWN_PATH = re.compile(r"/(?![/\\])[^\x00-\x1f\x7f]*")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class AccessControl:
    """Checks each request's host name, origin and token before any page sees it."""

    def __init__(self, host: str, token: str | None = None, names: Iterable[str] = ()) -> None:
        self.host = host
        self._names = {name.lower() for name in ("localhost", host, *names)}
        self._exposed = not all(map(is_loopback_host, self._names))
        if self._exposed and not token:
            raise InputError(
                "Beyond loopback the dashboard needs a token. Set CRAWLERLAB_DASHBOARD_TOKEN "
                f"to a random text of {_SHORTEST_TOKEN} characters or more."
            )
        if token and len(token) < _SHORTEST_TOKEN:
            raise InputError(
                f"The token is too easy to guess. Use {_SHORTEST_TOKEN} characters or more."
            )
        self._token = token
        self._sessions: deque[str] = deque(maxlen=_MOST_SESSIONS)
        self._form_key = secrets.token_urlsafe()
        # Cookies ignore the port, and one machine may run several dashboards.
        self._cookie = f"crawlerlab-{secrets.token_hex(4)}"

    def guard(self, app: Flask) -> None:
        app.before_request(self._admit)
        app.after_request(_harden)
        app.add_url_rule("/login", "login", self._log_in, methods=["GET", "POST"])
        app.add_url_rule("/logout", "logout", self._log_out, methods=["POST"])
        app.jinja_env.globals.update(form_key=self._form_key, has_token=bool(self._token))

    def _admit(self) -> ResponseReturnValue | None:
        host = request.headers.get("Host", "").lower()
        name = re.sub(r":\d+$", "", host)
        # An address cannot be rebound, so an exposed dashboard answers to any.
        by_address = is_address(name) and (self._exposed or is_loopback_host(name))
        if name not in self._names and not by_address:
            return Response("Unknown host name. See --allow-host.\n", 400, mimetype="text/plain")
        if request.method not in ("GET", "HEAD"):
            is_ours = request.headers.get("Origin") in (None, f"http://{host}", f"https://{host}")
            same_site = request.headers.get("Sec-Fetch-Site", "none") in ("same-origin", "none")
            if not (is_ours and same_site):
                abort(403, "This request came from another site.")
        if request.endpoint in ("login", "static"):
            return None
        if not self._is_known():
            is_feed = request.path == "/feed.atom"
            challenge = {"WWW-Authenticate": "Basic realm=feed"}
            asked = quote(request.path) + f"?{request.query_string.decode(errors='replace')}"
            wanted = asked.removesuffix("?") if request.method == "GET" else ""
            return render_template("login.html", wanted=wanted), 401, challenge if is_feed else {}
        if request.method == "POST" and not _same(request.form.get("form_key"), self._form_key):
            abort(403, "The form has expired. Go back, reload the page and try again.")
        return None

    def _is_known(self) -> bool:
        cookie = request.cookies.get(self._cookie)
        if self._token is None or any(_same(cookie, known) for known in list(self._sessions)):
            return True
        offered = request.authorization
        return offered is not None and _same(offered.token or offered.password, self._token)

    def _log_in(self) -> ResponseReturnValue:
        wanted = request.form.get("next", "")
        if self._token and not _same(request.form.get("token"), self._token):
            return render_template("login.html", wrong=request.method == "POST", wanted=wanted), 401
        response = redirect(wanted if _OWN_PATH.fullmatch(wanted) else "/", 303)
        self._sessions.append(session := secrets.token_urlsafe())
        is_https = request.headers.get("Origin", "").startswith("https:")
        response.set_cookie(self._cookie, session, httponly=True, samesite="Lax", secure=is_https)
        return response

    def _log_out(self) -> ResponseReturnValue:
        with suppress(ValueError):
            self._sessions.remove(request.cookies.get(self._cookie, ""))
        response = redirect(url_for("watches.overview"), 303)
        response.delete_cookie(self._cookie)
        return response


def _same(offered: str | None, secret: str) -> bool:
    return hmac.compare_digest((offered or "").encode(errors="replace"), secret.encode())


def _harden(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
