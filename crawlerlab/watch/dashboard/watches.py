"""The pages that list, show, add, edit, pause and check watches."""

import sqlite3
import time
from collections import Counter
from dataclasses import dataclass

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from crawlerlab.errors import InputError
from crawlerlab.watch import rates
from crawlerlab.watch.agenda import Agenda
from crawlerlab.watch.dashboard import forms
from crawlerlab.watch.dashboard.context import context, history, watch_at, whole_number
from crawlerlab.watch.editing import ListEditor
from crawlerlab.watch.options import Watch
from crawlerlab.watch.store.events import LoggedEvent, find_events
from crawlerlab.watch.store.records import Record, recent_checks
from crawlerlab.watch.store.versions import Archive

pages = Blueprint("watches", __name__)

_ROWS = 100


@dataclass(frozen=True)
class Row:
    number: int
    watch: Watch
    record: Record
    status: str
    last_event: LoggedEvent | None
    checks: list[tuple[float, bool]]
    due_at: float
    interval: float
    rate: float | None

    @property
    def is_due(self) -> bool:
        return self.due_at <= time.time()

    @property
    def freshness(self) -> float:
        return rates.freshness(self.rate or 0, self.interval)

    @property
    def age(self) -> float:
        return rates.age(self.rate or 0, self.interval)


def _status(watch: Watch, record: Record) -> str:
    if watch.paused:
        return "paused"
    if record.checked_at is None:
        return "new"
    return record.announced or ("failing" if record.failures else "ok")


def _row(connection: sqlite3.Connection, agenda: Agenda, number: int, watch: Watch) -> Row:
    record = agenda.records[watch]
    checks = recent_checks(connection, record.id)
    interval = agenda.interval(watch)
    # A few checks by hand, seconds apart, say nothing about the hours to come.
    is_telling = sum(seconds for seconds, _ in checks) >= interval / 2
    return Row(
        number,
        watch,
        record,
        _status(watch, record),
        next(iter(find_events(connection, limit=1, watch_id=record.id)), None),
        checks,
        agenda.due_at(watch),
        interval,
        rates.change_rate(checks) if is_telling else None,
    )


@pages.get("/")
def overview() -> str:
    query, status = request.args.get("q", "").strip(), request.args.get("status")
    page = whole_number("page") or 1
    with history() as connection:
        agenda = context().workspace.agenda(connection)
        statuses = {watch: _status(watch, record) for watch, record in agenda.records.items()}
        found = [
            (number, watch)
            for number, watch in enumerate(statuses, 1)
            if query.lower() in f"{watch.label} {watch.url}".lower()
            and status in (None, statuses[watch])
        ]
        rows = [_row(connection, agenda, *item) for item in found[(page - 1) * _ROWS :][:_ROWS]]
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
        row = _row(connection, context().workspace.agenda(connection), number, watch)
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
    workspace = context().workspace
    shown = forms.shown_values({}, workspace.watch_list.defaults)
    if request.method != "POST":
        return render_template("form.html", sections=forms.SECTIONS, values=shown)
    submitted = forms.submitted_values(request.form.to_dict(flat=False))
    try:
        with workspace.editing(None) as editor:
            editor.start_paragraph()
            editor.add(forms.edits(shown, submitted))
    except InputError as error:
        return render_template(
            "form.html", sections=forms.SECTIONS, values=submitted, error=error
        ), 400
    return redirect(url_for(".show", number=len(workspace.watch_list.watches)), 303)


@pages.route("/watches/<int:number>/edit", methods=["GET", "POST"])
def edit(number: int) -> ResponseReturnValue:
    workspace, watch = context().workspace, watch_at(number)
    form = {"sections": forms.SECTIONS, "number": number, "watch": watch}
    if request.method != "POST":
        shown = forms.shown_values(ListEditor(workspace.list_path).keys_of(number), watch)
        return render_template("form.html", values=shown, revision=workspace.revision, **form)
    submitted, revision = forms.submitted_values(request.form.to_dict(flat=False)), _revision()
    try:
        with workspace.editing(revision) as editor:
            shown = forms.shown_values(editor.keys_of(number), watch)
            editor.change(number, forms.edits(shown, submitted))
    except InputError as error:
        return render_template(
            "form.html", values=submitted, revision=revision, error=error, **form
        ), 400
    if not watch.paused:
        context().runner.request(watch_at(number).label)
    return redirect(url_for(".show", number=number), 303)


@pages.post("/watches/<int:number>/<any(pause, resume, check, delete):action>")
def act(number: int, action: str) -> ResponseReturnValue:
    workspace, watch = context().workspace, watch_at(number)
    if action == "check":
        workspace.require_revision(_revision())
        context().runner.request(watch.label)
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
    context().runner.request("all")
    return _back(None)


def _revision() -> str:
    return request.form.get("revision", "")


def _back(number: int | None) -> ResponseReturnValue:
    if number and request.form.get("from") == "watch":
        return redirect(url_for(".show", number=number), 303)
    view = {name: request.args[name] for name in ("q", "status", "page") if name in request.args}
    return redirect(url_for(".overview", **view), 303)  # type: ignore[arg-type]
