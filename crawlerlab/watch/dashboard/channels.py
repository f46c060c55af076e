"""The page of notification channels. It names each service, and never its URL."""

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from crawlerlab.watch.alerts.messages import TEST_MESSAGE
from crawlerlab.watch.dashboard.context import context, history
from crawlerlab.watch.store.outbox import Outbox

pages = Blueprint("channels", __name__)


@pages.get("/channels")
def overview() -> str:
    watch_list = context().workspace.watch_list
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


@pages.post("/channels/<int:number>/test")
def send_test(number: int) -> ResponseReturnValue:
    context().workspace.require_revision(request.form.get("revision", ""))
    channels = context().workspace.watch_list.channels
    if not 1 <= number <= len(channels):
        abort(404, "The list has no such channel.")
    channel = channels[number - 1]
    error = channel.send(TEST_MESSAGE.title, TEST_MESSAGE.body, network=context().network)
    outcome = f"failed: {error}" if error else "was sent"
    flash(f"The test alert to {channel.service_name} {outcome}.", "bad" if error else "message")
    return redirect(url_for(".overview"), 303)
