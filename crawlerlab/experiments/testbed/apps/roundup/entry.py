"""Serves the tracker in ./tracker under whichever address a request names."""

from collections.abc import Iterable
from pathlib import Path
from wsgiref.types import StartResponse, WSGIEnvironment

from roundup.cgi.wsgi_handler import RequestDispatcher

_dispatcher = RequestDispatcher(str(Path("tracker").resolve()))


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    # Roundup builds its URLs, and checks the origin of a form, from this one setting.
    _dispatcher.tracker.config["TRACKER_WEB"] = f"http://{environ['HTTP_HOST']}/"
    body: Iterable[bytes] = _dispatcher(environ, start_response)
    return body
