"""Assembles the Flask application."""

import secrets
import time

from flask import Flask, render_template
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from crawlerlab.errors import CrawlerlabError
from crawlerlab.watch import times
from crawlerlab.watch.dashboard import changes, channels, watches
from crawlerlab.watch.dashboard.access import Access
from crawlerlab.watch.dashboard.context import Context
from crawlerlab.watch.dashboard.runner import Runner
from crawlerlab.watch.dashboard.workspace import Workspace


def create_app(workspace: Workspace, runner: Runner, access: Access, network: str) -> Flask:
    app = Flask(__package__)
    app.secret_key = secrets.token_bytes()
    app.config.update(SESSION_COOKIE_NAME="crawlerlab-notice", SESSION_COOKIE_SAMESITE="Lax")
    app.extensions["crawlerlab"] = shared = Context(workspace, runner, network)
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.globals.update(workspace=workspace, runner=runner, shared=shared)
    app.jinja_env.filters.update(
        relative=_relative, clock=times.clock, iso=times.iso, roughly=times.roughly, rate=_rate
    )
    access.guard(app)
    app.before_request(workspace.refresh)
    for module in (watches, changes, channels):
        app.register_blueprint(module.pages)
    app.add_url_rule("/state", "state", lambda: {"state": shared.state})
    app.register_error_handler(HTTPException, _explain)
    app.register_error_handler(CrawlerlabError, _explain)
    return app


def _explain(error: Exception) -> ResponseReturnValue:
    if isinstance(error, HTTPException):
        return render_template("error.html", message=error.description), error.code or 500
    return render_template("error.html", message=str(error)), 409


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
