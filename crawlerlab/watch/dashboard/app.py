"""Assembles the dashboard's Flask application, and serves it until it is interrupted."""

import logging
import secrets
import signal
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from flask import Flask, render_template
from flask.typing import ResponseReturnValue
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from crawlerlab.errors import CrawlerlabError, InputError
from crawlerlab.inputs.options import as_text
from crawlerlab.watch import times
from crawlerlab.watch.dashboard import changes, editor, watches
from crawlerlab.watch.dashboard.access import AccessControl
from crawlerlab.watch.dashboard.catalog import MOST_UNREAD_COUNTED
from crawlerlab.watch.dashboard.context import SweepRunner, Workspace, history
from crawlerlab.watch.dashboard.preview import PageLoader
from crawlerlab.watch.invocation import read_invocation
from crawlerlab.watch.store.database import HISTORY, reading, writing
from crawlerlab.watch.store.events import count_unread

_LARGEST_REQUEST_BYTES = 2**20


def create_app(
    workspace: Workspace, runner: SweepRunner, access: AccessControl, network: str
) -> Flask:
    app = Flask(__package__)
    app.secret_key = secrets.token_bytes()
    app.config.update(SESSION_COOKIE_NAME="crawlerlab-notice", SESSION_COOKIE_SAMESITE="Lax")
    app.extensions["crawlerlab"] = runner
    app.extensions["loader"] = PageLoader(runner.arguments)
    app.extensions["submissions"] = {}
    app.config["NETWORK"] = network
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.globals.update(workspace=workspace, runner=runner, unread=_unread)
    app.jinja_env.filters.update(
        relative=_relative,
        clock=times.clock,
        iso=times.iso,
        roughly=times.roughly,
        rate=_rate,
        capped=_capped,
    )
    access.guard(app)
    app.before_request(workspace.refresh)
    for blueprint in (watches.pages, editor.pages, changes.pages, changes.channel_pages):
        app.register_blueprint(blueprint)
    app.add_url_rule("/state", "state", lambda: {"state": runner.state})
    app.register_error_handler(HTTPException, _explain)
    app.register_error_handler(CrawlerlabError, _explain)
    return app


def _explain(error: Exception) -> ResponseReturnValue:
    if isinstance(error, HTTPException):
        return render_template("error.html", message=error.description), error.code or 500
    return render_template("error.html", message=str(error)), 409


def _unread() -> int:
    with history() as connection:
        return count_unread(connection, MOST_UNREAD_COUNTED)


def _capped(count: int) -> str:
    return f"{MOST_UNREAD_COUNTED - 1}+" if count >= MOST_UNREAD_COUNTED else str(count)


def _relative(moment: float) -> str:
    ahead = moment - time.time()
    if abs(ahead) < 5:
        return "just now" if ahead <= 0 else "any moment"
    return f"in {times.roughly(ahead)}" if ahead > 0 else f"{times.roughly(-ahead)} ago"


def _rate(per_second: float) -> str:
    if not per_second:
        return "none seen"
    units = {"hour": times.HOUR, "day": times.DAY, "week": times.WEEK, "month": 30 * times.DAY}
    name = next((name for name, unit in units.items() if per_second * unit >= 0.95), "year")
    count = per_second * units.get(name, 365 * times.DAY)
    return f"{round(count, 1 if count < 10 else None):g} / {name}"


def serve(
    given: Mapping[str, object],
    settings: Sequence[str],
    access: AccessControl,
    port: int,
    *,
    scheduled: bool,
) -> None:
    """Run the dashboard. `given` and `settings` become the `-a` and `-s` of every sweep."""
    options, policy = read_invocation(given)
    if options.recheck:
        raise InputError("recheck is for one sweep. In the dashboard, press Check all.")
    workspace = Workspace(options.list_path, options.history_path)
    workspace.refresh()
    if workspace.mistake:
        raise InputError(workspace.mistake)
    with reading(workspace.history_path):  # Refuses a file that is no history.
        pass
    if 0 < HISTORY.stored_version(workspace.history_path) < HISTORY.version:
        # Or every page would have to read an upgraded copy.
        with suppress(CrawlerlabError), writing(workspace.history_path):
            pass
    arguments = [word for key in given for word in ("-a", f"{key}={as_text(given[key])}")]
    arguments += [word for setting in settings for word in ("-s", setting)]
    runner = SweepRunner(workspace, arguments, scheduled=scheduled)
    app = create_app(workspace, runner, access, policy.network)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    # RFC 6761: these names are loopback, whatever a resolver says.
    host = "127.0.0.1" if access.host.endswith("localhost") else access.host.strip("[]")
    try:
        server = create_server(
            app,
            host=host,
            port=port,
            ident=None,
            threads=8,
            max_request_body_size=_LARGEST_REQUEST_BYTES,
        )
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. See --port.") from error
    address = f"[{host}]" if ":" in host else host
    port = getattr(server, "effective_port", port)
    print(f"The dashboard of {workspace.list_path} is at http://{address}:{port}/", flush=True)
    if not workspace.revision:
        print(f"{workspace.list_path} does not exist. The first watch that you add creates it.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    runner.start()
    try:
        server.run()
    finally:
        runner.stop()
