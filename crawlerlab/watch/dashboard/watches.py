"""Serves the pages that list and show watches, and acts on one watch or on many."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from crawlerlab.errors import InputError
from crawlerlab.watch.dashboard.catalog import STATUSES, ListedWatch, WatchRow, in_order
from crawlerlab.watch.dashboard.context import (
    catalog,
    history,
    runner,
    watch_at,
    whole_number,
    workspace,
)
from crawlerlab.watch.dashboard.forms import split_tags
from crawlerlab.watch.store.database import amending
from crawlerlab.watch.store.events import Outbox, find_events, mark_read
from crawlerlab.watch.store.versions import Archive
from crawlerlab.watch.times import HOUR

pages = Blueprint("watches", __name__)

_ROWS = 100
_OUTCOMES = {
    "check": "{} will be checked now.",
    "pause": "Paused {}.",
    "resume": "Resumed {}.",
    "read": "Marked the changes of {} as read.",
    "tag": "Tagged {}.",
    "untag": "Took the tag off {}.",
    "delete": "Deleted {}. The changes stay in the log.",
}


@pages.get("/")
def overview() -> str:
    view, page = _view(), whole_number("page") or 1
    with history() as connection:
        listed = workspace.catalog(connection)
        due_list = listed.due_list(connection)
        searched = listed.search(view.get("q", ""), view.get("tag"))
        found = in_order(_with_status(searched), view.get("sort", ""), due_list)
        page = min(page, (len(found) - 1) // _ROWS + 1 or 1)
        shown = found[(page - 1) * _ROWS : page * _ROWS]
        rows = [WatchRow(connection, due_list, entry) for entry in shown]
        waiting = Outbox(connection).backlogs().values()
    # A digest's alerts wait on purpose, and a new one is sent within its sweep.
    is_idle, an_hour_ago = not runner.busy, time.time() - HOUR
    undelivered = [b for b in waiting if b["error"] or (is_idle and b["due_at"] < an_hour_ago)]
    due_times = [row.due_at for row in rows if row.status not in ("paused", "new")]
    overdue_since = min(due_times, default=0)
    return render_template(
        "overview.html",
        rows=rows,
        counts=Counter(entry.status for entry in searched),
        statuses=STATUSES,
        tags=sorted(listed.tags.items()),
        view=view,
        page=page,
        total=len(found),
        skipped=(page - 1) * _ROWS,
        undelivered=undelivered,
        overdue_since=overdue_since if is_idle and overdue_since < an_hour_ago else None,
    )


@pages.get("/watches/<int:number>")
def show(number: int) -> str:
    entry = watch_at(number)
    with history() as connection:
        listed = workspace.catalog(connection)
        entry = listed.by_address.get(entry.address) or abort(404)
        row = WatchRow(connection, listed.due_list(connection), entry)
        archive = Archive(connection, row.record.id)
        urls, own = archive.urls(), row.watch.url
        url = request.args.get("url") or (own if own in urls else next(iter(urls), ""))
        return render_template(
            "watch.html",
            row=row,
            canonical=url_for(".show", number=row.address, url=request.args.get("url")),
            events=find_events(connection, limit=20, watch_id=row.record.id),
            urls=urls,
            url=url,
            versions=archive.versions(url),
        )


@pages.post("/watches/<int:number>/<any(pause, resume, check, delete):action>")
def act(number: int, action: str) -> ResponseReturnValue:
    with workspace.locked():
        entry = watch_at(number)
        _apply(action, [entry])
    if action == "delete":
        flash(_OUTCOMES[action].format(entry.watch.label[:200]))
    elif request.form.get("from") == "watch":
        return redirect(url_for(".show", number=entry.address), 303)
    return _to_overview()


@pages.post("/watches")
def act_on_many() -> ResponseReturnValue:
    action = request.form.get("action", "")
    if action not in _OUTCOMES:
        abort(400, "Choose what to do with the watches.")
    try:
        with workspace.locked():
            entries = _chosen()
            _apply(action, entries)
    except InputError as error:
        flash(str(error), "bad")
    else:
        named = entries[0].watch.label[:200] if len(entries) == 1 else f"{len(entries):,} watches"
        flash(_OUTCOMES[action].format(named))
    return _to_overview()


@pages.post("/check")
def check_all() -> ResponseReturnValue:
    with workspace.locked():
        _apply("check", [entry for entry in catalog().entries if not entry.watch.paused])
    return _to_overview()


def _chosen() -> list[ListedWatch]:
    """Find the ticked watches, or all that the filters leave if they are as many as was shown."""
    listed = catalog()
    if count := request.form.get("all", type=int):
        entries = _with_status(listed.search(_view().get("q", ""), _view().get("tag")))
        if len(entries) != count:
            raise InputError("Other watches match by now, so nothing was done. Select them again.")
        return entries
    addresses = dict.fromkeys(request.form.getlist("watch", type=int))
    if entries := [listed.by_address[a] for a in addresses if a in listed.by_address]:
        return entries
    raise InputError("Tick at least one watch that is still on the list.")


def _apply(action: str, entries: Sequence[ListedWatch]) -> None:
    if action == "check":
        runner.request([entry.address for entry in entries])
    elif action == "read":
        with amending(workspace.history_path) as connection:
            for entry in entries:
                mark_read(connection, 0, entry.newest_event_id, entry.record.id)
    else:
        with workspace.editing() as editor:
            for entry in entries:
                if action == "delete":
                    editor.delete(entry.number)
                else:
                    editor.change(entry.number, _keys_for(action, entry))


def _keys_for(action: str, entry: ListedWatch) -> dict[str, Any]:
    """Return the keys that an action sets. None leaves a key to the list's default."""
    defaults, own = workspace.watch_list.defaults, entry.watch.tags
    if action in ("pause", "resume"):
        return {"paused": action == "pause" or (False if defaults.paused else None)}
    if not (given := split_tags(request.form.get("tags", ""))):
        raise InputError("Type a tag first.")
    tags = dict.fromkeys([*own, *given] if action == "tag" else (t for t in own if t not in given))
    if tuple(tags) == own:
        return {}
    return {"tags": None if tuple(tags) == defaults.tags else list(tags)}


def _view() -> dict[str, Any]:
    """Return the overview's filters, order and page, which every link and form hands on."""
    names = ("q", "tag", "status", "sort", "page")
    return {name: value for name in names if (value := request.args.get(name, "").strip())}


def _with_status(entries: list[ListedWatch]) -> list[ListedWatch]:
    status = _view().get("status")
    return [entry for entry in entries if entry.status == status] if status else entries


def _to_overview() -> ResponseReturnValue:
    return redirect(url_for(".overview", **_view()), 303)
