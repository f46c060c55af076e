"""Serves the pages that list, show, add, edit, pause and check watches."""

import re
import sqlite3
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from crawlerlab.errors import InputError
from crawlerlab.watch import forecast
from crawlerlab.watch.dashboard.context import history, runner, watch_at, whole_number, workspace
from crawlerlab.watch.editing import ListEditor
from crawlerlab.watch.options import KINDS, SCORES, Watch
from crawlerlab.watch.schedule import DueList
from crawlerlab.watch.store.events import find_events
from crawlerlab.watch.store.records import Record, recent_checks
from crawlerlab.watch.store.versions import Archive

pages = Blueprint("watches", __name__)

_ROWS = 100


@dataclass(frozen=True)
class WatchField:
    """Describes one control of the form for a watch. No field may hold a secret."""

    key: str
    label: str
    hint: str = ""
    control: Literal["text", "number", "lines", "flag", "one", "many"] = "text"
    choices: tuple[str, ...] = ()


SECTIONS = {
    "What to watch": (
        WatchField("url", "Address"),
        WatchField("name", "Name", "Optional. Alerts use it."),
        WatchField("select", "Part", "CSS, XPath (/…) or JSON path ($…), one to a line.", "lines"),
        WatchField("every", "Check every", "Such as 30m, 6h or 2d. By default: auto."),
        WatchField(
            "crawl", "Extent", "One page, or all of a site.", "one", ("page", "site", "sitemap")
        ),
        WatchField("render", "Load it in a browser", control="flag"),
    ),
    "What to ignore": (
        WatchField("remove", "Elements", "CSS or XPath, one to a line.", "lines"),
        WatchField("ignore", "Text", "Regular expressions, one to a line.", "lines"),
        WatchField(
            "ignore_lines", "Lines", "A line that matches one of these is dropped.", "lines"
        ),
        WatchField("ignore_order", "Ignore the order of lines", control="flag"),
        WatchField("ignore_case", "Ignore upper and lower case", control="flag"),
    ),
    "When to alert": (
        WatchField("kinds", "Kinds of change", control="many", choices=KINDS),
        WatchField("triggers", "Trigger words", "A changed line must hold one of these.", "lines"),
        WatchField("score", "Score", "How a change is measured.", "one", SCORES),
        WatchField(
            "threshold", "Threshold", "Scores up to this pass in silence, such as 0.05.", "number"
        ),
        WatchField("digest", "Digest", "Collect alerts for a period, such as 1d."),
    ),
}
FIELDS = [field for fields in SECTIONS.values() for field in fields]

Values = dict[str, list[str]]
"""A browser submits a list of texts for each field."""


def shown_values(keys: Mapping[str, Any], watch: Watch) -> Values:
    """Fill the form: boxes show what is in effect, and text only what the watch's table says."""
    values = {}
    for field in FIELDS:
        written = keys.get(field.key, "")
        if field.control == "flag":
            values[field.key] = ["on"] if getattr(watch, field.key) else []
        elif field.control == "many":
            values[field.key] = [one for one in field.choices if one in getattr(watch, field.key)]
        else:
            values[field.key] = ["\n".join(written) if isinstance(written, list) else str(written)]
    values["url"] = [watch.url]  # It has no password in it, unlike the written one.
    return values


def submitted_values() -> Values:
    return {field.key: request.form.getlist(field.key) for field in FIELDS}


def edits(shown: Values, submitted: Values) -> dict[str, Any]:
    """Return the keys that the user changed. None stands for one that was emptied."""
    pairs = {f.key: (_value(f, shown[f.key]), _value(f, submitted[f.key])) for f in FIELDS}
    return {key: after for key, (before, after) in pairs.items() if before != after}


def _value(field: WatchField, submitted: list[str]) -> Any:
    if field.control == "flag":
        return bool(submitted)
    if field.control == "many":
        return submitted
    text = "".join(submitted).strip()
    if field.control == "lines":
        lines = [line.strip() for line in re.split("[\r\n]", text) if line.strip()]
        return lines if len(lines) > 1 else text or None
    if field.control == "number":
        with suppress(ValueError):
            return float(text)
    return text or None


class WatchRow:
    """Gathers the figures that the pages show about one watch."""

    def __init__(self, connection: sqlite3.Connection, due: DueList, number: int, watch: Watch):
        self.number, self.watch = number, watch
        self.record = record = due.records[watch]
        self.status = _status(watch, record)
        self.last_event = next(iter(find_events(connection, limit=1, watch_id=record.id)), None)
        self.checks = recent_checks(connection, record.id)
        self.due_at = due.due_at(watch)
        self.is_due = self.due_at <= time.time()
        self.interval = due.interval(watch)
        # A few checks by hand, seconds apart, say nothing about the hours to come.
        is_enough = sum(seconds for seconds, _ in self.checks) >= self.interval / 2
        self.rate = forecast.change_rate(self.checks) if is_enough else None
        self.freshness = forecast.freshness(self.rate or 0, self.interval)
        self.age = forecast.age(self.rate or 0, self.interval)


