"""Serves the form that adds or edits a watch, with its live preview and its picker."""

import asyncio
import json
import secrets
from typing import Any, cast

from flask import Blueprint, abort, current_app, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from crawlerlab.errors import InputError
from crawlerlab.watch.content import UnusableError
from crawlerlab.watch.content.view import Capture
from crawlerlab.watch.dashboard import forms
from crawlerlab.watch.dashboard.catalog import ListedWatch
from crawlerlab.watch.dashboard.context import catalog, history, runner, watch_at, workspace
from crawlerlab.watch.dashboard.forms import FIELDS, Values
from crawlerlab.watch.dashboard.preview import PageLoader
from crawlerlab.watch.options import Watch
from crawlerlab.watch.reading import lines_of
from crawlerlab.watch.store.versions import Archive
from crawlerlab.watch.watchlist import read_watch

pages = Blueprint("editor", __name__)

_PREVIEW_LINES = 300
_PREVIEW_LINE_CHARACTERS = 1000


@pages.route("/watches/new", methods=["GET", "POST"])
def add() -> ResponseReturnValue:
    if request.method != "POST":
        # Any site can link here, so these only fill the form in: nothing is fetched or saved.
        offered = {key: [request.args[key]] for key in ("url", "name") if key in request.args}
        return _form(_current(None) | offered, None)
    added: dict[str, int] = current_app.extensions["submissions"]
    submission = json.dumps([request.form.get("submission") or secrets.token_hex(), _submitted()])
    with workspace.locked():
        if added.get(submission) not in catalog().by_address:  # Else Save was pressed twice.
            try:
                with workspace.editing() as editor:
                    editor.start_paragraph()
                    editor.add(_changes(None))
            except InputError as error:
                return _form(_submitted(), None, _errors(error)), 400
            added[submission] = catalog().entries[-1].address
    return redirect(url_for("watches.show", number=added[submission]), 303)


@pages.route("/watches/<int:number>/edit", methods=["GET", "POST"])
def edit(number: int) -> ResponseReturnValue:
    with workspace.locked():
        entry = watch_at(number)
        if request.method != "POST":
            return _form(_current(entry), entry)
        try:
            changes, written = _changes(entry), workspace.written_keys(entry.number)[1]
            if conflicts := _conflicts(entry):
                mine = {key: value for key, value in _submitted().items() if key in changes}
                return _form(_current(entry) | mine, entry, conflicts), 409
            with workspace.editing() as editor:
                editor.change(entry.number, changes)
        except InputError as error:
            return _form(_submitted(), entry, _errors(error), _shown(entry)), 400
    if forms.has_login(written["url"]) and not forms.has_login((written | changes)["url"]):
        flash("The login in the old address was for another server, so it was left out.")
    if not entry.watch.paused:
        runner.request([entry.address])
    return redirect(url_for("watches.show", number=entry.address), 303)


@pages.post("/preview")
def preview() -> dict[str, Any]:
    """Tell what the form's watch would see. `load` is stored, needed, again or picture."""
    load, number = request.args.get("load", "stored"), request.args.get("watch", type=int)
    try:
        with workspace.locked():
            entry = watch_at(number) if number else None
            top, own = workspace.written_keys(entry.number if entry else None)
            own = {
                key: value for key, value in (own | _changes(entry)).items() if value is not None
            }
        if "url" not in own:
            return {"note": "Give an address to see what would be watched."}
        watch = read_watch(top | own, "watch 1", {})
    except InputError as error:
        return {"errors": _errors(error)}
    loader = cast(PageLoader, current_app.extensions["loader"])
    page = loader.known(watch)
    capture = page.capture if page else _stored_capture(entry, watch)
    try:
        if load in ("again", "picture") or (load == "needed" and not capture):
            again, with_picture = load == "again", load == "picture"
            page = loader.load(watch, top | own, again=again, with_picture=with_picture)
            capture = page.capture
            if with_picture:
                return {"picture": page.picture}
        if not capture:
            return {"note": "Load the page to see what would be watched."}
        lines = asyncio.run(lines_of(capture, watch))
    except (UnusableError, InputError) as error:
        lead = "There is no picture" if load == "picture" else "A check would fail"
        return {"failure": f"{lead}: {str(error).rstrip('.')}."}
    count = f"{len(lines):,} line{'s' * (len(lines) != 1)}"
    cut = f"; here are the first {_PREVIEW_LINES}" if len(lines) > _PREVIEW_LINES else ""
    return {
        "note": f"{count} of the {'page as just loaded' if page else 'last stored version'}{cut}.",
        "lines": [line[:_PREVIEW_LINE_CHARACTERS] for line in lines[:_PREVIEW_LINES]],
    }


def _stored_capture(entry: ListedWatch | None, watch: Watch) -> Capture | None:
    if not entry or entry.record.source != watch.source:
        return None
    with history() as connection:
        archive = Archive(connection, entry.record.id)
        state = archive.pages().get(watch.url)
        return archive.load(state.latest) if state else None


def _current(entry: ListedWatch | None) -> Values:
    """Return the form's values as the file has them now."""
    if entry is None:
        return forms.shown_values({}, workspace.watch_list.defaults)
    return forms.shown_values(workspace.written_keys(entry.number)[1], entry.watch)


def _shown(entry: ListedWatch | None) -> Values:
    """Return the values that the form had before the user changed any."""
    if entry is None or "shown" not in request.form:
        return _current(entry)
    try:
        shown = json.loads(request.form["shown"])
        return {field.key: list(map(str, shown[field.key])) for field in FIELDS}
    except (ValueError, LookupError, TypeError):
        abort(400, "The form is damaged. Go back, reload the page and try again.")


def _submitted() -> Values:
    return {field.key: request.form.getlist(field.key) for field in FIELDS}


def _changes(entry: ListedWatch | None) -> dict[str, Any]:
    changed = forms.edits(_shown(entry), _submitted())
    return forms.with_login(changed, workspace.written_keys(entry.number if entry else None)[1])


def _conflicts(entry: ListedWatch) -> dict[str, str]:
    """Name the fields that both the user and someone else have changed, in different ways."""
    shown, current, submitted = _shown(entry), _current(entry), _submitted()
    both = forms.edits(shown, submitted).keys() & forms.edits(shown, current).keys()
    return {
        field.key: f"{field.label} was changed elsewhere meanwhile, to "
        f"“{', '.join(current[field.key])}”. Save again to replace that with yours."
        for field in FIELDS
        if field.key in both & forms.edits(current, submitted).keys()
    }


def _errors(error: InputError) -> dict[str, str]:
    """Blame the form's fields, unless the file had a mistake before."""
    return {"": str(error)} if workspace.mistake else forms.in_form_words(error)


def _form(
    values: Values,
    entry: ListedWatch | None,
    errors: dict[str, str] | None = None,
    shown: Values | None = None,
) -> str:
    return render_template(
        "form.html",
        sections=forms.SECTIONS,
        values=values,
        shown=json.dumps(shown or _current(entry)),
        entry=entry,
        errors=errors or {},
        submission=secrets.token_hex(8),
        canonical=entry and url_for(".edit", number=entry.address),
    )
