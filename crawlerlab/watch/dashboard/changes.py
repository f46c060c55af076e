"""Serves the pages about changes: their log, comparisons of versions, and the alert channels."""

import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import Any

from flask import Blueprint, Response, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from crawlerlab.watch.alerts.messages import TEST_MESSAGE, abridge, atom_feed
from crawlerlab.watch.content import UnusableError
from crawlerlab.watch.content.reader import format_of
from crawlerlab.watch.content.view import Capture
from crawlerlab.watch.dashboard.context import history, network, watch_at, whole_number, workspace
from crawlerlab.watch.dashboard.ignoring import rule_for
from crawlerlab.watch.diff.text import Edit
from crawlerlab.watch.options import TREE_KINDS, Watch
from crawlerlab.watch.pages import STORED_DIFF_LINES
from crawlerlab.watch.reading import differences, redrawn
from crawlerlab.watch.store.database import amending
from crawlerlab.watch.store.events import Outbox, find_events, mark_read
from crawlerlab.watch.store.versions import Version, find_version, load_capture

pages = Blueprint("changes", __name__)
channel_pages = Blueprint("channels", __name__)

_EVENTS = 50


@pages.get("/changes")
def log() -> str:
    watch_id, newest = whole_number("watch"), whole_number("from")
    only_unread = "unread" in request.args
    with history() as connection:
        found = find_events(
            connection, limit=_EVENTS + 1, up_to=newest, watch_id=watch_id, only_unread=only_unread
        )
    older = found[_EVENTS].id if len(found) > _EVENTS else None
    return render_template(
        "changes.html",
        events=found[:_EVENTS],
        older=older,
        watch_id=watch_id,
        only_unread=only_unread,
    )


@pages.post("/changes/read")
def read() -> ResponseReturnValue:
    """Mark a range of events, so that one which came after the page was shown stays unread."""
    with amending(workspace.history_path) as connection:
        first, last = whole_number("first") or 0, whole_number("last") or 0
        mark_read(connection, first, last, whole_number("watch"))
    if "quiet" in request.args:
        return "", 204
    return redirect(url_for(".log", unread=1, watch=whole_number("watch")), 303)


@pages.get("/changes/<int(max=1000000000000):event_id>")
def change(event_id: int) -> str:
    with history() as connection:
        events = find_events(connection, limit=1, up_to=event_id)
        if not events or events[0].id != event_id:
            abort(404, "The log has no such change.")
        old = find_version(connection, events[0].old_version)
        new = find_version(connection, events[0].new_version)
        is_kept = (old and new) if events[0].kind == "changed" else (old or new)
        details = _comparison(connection, old, new) if is_kept else {}
        # Today's rules, or today's reader, may see something other than what the alert told of.
        if events[0].diff and is_kept and details.get("told") != events[0].diff:
            details |= {"blocks": _as_reported(events[0].diff), "reported": True, "markup": []}
        newest = find_events(connection, limit=2, only_unread=True)
        following = next((other for other in newest if other.id != event_id), None)
        return render_template("diff.html", event=events[0], following=following, **details)


@pages.get("/compare")
def any_two() -> str:
    with history() as connection:
        old, new = (find_version(connection, whole_number(side)) for side in ("old", "new"))
        if not (old and new):
            abort(404, "Choose two versions. Retention may have deleted one of these.")
        return render_template("diff.html", **_comparison(connection, old, new))


@pages.get("/picture")
def picture() -> Response:
    """Redraw a version as a PNG, so that a site's own bytes never reach the browser."""
    sides = ("version", "against") if "against" in request.args else ("version",)
    try:
        return Response(redrawn([_capture(side) for side in sides]), mimetype="image/png")
    except UnusableError:
        abort(404, "This version has no picture.")


@pages.get("/raw")
def raw() -> Response:
    capture = _capture("version")
    # Saved as .html, a page would run its scripts when the download is opened.
    suffix = {"pdf": "pdf", "image": "bin", "binary": "bin"}.get(format_of(capture), "txt")
    disposition = f"attachment; filename=version-{whole_number('version')}.{suffix}"
    headers = {"Content-Disposition": disposition}
    return Response(capture.body, mimetype="application/octet-stream", headers=headers)


@pages.get("/feed.atom")
def feed() -> Response:
    with history() as connection:
        return Response(atom_feed(connection), mimetype="application/atom+xml")