def _status(watch: Watch, record: Record) -> str:
    if watch.paused:
        return "paused"
    if record.checked_at is None:
        return "new"
    return record.announced or ("failing" if record.failures else "ok")


@pages.get("/")
def overview() -> str:
    query, status = request.args.get("q", "").strip(), request.args.get("status")
    page = whole_number("page") or 1
    with history() as connection:
        due_list = workspace.due_list(connection)
        statuses = {watch: _status(watch, record) for watch, record in due_list.records.items()}
        found = [
            (number, watch)
            for number, watch in enumerate(statuses, 1)
            if query.lower() in f"{watch.label} {watch.url}".lower()
            and status in (None, statuses[watch])
        ]
        shown = found[(page - 1) * _ROWS : page * _ROWS]
        rows = [WatchRow(connection, due_list, *item) for item in shown]
    return render_template(
        "overview.html",
        rows=rows,
        counts=Counter(statuses.values()),
        query=query,
        status=status,
        page=page,
        has_more=len(found) > page * _ROWS,
    )


@pages.get("/watches/<int:number>")
def show(number: int) -> str:
    watch = watch_at(number)
    with history() as connection:
        row = WatchRow(connection, workspace.due_list(connection), number, watch)
        archive = Archive(connection, row.record.id)
        urls = archive.urls()
        url = request.args.get("url") or (watch.url if watch.url in urls else next(iter(urls), ""))
        return render_template(
            "watch.html",
            row=row,
            events=find_events(connection, limit=20, watch_id=row.record.id),
            urls=urls,
            url=url,
            versions=archive.versions(url),
        )


@pages.route("/watches/new", methods=["GET", "POST"])
def add() -> ResponseReturnValue:
    shown = shown_values({}, workspace.watch_list.defaults)
    if request.method != "POST":
        return _form(shown)
    submitted = submitted_values()
    try:
        with workspace.editing(None) as editor:
            editor.start_paragraph()
            editor.add(edits(shown, submitted))
    except InputError as error:
        return _form(submitted, error=error), 400
    return redirect(url_for(".show", number=len(workspace.watch_list.watches)), 303)


@pages.route("/watches/<int:number>/edit", methods=["GET", "POST"])
def edit(number: int) -> ResponseReturnValue:
    watch = watch_at(number)
    if request.method != "POST":
        shown = shown_values(ListEditor(workspace.list_path).keys_of(number), watch)
        return _form(shown, revision=workspace.revision, number=number, watch=watch)
    submitted, revision = submitted_values(), _revision()
    try:
        with workspace.editing(revision) as editor:
            shown = shown_values(editor.keys_of(number), watch)
            editor.change(number, edits(shown, submitted))
    except InputError as error:
        return _form(submitted, revision=revision, error=error, number=number, watch=watch), 400
    if not watch.paused:
        runner.request(watch_at(number).label)
    return redirect(url_for(".show", number=number), 303)


@pages.post("/watches/<int:number>/<any(pause, resume, check, delete):action>")
def act(number: int, action: str) -> ResponseReturnValue:
    watch = watch_at(number)
    if action == "check":
        workspace.require_revision(_revision())
        runner.request(watch.label)
        return _back(number)
    with workspace.editing(_revision()) as editor:
        if action == "delete":
            editor.delete(number)
        elif action == "pause":
            editor.change(number, {"paused": True})
        else:
            editor.change(number, {"paused": False if editor.original.defaults.paused else None})
    if action == "delete":
        flash(f"{watch.label[:200]} has left the list. Its history stays in the change log.")
    return _back(None if action == "delete" else number)


@pages.post("/check")
def check_all() -> ResponseReturnValue:
    runner.request("all")
    return _back(None)


def _form(values: Values, **details: object) -> str:
    return render_template("form.html", sections=SECTIONS, values=values, **details)


def _revision() -> str:
    return request.form.get("revision", "")


def _back(number: int | None) -> ResponseReturnValue:
    if number and request.form.get("from") == "watch":
        return redirect(url_for(".show", number=number), 303)
    view = {name: request.args[name] for name in ("q", "status", "page") if name in request.args}
    return redirect(url_for(".overview", **view), 303)  # type: ignore[arg-type]