def _capture(parameter: str) -> Capture:
    with history() as connection:
        return load_capture(connection, whole_number(parameter)) or abort(404, "No such version.")


def _comparison(
    connection: sqlite3.Connection, old: Version | None, new: Version | None
) -> dict[str, Any]:
    """Gather what the diff page shows. An added or removed page is compared with an empty one."""
    version = new or old
    assert version is not None
    entry = workspace.catalog(connection).by_id.get(version.watch_id)
    number, watch = (entry.address, entry.watch) if entry else (None, Watch(version.url))
    captures = [load_capture(connection, side.id) if side else None for side in (old, new)]
    whole = Watch(version.url, kinds=watch.kinds, score=watch.score)
    details = {"old": old, "new": new, "number": number, "label": watch.label or version.url}
    # Today's selector may find nothing in an old version.
    for rules in (whole,) if "whole" in request.args else (replace(watch, expect=()), whole):
        with suppress(UnusableError):
            change, lines, has_pictures = differences(captures, rules)
            findings = change.findings if change else []
            return details | {
                "whole": rules is whole,
                "blocks": _blocks(lines),
                "told": abridge([x for found in findings for x in found.lines], STORED_DIFF_LINES),
                "markup": [found.lines[0][2:] for found in findings if found.kind in TREE_KINDS],
                "score": change.score if change else 0,
                "pictures": has_pictures,
            }
    return details


def _blocks(lines: Iterable[str | Edit]) -> list[tuple[bool, list[str | Edit]]]:
    return [(edited, list(run)) for edited, run in groupby(lines, lambda x: isinstance(x, Edit))]


def _as_reported(diff: str) -> list[tuple[bool, list[str | Edit]]]:
    """Read the lines of an alert back into edits. A note, such as one on markup, stays text."""
    lines: list[str | Edit] = []
    for line in diff.split("\n"):
        last = lines[-1] if lines else None
        if line.startswith("+ ") and isinstance(last, Edit) and not last.after:
            lines[-1] = Edit(last.before, line[2:])
        elif line.startswith(("- ", "+ ")):
            lines.append(Edit(line[2:], "") if line[0] == "-" else Edit("", line[2:]))
        else:
            lines.append(line)
    return _blocks(lines)


@pages.post("/watches/<int:number>/ignore")
def ignore(number: int) -> ResponseReturnValue:
    """Add an `ignore` rule under which changes like one edited line go unreported."""
    edit = Edit(request.form.get("before", ""), request.form.get("after", ""))
    if not (edit.before + edit.after).strip():
        abort(400, "Choose a changed line.")
    with workspace.locked():
        entry = watch_at(number)
        rule = ("(?i)" if entry.watch.ignore_case else "") + rule_for(edit)
        if rule not in (rules := [pattern.pattern for pattern in entry.watch.ignore]):
            with workspace.editing() as editor:
                editor.change(entry.number, {"ignore": [*rules, rule]})
    flash(f"Text that matches {rule[:300]} is ignored from now on. Edit the watch to undo this.")
    if event_id := whole_number("change"):
        return redirect(url_for(".change", event_id=event_id), 303)
    return redirect(url_for("watches.show", number=entry.address), 303)


@channel_pages.get("/channels")
def overview() -> str:
    """List the channels by their service. Their URLs are secrets, and are never shown."""
    watch_list = workspace.watch_list
    with history() as connection:
        outbox = Outbox(connection)
        backlogs = outbox.backlogs()
        rows = [
            {
                "service": channel.service_name,
                "watches": sum(channel in watch.notify for watch in watch_list.watches),
                "backlog": backlogs.get(outbox.key(channel)) if backlogs else None,
            }
            for channel in watch_list.channels
        ]
    return render_template("channels.html", rows=rows)


@channel_pages.post("/channels/<int:number>/test")
def send_test(number: int) -> ResponseReturnValue:
    workspace.require_revision(request.form.get("revision", ""))
    channels = workspace.watch_list.channels
    if not 1 <= number <= len(channels):
        abort(404, "The list has no such channel.")
    channel = channels[number - 1]
    error = channel.send(*TEST_MESSAGE, network=network())
    outcome = f"failed: {error}" if error else "was sent"
    flash(f"The test alert to {channel.service_name} {outcome}.", "bad" if error else "message")
    return redirect(url_for(".overview"), 303)
